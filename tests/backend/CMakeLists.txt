stoker_tests(backend SOURCES crew_test.cpp operations_test.cpp USES stoker_backend)

# An inline function compiled for AVX must never be one that the rest of the program could link to.
if(STOKER_HAS_AVX AND CMAKE_NM AND NOT MSVC AND NOT STOKER_SANITIZE)
  foreach(level avx2 avx2_vnni avx512_vnni)
    list(APPEND integer_objects $<TARGET_OBJECTS:integer_kernels_${level}>)
  endforeach()
  add_test(NAME backend.vector_symbols
    COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} "-DOBJECTS=$<TARGET_OBJECTS:kernels_avx2>;$<TARGET_OBJECTS:kernels_avx512>;${integer_objects}"
            -P ${CMAKE_CURRENT_SOURCE_DIR}/vector_symbols.cmake)
  set_tests_properties(backend.vector_symbols PROPERTIES LABELS backend)
endif()
target_compile_definitions(backend_tests PRIVATE STOKER_HAS_ONEDNN=$<BOOL:${STOKER_HAS_ONEDNN}>)
