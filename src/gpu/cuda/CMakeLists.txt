# Only the toolkit's headers are needed here: its libraries are opened at run time.
set(problem "")
if(RUSHLIGHT_CUDA)
  find_path(
    RUSHLIGHT_CUDA_INCLUDE cuda.h
    HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda
    PATH_SUFFIXES include)
  foreach(header cublas_v2.h cufftXt.h cusolverDn.h cusparse.h nvrtc.h crt/host_defines.h cuda.h)
    if(NOT EXISTS "${RUSHLIGHT_CUDA_INCLUDE}/${header}")
      set(problem "${header} was not found")
    endif()
  endforeach()
  if(NOT problem)
    file(STRINGS "${RUSHLIGHT_CUDA_INCLUDE}/cuda.h" old
         REGEX "^#define CUDA_VERSION ([0-9]|1[01])[0-9][0-9][0-9]$")
    if(old)
      set(problem "the CUDA toolkit was older than version 12")
    endif()
  endif()
else()
  set(problem "RUSHLIGHT_CUDA was OFF")
endif()

if(problem)
  message(STATUS "Building without CUDA: ${problem}")
  # The other two only hold text, and the tests link them.
  rushlight_layer(cuda absent.cpp hopper_planes.cpp hopper_wide.cpp)
  target_compile_definitions(rushlight_cuda PRIVATE "RUSHLIGHT_CUDA_PROBLEM=\"${problem}\"")
else()
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/absent\\.cpp$")
  rushlight_layer(cuda ${sources})
  target_precompile_headers(rushlight_cuda REUSE_FROM rushlight_core)
  target_include_directories(rushlight_cuda SYSTEM PRIVATE "${RUSHLIGHT_CUDA_INCLUDE}")
endif()
