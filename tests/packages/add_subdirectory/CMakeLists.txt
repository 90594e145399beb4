cmake_minimum_required(VERSION 3.22)
project(outside CXX)

set(RUSHLIGHT_CUDA OFF)
set(RUSHLIGHT_VULKAN OFF)
add_subdirectory(../../.. rushlight EXCLUDE_FROM_ALL)

add_executable(program ../solve.cpp)
target_link_libraries(program PRIVATE rushlight::rushlight)
