find_path(RUSHLIGHT_VULKAN_INCLUDE vulkan/vulkan.h HINTS ENV VULKAN_SDK PATH_SUFFIXES include)
find_path(RUSHLIGHT_VOLK_INCLUDE volk.c HINTS ENV VULKAN_SDK PATH_SUFFIXES include include/volk)
find_package(glslang CONFIG QUIET)
if(NOT RUSHLIGHT_VULKAN_INCLUDE OR NOT RUSHLIGHT_VOLK_INCLUDE OR NOT glslang_FOUND)
  message(FATAL_ERROR "Vulkan's headers, volk or glslang are missing. On Debian or Ubuntu: apt "
                      "install libvulkan-dev libvulkan-volk-dev glslang-dev glslang-tools spirv-tools")
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
rushlight_layer(vulkan ${sources} "${RUSHLIGHT_VOLK_INCLUDE}/volk.c")
target_include_directories(rushlight_vulkan SYSTEM PRIVATE "${RUSHLIGHT_VULKAN_INCLUDE}"
                                                           "${RUSHLIGHT_VOLK_INCLUDE}")
# Vulkan's structures are meant to be zero wherever they are not named.
target_compile_options(rushlight_vulkan PRIVATE -Wno-missing-field-initializers)
target_link_libraries(rushlight_vulkan PRIVATE glslang::SPIRV glslang::glslang
                                               glslang::glslang-default-resource-limits)

# The tests and the library link these too, from other folders.
set_target_properties(glslang::SPIRV glslang::glslang glslang::glslang-default-resource-limits
                      PROPERTIES IMPORTED_GLOBAL ON)
