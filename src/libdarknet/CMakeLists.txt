stoker_shared_library(darknet SOURCES boxes.cpp detector_class.cpp faults.cpp images.cpp network.cpp network_calls.cpp)
# Darknet's global types have the names of our variables: box, image and layer.
target_compile_options(libdarknet PRIVATE $<$<CXX_COMPILER_ID:GNU,Clang>:-Wno-shadow>)
set_source_files_properties(detector_class.cpp PROPERTIES COMPILE_DEFINITIONS
  "STOKER_HAS_GPU=$<BOOL:${STOKER_HAS_GPU}>;STOKER_HAS_OPENCV=$<BOOL:${STOKER_HAS_OPENCV}>")
