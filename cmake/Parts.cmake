# Each part of src/ is a static library, stoker_<part>, that links only the parts it may use.

function(stoker_part part)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;USES;PRIVATE")
  add_library(stoker_${part} STATIC ${ARG_SOURCES})
  target_include_directories(stoker_${part} PUBLIC "${PROJECT_SOURCE_DIR}/include"
                                            PRIVATE "${PROJECT_SOURCE_DIR}/src")
  target_link_libraries(stoker_${part} PUBLIC ${ARG_USES} PRIVATE ${ARG_PRIVATE})
endfunction()
