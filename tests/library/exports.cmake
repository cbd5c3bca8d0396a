# Fails unless LIBRARY exports exactly the functions that its HEADERS mark with MACRO.

cmake_minimum_required(VERSION 3.21)

foreach(header ${HEADERS})
  file(STRINGS "${header}" lines REGEX "^ *(static )?${MACRO} ")
  foreach(line ${lines})
    if(line MATCHES "^( *).*[ *](~?[A-Za-z_]+)\\(")
      set(name "${CMAKE_MATCH_2}")
      if(CMAKE_MATCH_1 MATCHES " ")  # a member
        set(name "Detector::${name}")
      endif()
      list(APPEND declared ${name})
    endif()
  endforeach()
endforeach()

execute_process(COMMAND ${NM} --dynamic --defined-only --demangle "${LIBRARY}"
                OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " [B-Zb-z] [^(@[\n]+" exported "\n${symbols}")  # A is a version's name
list(TRANSFORM exported REPLACE "^ . " "")

set(missing ${declared})
list(REMOVE_ITEM missing ${exported})
list(REMOVE_ITEM exported ${declared})
if(missing OR exported OR NOT declared)
  message(FATAL_ERROR "${LIBRARY}\nlacks: ${missing}\nshould not export: ${exported}")
endif()
