file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/tests/(faults|fuzz|packages)/")
if(NOT RUSHLIGHT_VULKAN)
  list(FILTER sources EXCLUDE REGEX "/tests/(gpu/|manual/kernel_test)")
endif()
add_executable(rushlight_tests ${sources} ../examples/models/gpt2.cpp ../examples/models/resnet.cpp)
target_include_directories(rushlight_tests PRIVATE .)
target_compile_options(rushlight_tests PRIVATE -O0)
target_precompile_headers(rushlight_tests PRIVATE <gtest/gtest.h> ${RUSHLIGHT_COMMON_HEADERS})
target_link_libraries(rushlight_tests PRIVATE rushlight_objects GTest::gtest_main)
# In shards, since compiling every CUDA kernel takes minutes on one core.
# Float32 and complex128 have both widths and both kinds, so the slowest kernels in the other two
# dtypes are left to `ctest -C sweep`.
set(swept "*NvrtcMatrixTest.*/float64:*NvrtcMatrixTest.*/complex64:*.MapFunctions/complex64")
foreach(shard RANGE 3)
  add_test(NAME rushlight_tests_${shard} COMMAND rushlight_tests "--gtest_filter=-${swept}")
  set_tests_properties(rushlight_tests_${shard}
                       PROPERTIES ENVIRONMENT "GTEST_TOTAL_SHARDS=4;GTEST_SHARD_INDEX=${shard}"
                                  FAIL_REGULAR_EXPRESSION "Vulkan validation:")
endforeach()
add_test(NAME sweep CONFIGURATIONS sweep COMMAND rushlight_tests "--gtest_filter=${swept}")

foreach(set baseline avx2 avx512)
  if(TARGET rushlight_cpu_${set})
    add_test(NAME ${set}_code_is_not_shared
             COMMAND "${CMAKE_COMMAND}" "-DNM=${CMAKE_NM}" -DSET=${set}
                     "-DOBJECTS=$<TARGET_OBJECTS:rushlight_cpu_${set}>"
                     -P "${CMAKE_CURRENT_SOURCE_DIR}/cpu/check_symbols.cmake")
  endif()
endforeach()

# This test is compiled as the baseline's own files are.
target_link_libraries(rushlight_tests PRIVATE hwy::hwy)
set_source_files_properties(
  cpu/vector_test.cpp
  PROPERTIES COMPILE_OPTIONS
             "$<FILTER:$<TARGET_PROPERTY:rushlight_cpu_baseline,COMPILE_OPTIONS>,EXCLUDE,^SHELL:>"
             COMPILE_DEFINITIONS HWY_COMPILE_ONLY_STATIC
             SKIP_PRECOMPILE_HEADERS ON)

# These replace operator new, which ThreadSanitizer forbids, and divert volk's functions, which a
# static build renames.
if(RUSHLIGHT_VULKAN AND BUILD_SHARED_LIBS AND NOT RUSHLIGHT_SANITIZE STREQUAL "thread")
  add_subdirectory(faults)
endif()

if(RUSHLIGHT_SANITIZE STREQUAL "address" AND EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/fuzz/CMakeLists.txt")
  add_subdirectory(fuzz)
endif()
