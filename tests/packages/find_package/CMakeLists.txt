cmake_minimum_required(VERSION 3.22)
project(outside CXX)

find_package(rushlight 0.1 REQUIRED)

add_executable(program ../solve.cpp)
target_link_libraries(program PRIVATE rushlight::rushlight)
