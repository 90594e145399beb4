# Assembles the package in python/rushlight of the build folder, where it can be imported. In a wheel
# it is the prefix of the whole installation.

if(NOT nanobind_ROOT)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT
    OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_package(nanobind CONFIG REQUIRED)

set(package "${CMAKE_CURRENT_BINARY_DIR}/rushlight")

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp "${RUSHLIGHT_GENERATED}/python/*.cpp")
if(RUSHLIGHT_SANITIZE)
  set(keep_symbols NOSTRIP)
endif()
nanobind_add_module(rushlight_python NOMINSIZE ${keep_symbols} NB_SUPPRESS_WARNINGS NB_DOMAIN rushlight
                    ${sources})
target_include_directories(rushlight_python PRIVATE "${RUSHLIGHT_GENERATED}/python")
# As a folder for quoted includes only, its headers cannot hide the system's.
target_compile_options(rushlight_python PRIVATE -iquote "${CMAKE_CURRENT_SOURCE_DIR}/src" -fno-plt)
target_compile_definitions(rushlight_python PRIVATE RUSHLIGHT_VERSION="${PROJECT_VERSION}")
target_precompile_headers(rushlight_python PRIVATE <nanobind/nanobind.h> ${RUSHLIGHT_COMMON_HEADERS}
                          <rushlight/rushlight.h>)
target_link_libraries(rushlight_python PRIVATE rushlight rushlight_warnings)
set_target_properties(
  rushlight_python
  PROPERTIES OUTPUT_NAME _C
             LIBRARY_OUTPUT_DIRECTORY "${package}"
             BUILD_RPATH_USE_ORIGIN ON
             INSTALL_RPATH "$ORIGIN/${CMAKE_INSTALL_LIBDIR}")

foreach(root "${CMAKE_CURRENT_SOURCE_DIR}/rushlight" "${RUSHLIGHT_GENERATED}/python/rushlight")
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${root}" "${root}/*.py" "${root}/*.pyi"
       "${root}/py.typed")
  foreach(file ${files})
    if(SKBUILD)
      cmake_path(GET file PARENT_PATH folder)
      install(FILES "${root}/${file}" DESTINATION "./${folder}")
      continue()
    endif()
    # Compiled as an installer would, since the source takes longer to read than all else at import.
    set(compile "")
    if(file MATCHES "\\.py$")
      set(compile COMMAND "${Python_EXECUTABLE}" -m py_compile "${package}/${file}")
    endif()
    add_custom_command(
      OUTPUT "${package}/${file}"
      COMMAND "${CMAKE_COMMAND}" -E copy "${root}/${file}" "${package}/${file}" ${compile}
      DEPENDS "${root}/${file}"
      COMMENT "Copying rushlight/${file}"
      VERBATIM)
    target_sources(rushlight_python PRIVATE "${package}/${file}")
  endforeach()
endforeach()

if(SKBUILD)
  install(TARGETS rushlight_python LIBRARY DESTINATION .)
endif()
