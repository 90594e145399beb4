if(NOT RUSHLIGHT_VULKAN)
  rushlight_layer(vulkan absent.cpp)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/absent\\.cpp$")
rushlight_layer(vulkan ${sources} "${RUSHLIGHT_VOLK_INCLUDE}/volk.c")
target_include_directories(rushlight_vulkan SYSTEM PUBLIC "${RUSHLIGHT_VULKAN_INCLUDE}"
                                                          "${RUSHLIGHT_VOLK_INCLUDE}")
# Vulkan's structures are meant to be zero wherever they are not named. A source's options come last,
# and for Clang a later -Wextra would undo this one.
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -Wno-missing-field-initializers)
target_link_libraries(rushlight_vulkan PRIVATE glslang::SPIRV glslang::glslang
                                               glslang::glslang-default-resource-limits)

if(NOT BUILD_SHARED_LIBS)
  # volk's pointers are named as Vulkan's functions are, and would take the place of those in a
  # program that uses Vulkan itself.
  file(READ "${RUSHLIGHT_VOLK_INCLUDE}/volk.h" declarations)
  string(REGEX MATCHALL "extern PFN_vk[A-Za-z0-9]+| volk[A-Za-z0-9]+" names "${declarations}")
  list(TRANSFORM names REPLACE "^(extern PFN_| )(.+)" "#pragma redefine_extname \\2 rushlight_\\2\n")
  string(JOIN "" renaming ${names})
  file(CONFIGURE OUTPUT volk_names.h CONTENT "${renaming}")
  target_compile_options(rushlight_vulkan PRIVATE "SHELL:-include \"${CMAKE_CURRENT_BINARY_DIR}/volk_names.h\"")
  return()
endif()

target_precompile_headers(rushlight_vulkan REUSE_FROM rushlight_core)
set_source_files_properties("${RUSHLIGHT_VOLK_INCLUDE}/volk.c" PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

# glslang calls SPIRV-Tools only to validate, optimise, print or strip, which spirv.cpp never asks
# for. Leading those four calls to an empty function keeps 4 MB out of the library. In a
# static link it would also silence the program's own use of them.
foreach(
  call
  _ZN7glslang18SpirvToolsValidateERKNS_13TIntermediateERSt6vectorIjSaIjEEPN3spv14SpvBuildLoggerEb
  _ZN7glslang19SpirvToolsTransformERKNS_13TIntermediateERSt6vectorIjSaIjEEPN3spv14SpvBuildLoggerEPKNS_10SpvOptionsE
  _ZN7glslang21SpirvToolsDisassembleERSoRKSt6vectorIjSaIjEE
  _ZN7glslang24SpirvToolsStripDebugInfoERKNS_13TIntermediateERSt6vectorIjSaIjEEPN3spv14SpvBuildLoggerE)
  target_link_options(rushlight_vulkan INTERFACE LINKER:--wrap=${call}
                      LINKER:--defsym=__wrap_${call}=rushlight_skip_spirv_tools)
endforeach()
