cmake_minimum_required(VERSION 3.22)
project(outside C)

find_package(rushlight REQUIRED)

add_executable(program ../../../examples/line_fit.c)
target_link_libraries(program PRIVATE rushlight::rushlight)
