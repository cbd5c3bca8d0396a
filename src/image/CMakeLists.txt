stoker_part(image
  SOURCES baseline_jpeg.cpp codec.cpp colour.cpp depth.cpp draw.cpp draw_text.cpp font.cpp header.cpp image.cpp
          modules.cpp probe.cpp stb_truetype.cpp transform.cpp video.cpp video_source.cpp window.cpp
  USES stoker_base
  PRIVATE stb_headers Threads::Threads)

if(STOKER_HAS_OPENCV)
  target_sources(stoker_image PRIVATE bare_png.cpp library_opencv.cpp opencv_codecs.cpp)
  target_link_libraries(stoker_image PRIVATE opencv)
  if(STOKER_CODECS_SONAME)
    set_source_files_properties(opencv_codecs.cpp PROPERTIES COMPILE_DEFINITIONS
      "STOKER_CODECS=\"${STOKER_CODECS_SONAME}\";STOKER_DECODE=\"${STOKER_CODECS_DECODE}\";STOKER_ENCODE=\"${STOKER_CODECS_ENCODE}\"")
  endif()
else()
  target_sources(stoker_image PRIVATE filters_plain.cpp library_plain.cpp stb.cpp)
endif()

if(STOKER_HAS_JPEG)
  target_sources(stoker_image PRIVATE jpeg_coarse.cpp jpeg_huffman.cpp jpeg_turbo.cpp)
  target_link_libraries(stoker_image PRIVATE JPEG::JPEG)
else()
  target_sources(stoker_image PRIVATE jpeg_none.cpp)
endif()

# The module stoker-<name>, which <name>_load.cpp loads on demand.
function(stoker_module name source library)
  add_library(stoker_${name} MODULE ${source})
  target_include_directories(stoker_${name} PRIVATE "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/src")
  target_link_libraries(stoker_${name} PRIVATE ${library})
  set_target_properties(stoker_${name} PROPERTIES
    PREFIX "" OUTPUT_NAME stoker-${name} WINDOWS_EXPORT_ALL_SYMBOLS ON
    LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  target_sources(stoker_image PRIVATE ${name}_load.cpp)
  set_source_files_properties(${name}_load.cpp PROPERTIES
    COMPILE_DEFINITIONS "STOKER_MODULE=\"stoker-${name}${CMAKE_SHARED_MODULE_SUFFIX}\"")
endfunction()

if(STOKER_HAS_VIDEO)
  stoker_module(video video_opencv.cpp opencv_with_videoio)
  if(STOKER_HAS_STREAMS)
    target_sources(stoker_video PRIVATE video_ffmpeg.cpp)
    target_link_libraries(stoker_video PRIVATE ffmpeg)
  else()
    target_sources(stoker_video PRIVATE video_no_ffmpeg.cpp)
  endif()
else()
  target_sources(stoker_image PRIVATE video_none.cpp)
endif()

if(STOKER_HAS_WINDOW)
  stoker_module(window window_sdl.cpp SDL2::SDL2)
else()
  target_sources(stoker_image PRIVATE window_none.cpp)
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
