cmake_minimum_required(VERSION 3.22)
project(
  rushlight
  VERSION 0.1.0
  DESCRIPTION "PyTorch's tensor semantics in a small C++20 library, on CPUs, CUDA and Vulkan"
  LANGUAGES C CXX)

option(RUSHLIGHT_CUDA "Build the CUDA back end if CUDA's headers are found" ON)
option(RUSHLIGHT_VULKAN "Build the Vulkan back end" ON)
option(RUSHLIGHT_PYTHON "Build the Python package" OFF)
option(RUSHLIGHT_TESTS "Build the C++ tests" OFF)
option(RUSHLIGHT_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(RUSHLIGHT_WERROR "Treat warnings as errors" OFF)
set(RUSHLIGHT_SANITIZE "" CACHE STRING "address (with undefined behaviour and leaks) or thread")

if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_SHARED_LIBS "Build a shared library, not a static one" ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
elseif(NOT DEFINED BUILD_SHARED_LIBS)
  # Not in the cache, where it would change the outer project's libraries too.
  set(BUILD_SHARED_LIBS ON)
endif()

include(GNUInstallDirs)
include(cmake/Settings.cmake)
include(cmake/Sanitizers.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Generate.cmake)

add_subdirectory(src)
include(cmake/Install.cmake)

if(RUSHLIGHT_PYTHON)
  add_subdirectory(python)
endif()
if(RUSHLIGHT_EXAMPLES)
  add_subdirectory(examples)
endif()
if(RUSHLIGHT_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
