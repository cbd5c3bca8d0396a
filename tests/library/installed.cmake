# Installs BUILD under SCRATCH, moves the tree, and builds C programs against it through CMake and pkg-config.

function(run)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY "${SCRATCH}"
                  RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE errors)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "${ARGN} gave ${status}:\n${output}${errors}")
  endif()
  set(output "${output}" PARENT_SCOPE)
  set(errors "${errors}" PARENT_SCOPE)
endfunction()

function(expect_output expected)
  run(${ARGN})
  if(NOT "${output}${errors}" STREQUAL expected)
    message(FATAL_ERROR "${ARGN} printed:\n${output}${errors}\nand not:\n${expected}")
  endif()
endfunction()

file(REMOVE_RECURSE "${SCRATCH}")
file(MAKE_DIRECTORY "${SCRATCH}")
run("${CMAKE_COMMAND}" --install "${BUILD}" --config "${CONFIG}" --prefix "${SCRATCH}/prefix")
file(RENAME "${SCRATCH}/prefix" "${SCRATCH}/moved")

# Nearly black, but for a blue quarter at the bottom right.
string(ASCII 1 1 1 black)
string(ASCII 1 1 255 blue)
string(REPEAT "${black}" 16 black)
string(REPEAT "${blue}" 16 blue)
string(REPEAT "${black}${black}" 16 upper)
string(REPEAT "${black}${blue}" 16 lower)
file(WRITE "${SCRATCH}/picture.ppm" "P6 32 32 255 ${upper}${lower}")
set(here "${CMAKE_CURRENT_LIST_DIR}")
set(model "${here}/colours.cfg" "${here}/colours.weights")

set(strict -std=c99 -Wall -Wextra -Wpedantic -Werror)
list(JOIN strict " " flags)
run("${CMAKE_COMMAND}" -S "${here}/client" -B client "-DCMAKE_PREFIX_PATH=${SCRATCH}/moved" "-DCMAKE_C_FLAGS=${flags}"
    -DCMAKE_NO_SYSTEM_FROM_IMPORTED=ON)
run("${CMAKE_COMMAND}" --build client)
expect_output("blue at 16,16\n" client/with_stoker ${model} "${here}/colours.names" picture.ppm)
run(client/with_darknet ${model} picture.ppm)
if(NOT output STREQUAL "class 1 at 24,24\n")
  message(FATAL_ERROR "with_darknet printed:\n${output}")
endif()

set(ENV{PKG_CONFIG_PATH} "${SCRATCH}/moved/${LIBDIR}/pkgconfig")
run(pkg-config --cflags --libs stoker)
separate_arguments(found UNIX_COMMAND "${output}")
run(cc ${strict} "${here}/client/with_stoker.c" ${found} "-Wl,-rpath,${SCRATCH}/moved/${LIBDIR}" -o by_pkg_config)
expect_output("blue at 16,16\n" ./by_pkg_config ${model} "${here}/colours.names" picture.ppm)
file(REMOVE_RECURSE "${SCRATCH}")
