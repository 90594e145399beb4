file(GLOB sources CONFIGURE_DEPENDS *.cpp)
rushlight_layer(cpu ${sources})
target_precompile_headers(rushlight_cpu REUSE_FROM rushlight_core)
target_link_libraries(rushlight_cpu PRIVATE Threads::Threads LAPACK::LAPACK)

# SuperLU is opened at first use, in the major version of its headers.
find_path(RUSHLIGHT_SUPERLU_INCLUDE slu_ddefs.h PATH_SUFFIXES superlu)
if(RUSHLIGHT_SUPERLU_INCLUDE)
  set_source_files_properties(
    sparse_solve.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS
                                "-DRUSHLIGHT_HAS_SUPERLU;-isystem${RUSHLIGHT_SUPERLU_INCLUDE}")
else()
  message(STATUS "Building without sparse.spsolve: SuperLU was not found")
endif()

# instruction_set.cpp looks for the same features at run time.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(instruction_sets baseline avx2 avx512)
  set(baseline_flags -msse4.2 -DHWY_DISABLE_PCLMUL_AES)
  set(avx2_flags ${baseline_flags} -mavx2 -mfma -mf16c -mbmi -mbmi2)
  set(avx512_flags ${avx2_flags} -mavx512f -mavx512cd -mavx512vl -mavx512dq -mavx512bw)
  # GCC 12 warns of its own intrinsics (bug 105593), and a precompiled Highway cannot silence it.
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    list(APPEND avx512_flags -Wno-uninitialized -Wno-maybe-uninitialized)
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(instruction_sets baseline)
  # Highway 1.0 builds NEON only with the cryptography extension, of which nothing is used here.
  set(baseline_flags -march=armv8-a+crypto)
else()
  message(FATAL_ERROR "rushlight runs on x86-64 and AArch64, not on ${CMAKE_SYSTEM_PROCESSOR}")
endif()

file(GLOB simd_sources CONFIGURE_DEPENDS simd/*.cpp "${RUSHLIGHT_GENERATED}/src/generated/cpu/*.cpp")

foreach(set IN LISTS instruction_sets)
  rushlight_layer(cpu_${set} ${simd_sources})
  target_link_libraries(rushlight_cpu_${set} PRIVATE hwy::hwy)
  target_compile_definitions(rushlight_cpu_${set} PRIVATE RUSHLIGHT_SET=${set} HWY_COMPILE_ONLY_STATIC)
  target_precompile_headers(rushlight_cpu_${set} PRIVATE ${RUSHLIGHT_COMMON_HEADERS} <hwy/highway.h>)
  # Without optimisation, every inline function would be left for the linker to share.
  target_compile_options(rushlight_cpu_${set} PRIVATE ${${set}_flags} -O2)
endforeach()

# Its plain loops are for the compiler to vectorise.
set_source_files_properties(simd/convert.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS
                                                        "-ftree-vectorize;-fno-trapping-math")
