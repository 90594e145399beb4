# footprint.py compiles this by itself; the target keeps it building and linted.
add_executable(small_add small_add.cpp)
target_link_libraries(small_add PRIVATE rushlight::rushlight rushlight_warnings)
