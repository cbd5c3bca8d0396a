stoker_part(image
  SOURCES codec.cpp colour.cpp draw.cpp header.cpp image.cpp probe.cpp transform.cpp
  USES stoker_base
  PRIVATE stb_headers)

if(STOKER_HAS_OPENCV)
  target_sources(stoker_image PRIVATE library_opencv.cpp)
  target_link_libraries(stoker_image PRIVATE opencv)
else()
  target_sources(stoker_image PRIVATE filters_plain.cpp library_plain.cpp stb.cpp)
endif()

if(STOKER_HAS_JPEG)
  target_sources(stoker_image PRIVATE jpeg_coarse.cpp jpeg_huffman.cpp jpeg_turbo.cpp)
  target_link_libraries(stoker_image PRIVATE JPEG::JPEG)
else()
  target_sources(stoker_image PRIVATE jpeg_none.cpp)
endif()

if(STOKER_HAS_AVX)
  target_sources(stoker_image PRIVATE colour_avx2.cpp)
  target_compile_definitions(stoker_image PRIVATE STOKER_HAS_AVX)
  set_source_files_properties(colour_avx2.cpp PROPERTIES
    COMPILE_OPTIONS $<IF:$<CXX_COMPILER_ID:MSVC>,/arch:AVX2,-mavx2>)
endif()

# Fused multiply-adds would make colours depend on the CPU. Without traps, choices become vector code.
target_compile_options(stoker_image PRIVATE
  "$<$<CXX_COMPILER_ID:GNU,Clang>:-ffp-contract=off;-fno-trapping-math>")
