cmake_minimum_required(VERSION 3.22)
project(outside CXX)

find_package(rushlight REQUIRED)
find_package(Vulkan REQUIRED)

add_executable(program main.cpp)
target_link_libraries(program PRIVATE rushlight::rushlight Vulkan::Vulkan)
