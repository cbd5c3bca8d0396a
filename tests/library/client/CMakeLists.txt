# Another project, which finds an installed Stoker.
cmake_minimum_required(VERSION 3.21)
project(Client C)

find_package(Stoker 0.1 REQUIRED)

add_executable(with_stoker with_stoker.c)
target_link_libraries(with_stoker PRIVATE Stoker::stoker)
add_executable(with_darknet with_darknet.c)
target_link_libraries(with_darknet PRIVATE Stoker::darknet)
