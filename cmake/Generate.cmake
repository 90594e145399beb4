# Runs the schema's generator while configuring, and again whenever its inputs change. Its output
# then exists before any compiler or linter looks for it.

set(RUSHLIGHT_GENERATED "${PROJECT_BINARY_DIR}/generated")

file(GLOB RUSHLIGHT_SCHEMA CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/ops/*.toml")
file(GLOB generator CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/codegen/*.py")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${RUSHLIGHT_SCHEMA} ${generator})

execute_process(
  COMMAND "${Python_EXECUTABLE}" -B -m codegen ops "${RUSHLIGHT_GENERATED}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  RESULT_VARIABLE status
  ERROR_VARIABLE problem)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "${problem}")
endif()
