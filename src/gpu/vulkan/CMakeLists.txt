find_path(RUSHLIGHT_VULKAN_INCLUDE vulkan/vulkan.h HINTS ENV VULKAN_SDK PATH_SUFFIXES include)
find_path(RUSHLIGHT_VOLK_INCLUDE volk.c HINTS ENV VULKAN_SDK PATH_SUFFIXES include include/volk)
find_package(glslang CONFIG)
if(NOT RUSHLIGHT_VULKAN_INCLUDE OR NOT RUSHLIGHT_VOLK_INCLUDE OR NOT glslang_FOUND)
  message(FATAL_ERROR "Vulkan's headers, volk or glslang are missing. On Debian or Ubuntu: apt "
                      "install libvulkan-dev libvulkan-volk-dev glslang-dev glslang-tools spirv-tools")
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
rushlight_layer(vulkan ${sources} "${RUSHLIGHT_VOLK_INCLUDE}/volk.c")
target_precompile_headers(rushlight_vulkan REUSE_FROM rushlight_core)
set_source_files_properties("${RUSHLIGHT_VOLK_INCLUDE}/volk.c" PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
target_include_directories(rushlight_vulkan SYSTEM PUBLIC "${RUSHLIGHT_VULKAN_INCLUDE}"
                                                          "${RUSHLIGHT_VOLK_INCLUDE}")
# Vulkan's structures are meant to be zero wherever they are not named.
target_compile_options(rushlight_vulkan PRIVATE -Wno-missing-field-initializers)
target_link_libraries(rushlight_vulkan PRIVATE glslang::SPIRV glslang::glslang
                                               glslang::glslang-default-resource-limits)

# The tests and the library link these too, from other folders.
set_target_properties(glslang::SPIRV glslang::glslang glslang::glslang-default-resource-limits
                      PROPERTIES IMPORTED_GLOBAL ON)

# glslang calls SPIRV-Tools only to validate, optimise, print or strip, which spirv.cpp never asks
# for. Leading those four calls to an empty function keeps 4 MB out of a static link.
foreach(
  call
  _ZN7glslang18SpirvToolsValidateERKNS_13TIntermediateERSt6vectorIjSaIjEEPN3spv14SpvBuildLoggerEb
  _ZN7glslang19SpirvToolsTransformERKNS_13TIntermediateERSt6vectorIjSaIjEEPN3spv14SpvBuildLoggerEPKNS_10SpvOptionsE
  _ZN7glslang21SpirvToolsDisassembleERSoRKSt6vectorIjSaIjEE
  _ZN7glslang24SpirvToolsStripDebugInfoERKNS_13TIntermediateERSt6vectorIjSaIjEEPN3spv14SpvBuildLoggerE)
  target_link_options(rushlight_vulkan INTERFACE LINKER:--wrap=${call}
                      LINKER:--defsym=__wrap_${call}=rushlight_skip_spirv_tools)
endforeach()
