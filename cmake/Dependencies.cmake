# Finds all that the build needs, so that one message can name everything that is missing.

set(missing_packages "")

# Notes Debian's `packages` unless all the variables that follow are true.
function(rushlight_require packages)
  foreach(variable IN LISTS ARGN)
    if(NOT ${variable})
      set(missing_packages "${missing_packages} ${packages}" PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

if(RUSHLIGHT_PYTHON)
  find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
  rushlight_require(python3-dev Python_FOUND)
else()
  find_package(Python 3.11 QUIET COMPONENTS Interpreter)
  rushlight_require(python3 Python_FOUND)
endif()

find_package(Threads REQUIRED)
find_package(fmt CONFIG QUIET)
rushlight_require(libfmt-dev fmt_FOUND)
find_package(hwy 1.0.3 CONFIG QUIET)
rushlight_require(libhwy-dev hwy_FOUND)

# OpenBLAS, unless BLA_VENDOR names another or there is none.
set(BLA_SIZEOF_INTEGER 4)
if(NOT DEFINED BLA_VENDOR AND NOT DEFINED ENV{BLA_VENDOR})
  set(BLA_VENDOR OpenBLAS)
  find_package(LAPACK QUIET)
  unset(BLA_VENDOR)
endif()
if(NOT LAPACK_FOUND)
  find_package(LAPACK QUIET)
endif()
rushlight_require(libopenblas-dev LAPACK_FOUND)

find_package(ZLIB QUIET)
rushlight_require(zlib1g-dev ZLIB_FOUND)
find_path(RUSHLIGHT_MINIZIP_INCLUDE minizip/unzip.h)
find_library(RUSHLIGHT_MINIZIP minizip)
rushlight_require(libminizip-dev RUSHLIGHT_MINIZIP_INCLUDE RUSHLIGHT_MINIZIP)
find_path(RUSHLIGHT_JSON_INCLUDE nlohmann/json.hpp)
rushlight_require(nlohmann-json3-dev RUSHLIGHT_JSON_INCLUDE)

if(RUSHLIGHT_TESTS)
  find_package(GTest QUIET)
  rushlight_require(libgtest-dev GTest_FOUND)
endif()

set(vulkan_advice "")
if(RUSHLIGHT_VULKAN)
  set(missing_without_vulkan "${missing_packages}")
  find_path(RUSHLIGHT_VULKAN_INCLUDE vulkan/vulkan.h HINTS ENV VULKAN_SDK PATH_SUFFIXES include)
  rushlight_require(libvulkan-dev RUSHLIGHT_VULKAN_INCLUDE)
  find_path(RUSHLIGHT_VOLK_INCLUDE volk.c HINTS ENV VULKAN_SDK PATH_SUFFIXES include include/volk)
  rushlight_require(libvulkan-volk-dev RUSHLIGHT_VOLK_INCLUDE)
  find_package(glslang CONFIG QUIET)
  rushlight_require("glslang-dev glslang-tools spirv-tools" glslang_FOUND)
  if(NOT missing_packages STREQUAL missing_without_vulkan)
    string(CONCAT vulkan_advice "Those for Vulkan are not needed with -DRUSHLIGHT_VULKAN=OFF, "
           "which pip takes as -C cmake.define.RUSHLIGHT_VULKAN=OFF.")
  endif()
endif()

if(missing_packages)
  message(FATAL_ERROR "rushlight needs system packages that were not found. On Debian 12, Ubuntu "
                      "24.04 or later:\n  apt install${missing_packages}\n${vulkan_advice}")
endif()

# Of CUDA only the headers are needed: its libraries are opened at run time.
set(RUSHLIGHT_CUDA_PROBLEM "")
if(RUSHLIGHT_CUDA)
  find_path(
    RUSHLIGHT_CUDA_INCLUDE cuda.h
    HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda
    PATH_SUFFIXES include)
  foreach(header cublas_v2.h cufftXt.h cusolverDn.h cusparse.h nvrtc.h crt/host_defines.h cuda.h)
    if(NOT EXISTS "${RUSHLIGHT_CUDA_INCLUDE}/${header}")
      set(RUSHLIGHT_CUDA_PROBLEM "${header} was not found")
    endif()
  endforeach()
  if(NOT RUSHLIGHT_CUDA_PROBLEM)
    file(STRINGS "${RUSHLIGHT_CUDA_INCLUDE}/cuda.h" old
         REGEX "^#define CUDA_VERSION ([0-9]|1[01])[0-9][0-9][0-9]$")
    if(old)
      set(RUSHLIGHT_CUDA_PROBLEM "the CUDA toolkit was older than version 12")
    endif()
  endif()
else()
  set(RUSHLIGHT_CUDA_PROBLEM "RUSHLIGHT_CUDA was OFF")
endif()
if(RUSHLIGHT_CUDA_PROBLEM)
  message(STATUS "Building without CUDA: ${RUSHLIGHT_CUDA_PROBLEM}")
endif()
