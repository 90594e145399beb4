# A program of its own, since it replaces operator new and has the linker divert other calls.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
if(NOT RUSHLIGHT_VULKAN)
  list(FILTER sources EXCLUDE REGEX "/vulkan_")
endif()
add_executable(rushlight_fault_tests ${sources})
target_include_directories(rushlight_fault_tests PRIVATE ..)
if(RUSHLIGHT_CUDA_INCLUDE)
  target_include_directories(rushlight_fault_tests SYSTEM PRIVATE "${RUSHLIGHT_CUDA_INCLUDE}")
endif()
target_compile_options(rushlight_fault_tests PRIVATE -O0)
target_precompile_headers(rushlight_fault_tests PRIVATE <gtest/gtest.h> ${RUSHLIGHT_COMMON_HEADERS})
target_link_libraries(rushlight_fault_tests PRIVATE rushlight_objects GTest::gtest_main)
set_target_properties(rushlight_fault_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ..)

set(host_calls aligned_alloc mmap munmap _ZN9rushlight16CachingAllocator8allocateEmh
    _ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE)
set(file_calls open openat mkdir pread pwrite write fsync rename renameat)
set(driver_calls dlsym volkLoadDeviceTable glslang_initialize_process glslang_shader_create
    glslang_shader_parse glslang_shader_delete)
foreach(call IN LISTS host_calls file_calls driver_calls)
  target_link_options(rushlight_fault_tests PRIVATE LINKER:--wrap=${call})
endforeach()

foreach(device cpu cuda vulkan)
  add_test(NAME faults_${device} COMMAND rushlight_fault_tests "--gtest_filter=*/${device}*-Sweep*")
endforeach()
add_test(NAME faults_other COMMAND rushlight_fault_tests "--gtest_filter=-*/*")
add_test(NAME faults_sweep CONFIGURATIONS sweep COMMAND rushlight_fault_tests "--gtest_filter=Sweep*")
