cmake_minimum_required(VERSION 3.20)
project(Stoker VERSION 0.1.0 DESCRIPTION "A YOLO detector trainer that replaces Darknet" LANGUAGES CXX)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(Toolchain)
include(Dependencies)
include(Parts)

foreach(part base config model image data backend engine eval train cli example)
  if(EXISTS "${PROJECT_SOURCE_DIR}/src/${part}/CMakeLists.txt")
    add_subdirectory(src/${part})
  endif()
endforeach()

if(STOKER_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
