# With RUSHLIGHT_SANITIZE, instruments every target. It needs Clang.

if(RUSHLIGHT_SANITIZE STREQUAL "address")
  # The check of virtual tables cannot see through hidden visibility.
  set(sanitizers -fsanitize=address,undefined -fno-sanitize=vptr)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  # Python is not instrumented, so it has to preload the runtime, which must then be shared.
  execute_process(
    COMMAND "${CMAKE_CXX_COMPILER}" -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
    OUTPUT_VARIABLE RUSHLIGHT_SANITIZER_RUNTIME
    OUTPUT_STRIP_TRAILING_WHITESPACE)
  file(CREATE_LINK "${RUSHLIGHT_SANITIZER_RUNTIME}" "${PROJECT_BINARY_DIR}/asan.so" SYMBOLIC)
  cmake_path(GET RUSHLIGHT_SANITIZER_RUNTIME PARENT_PATH runtime_folder)
  add_link_options(-shared-libasan "LINKER:-rpath,${runtime_folder}")
elseif(RUSHLIGHT_SANITIZE STREQUAL "thread")
  set(sanitizers -fsanitize=thread)
elseif(RUSHLIGHT_SANITIZE)
  message(FATAL_ERROR "RUSHLIGHT_SANITIZE is '${RUSHLIGHT_SANITIZE}'; expected address or thread")
endif()

if(RUSHLIGHT_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -gline-tables-only -fno-omit-frame-pointer")
  add_compile_options(${sanitizers})
  add_link_options(${sanitizers})
endif()

# Lets libFuzzer see which branches of these sources an input takes.
function(rushlight_guide_fuzzers)
  if(RUSHLIGHT_SANITIZE STREQUAL "address")
    file(GLOB sources ${ARGN})
    set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -fsanitize=fuzzer-no-link
                                                      SKIP_PRECOMPILE_HEADERS ON)
  endif()
endfunction()

# Adds rushlight_slice, a copy of the library that is quick to build: only the layers that manage
# memory and read files are instrumented, and by GCC. Leaks are found in all of it.
function(rushlight_add_sanitized_slice)
  set(flags -fsanitize=address,undefined -fno-sanitize=vptr)
  get_target_property(layers rushlight_objects INTERFACE_LINK_LIBRARIES)
  foreach(layer rushlight_core rushlight_io)
    get_target_property(sources ${layer} SOURCES)
    add_library(${layer}_slice OBJECT EXCLUDE_FROM_ALL ${sources})
    foreach(property COMPILE_DEFINITIONS INCLUDE_DIRECTORIES LINK_LIBRARIES INTERFACE_LINK_LIBRARIES)
      get_property(value TARGET ${layer} PROPERTY ${property})
      set_property(TARGET ${layer}_slice PROPERTY ${property} "${value}")
    endforeach()
    target_compile_options(${layer}_slice PRIVATE ${flags} -O0 -g1)
    target_precompile_headers(${layer}_slice PRIVATE ${RUSHLIGHT_COMMON_HEADERS})
    # Tools would otherwise find each source twice.
    set_target_properties(${layer}_slice PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    list(TRANSFORM layers REPLACE "^${layer}$" ${layer}_slice)
  endforeach()
  add_library(rushlight_slice SHARED EXCLUDE_FROM_ALL)
  target_link_libraries(rushlight_slice PRIVATE ${layers})
  target_link_options(rushlight_slice PRIVATE ${flags} $<TARGET_PROPERTY:rushlight,LINK_OPTIONS>)
  set_target_properties(
    rushlight_slice
    PROPERTIES OUTPUT_NAME rushlight
               SOVERSION ${PROJECT_VERSION_MAJOR}
               LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/slice")
endfunction()
