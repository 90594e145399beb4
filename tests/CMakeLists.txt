find_package(GTest REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(rushlight_tests ${sources})
target_include_directories(rushlight_tests PRIVATE .)
target_compile_options(rushlight_tests PRIVATE -O0)
target_link_libraries(rushlight_tests PRIVATE rushlight_objects GTest::gtest_main)
add_test(NAME rushlight_tests COMMAND rushlight_tests)
