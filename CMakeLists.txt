cmake_minimum_required(VERSION 3.21)
include(cmake/Vcpkg.cmake)
project(Stoker VERSION 0.1.0 DESCRIPTION "A YOLO detector trainer that replaces Darknet" LANGUAGES CXX)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(Toolchain)
include(Dependencies)
include(Parts)

foreach(part base math config image data backend onnx model cluster engine eval detect import check monitor train project cli example)
  add_subdirectory(src/${part})
endforeach()
include(Install OPTIONAL)

if(STOKER_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
