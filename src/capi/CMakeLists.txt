stoker_shared_library(stoker SOURCES stoker.cpp)
set_target_properties(libstoker PROPERTIES SOVERSION 1)
target_compile_definitions(libstoker PRIVATE "STOKER_VERSION=\"${PROJECT_VERSION}\"")
