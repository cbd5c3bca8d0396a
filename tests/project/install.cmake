# Installs BUILD under SCRATCH, moves the executable away from everything else, and takes a folder of images through
# init, train, map and export.

function(run)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY "${SCRATCH}/work"
                  RESULT_VARIABLE status OUTPUT_VARIABLE text ERROR_VARIABLE text)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "${ARGN} gave ${status}:\n${text}")
  endif()
endfunction()

function(expect_files folder)
  foreach(file ${ARGN})
    if(NOT EXISTS "${folder}/${file}")
      message(FATAL_ERROR "${folder}/${file} is missing")
    endif()
  endforeach()
endfunction()

file(REMOVE_RECURSE "${SCRATCH}")
file(MAKE_DIRECTORY "${SCRATCH}/work")
run("${CMAKE_COMMAND}" --install "${BUILD}" --config "${CONFIG}" --prefix "${SCRATCH}/prefix")
expect_files("${SCRATCH}/prefix" bin/darknet${SUFFIX} share/stoker/cfg/yolov4-tiny.cfg share/stoker/data/coco.names
             share/doc/stoker/docs/tutorial.md)
# On Windows its DLLs lie beside it.
file(RENAME "${SCRATCH}/prefix/bin" "${SCRATCH}/moved")
file(REMOVE_RECURSE "${SCRATCH}/prefix")

set(darknet ${EMULATOR} "${SCRATCH}/moved/darknet${SUFFIX}")
string(REPEAT "abc" 256 pixels)
foreach(i RANGE 1 6)
  file(WRITE "${SCRATCH}/dots/${i}.ppm" "P6 16 16 255 ${pixels}")
  file(WRITE "${SCRATCH}/dots/${i}.txt" "0 0.5 0.5 0.${i} 0.8\n")
endforeach()
set(weights backup/dots-yolov4-tiny_final.weights)
run(${darknet} detector init ../dots -size 64 -batch 2 -iterations 2)
run(${darknet} detector train dots.data dots-yolov4-tiny.cfg -map -device cpu -threads 1)
run(${darknet} detector map dots.data dots-yolov4-tiny.cfg ${weights} -device cpu -threads 1)
run(${darknet} export dots-yolov4-tiny.cfg ${weights} dots.onnx)
expect_files("${SCRATCH}/work" chart.png metrics.jsonl dots.onnx)
file(REMOVE_RECURSE "${SCRATCH}")
