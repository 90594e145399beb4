#include "gpu/vulkan/spirv.h"

#include <glslang/Include/glslang_c_interface.h>
#include <glslang/Public/resource_limits_c.h>
#include <glslang/build_info.h>

#include <cstring>
#include <memory>

#include "core/fail.h"
#include "gpu/disk_cache.h"

/// Stands in for the parts of glslang that are left out; see CMakeLists.txt.
extern "C" void rushlight_skip_spirv_tools() {}

namespace rushlight::gpu::vulkan {
namespace {

// From the SPIR-V specification, sections 2.3 and 3.
constexpr std::size_t kHeaderWords = 5;
constexpr std::uint32_t kOpEntryPoint = 15;
constexpr std::uint32_t kOpExecutionMode = 16;
constexpr std::uint32_t kOpCapability = 17;

struct FloatControl {
  std::uint32_t capability;
  std::uint32_t execution_mode;
};
constexpr FloatControl kDenormPreserve{.capability = 4464, .execution_mode = 4459};
constexpr FloatControl kSignedZeroInfNanPreserve{.capability = 4466, .execution_mode = 4461};
constexpr FloatControl kRoundingModeRte{.capability = 4467, .execution_mode = 4462};

constexpr std::uint32_t first_word(std::uint32_t opcode, std::uint32_t length) {
  return length << 16 | opcode;
}
constexpr std::uint32_t opcode_of(std::uint32_t word) { return word & 0xffff; }
constexpr std::uint32_t length_of(std::uint32_t word) { return word >> 16; }

/// GLSL cannot ask for an execution mode, so this puts it after the module's only entry point.
void add_control(Spirv& module, FloatControl control, const std::vector<std::uint32_t>& widths) {
  if (widths.empty()) return;
  auto entry = module.begin() + kHeaderWords;
  while (opcode_of(*entry) != kOpEntryPoint) entry += length_of(*entry);
  const std::uint32_t function = entry[2];
  auto place = entry + length_of(*entry);
  for (const std::uint32_t width : widths) {
    place = module.insert(
        place, {first_word(kOpExecutionMode, 4), function, control.execution_mode, width});
  }
  module.insert(module.begin() + kHeaderWords, {first_word(kOpCapability, 2), control.capability});
}

struct Delete {
  void operator()(glslang_shader_t* shader) const noexcept { glslang_shader_delete(shader); }
  void operator()(glslang_program_t* program) const noexcept { glslang_program_delete(program); }
};

/// The bytes of the module.
std::string run_glslang(const std::string& source) {
  [[maybe_unused]] static const int initialised = glslang_initialize_process();
  const glslang_input_t input{.language = GLSLANG_SOURCE_GLSL,
                              .stage = GLSLANG_STAGE_COMPUTE,
                              .client = GLSLANG_CLIENT_VULKAN,
                              .client_version = GLSLANG_TARGET_VULKAN_1_2,
                              .target_language = GLSLANG_TARGET_SPV,
                              .target_language_version = GLSLANG_TARGET_SPV_1_5,
                              .code = source.c_str(),
                              .default_version = 450,
                              .default_profile = GLSLANG_NO_PROFILE,
                              .messages = GLSLANG_MSG_DEFAULT_BIT,
                              .resource = glslang_default_resource()};

  const std::unique_ptr<glslang_shader_t, Delete> shader(glslang_shader_create(&input));
  if (glslang_shader_preprocess(shader.get(), &input) == 0 ||
      glslang_shader_parse(shader.get(), &input) == 0) {
    fail<DeviceError>("glslang refused a kernel:\n{}", glslang_shader_get_info_log(shader.get()));
  }
  const std::unique_ptr<glslang_program_t, Delete> program(glslang_program_create());
  glslang_program_add_shader(program.get(), shader.get());
  if (glslang_program_link(program.get(),
                           GLSLANG_MSG_SPV_RULES_BIT | GLSLANG_MSG_VULKAN_RULES_BIT) == 0) {
    fail<DeviceError>("glslang refused a kernel:\n{}", glslang_program_get_info_log(program.get()));
  }
  glslang_spv_options_t options{};
  options.disable_optimizer = true;  // The driver does that.
  glslang_program_SPIRV_generate_with_options(program.get(), input.stage, &options);
  return {reinterpret_cast<const char*>(glslang_program_SPIRV_get_ptr(program.get())),
          glslang_program_SPIRV_get_size(program.get()) * sizeof(std::uint32_t)};
}

}  // namespace

Spirv compile_glsl(const std::string& source, const FloatModes& modes, std::string_view device) {
  const std::string compiler =
      text("glslang {}.{}.{}", GLSLANG_VERSION_MAJOR, GLSLANG_VERSION_MINOR, GLSLANG_VERSION_PATCH);
  const std::string bytes =
      DiskCache::of_user().find_or_compile({.compiler = compiler,
                                            .options = "Vulkan 1.2, SPIR-V 1.5",
                                            .device = device,
                                            .source = source},
                                           [&] { return run_glslang(source); });

  Spirv module(bytes.size() / sizeof(std::uint32_t));
  std::memcpy(module.data(), bytes.data(), module.size() * sizeof(std::uint32_t));
  add_control(module, kSignedZeroInfNanPreserve, modes.special_values);
  add_control(module, kDenormPreserve, modes.subnormals);
  add_control(module, kRoundingModeRte, modes.nearest_even);
  return module;
}

bool uses_subgroups(std::string_view source) {
  // The module would not tell: a subgroup barrier alone declares no capability.
  return source.find("GL_KHR_shader_subgroup") != std::string_view::npos;
}

}  // namespace rushlight::gpu::vulkan
