#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "core/backlog.h"
#include "core/fail.h"
#include "core/interrupt.h"
#include "gpu/backend.h"
#include "gpu/handle_pool.h"
#include "gpu/pooled_signal.h"
#include "gpu/process.h"
#include "gpu/vulkan/devices.h"
#include "gpu/vulkan/instance.h"
#include "gpu/vulkan/memory.h"
#include "gpu/vulkan/pipeline.h"
#include "gpu/vulkan/queues.h"
#include "gpu/vulkan/recording.h"
#include "gpu/vulkan/spirv.h"
#include "gpu/vulkan/streams.h"

namespace rushlight::gpu::vulkan {
namespace {

/// A probe defines `holds`. Its numbers come from arguments, so that the device computes with them.
constexpr const char* kProbeFrame = R"(#version 450
#extension GL_EXT_buffer_reference : require
layout(local_size_x = 1) in;
layout(buffer_reference, buffer_reference_align = 4) buffer Word { uint value; };
layout(push_constant) uniform Arguments { Word answer; float one; float epsilon; };
bool holds();
void main() { answer.value = uint(holds()); }
)";

/// x * x - 1 is 2e + e * e for x = 1 + e. The last term survives only if the product is not
/// rounded.
constexpr const char* kFusionProbe = R"(bool holds() {
  Real e = epsilon;
  precise Real x = one + e;
  precise Real excess = fma(x, x, Real(-one));
  precise Real rounded = e + e;
  return excess != rounded;
}
)";

/// Two ties, an overflow, a tie between subnormal numbers, and the smallest of those read back.
constexpr const char* kFloat16Probe = R"(bool holds() {
  return packHalf2x16(one * vec2(2049, -2051)) == 0xE8026800u &&
         packHalf2x16(one * vec2(65520, 1.5 / 16777216)) == 0x00027C00u &&
         unpackHalf2x16(uint(one)).x == 1.0 / 16777216;
}
)";

Owned<VkPipeline> make_pipeline(const Context& context, VkPipelineLayout layout, const Spirv& code,
                                bool needs_subgroups) {
  const auto module = context.create("vkCreateShaderModule", context.vkCreateShaderModule,
                                     context.vkDestroyShaderModule,
                                     {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                      .codeSize = code.size() * sizeof(std::uint32_t),
                                      .pCode = code.data()});
  VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = module.get(),
                .pName = "main"},
      .layout = layout};
  // For other kernels the driver is left to pick the size that suits their registers.
  const Adapter& adapter = context.adapter();
  VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = static_cast<std::uint32_t>(adapter.limits.subgroup_size)};
  if (needs_subgroups) {
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    if (adapter.subgroup_size_varies) chain(info.stage, size);
  }
  VkPipeline pipeline = VK_NULL_HANDLE;
  check("vkCreateComputePipelines",
        context.vkCreateComputePipelines(context.device(), VK_NULL_HANDLE, 1, &info, nullptr,
                                         &pipeline));
  return context.own(pipeline, context.vkDestroyPipeline);
}

/// A driver need not check this.
void check_grid(const Grid& grid, const Grid& most) {
  if (grid[0] <= most[0] && grid[1] <= most[1] && grid[2] <= most[2]) return;
  fail("a launch has {} x {} x {} groups; the device takes at most {} x {} x {}", grid[0], grid[1],
       grid[2], most[0], most[1], most[2]);
}

class VulkanRuntime final : public Runtime {
 public:
  VulkanRuntime(const Adapter& adapter, const ForkGuard& fork_guard)
      : context_(adapter),
        queues_(context_, fork_guard),
        memory_(context_, queues_),
        limits_(adapter.limits) {
    limits_.fused_multiply_add =
        fuses("float", 0x1p-12F) && (!limits_.float64 || fuses("double", 0x1p-27F));
    limits_.float16_conversion = holds(kFloat16Probe, 0);
    // Last, since a driver may register exit handlers of its own when it runs its first kernel.
    exit_hook_.emplace([this] { queues_.close(); });
    if (adapter.fork_must_skip_exit) skip_exit_handlers_in_forks();
  }
  ~VulkanRuntime() override {
    exit_hook_.reset();
    queues_.close();
  }

  const DeviceProperties& properties() const override { return context_.adapter().properties; }
  const Limits& limits() const override { return limits_; }
  std::int64_t live_handles() const override {
    return queues_.live_handles() + streams_.live_handles();
  }

  std::byte* acquire(std::size_t bytes) override { return memory_.acquire(bytes); }
  void release(std::byte* segment, std::size_t bytes) noexcept override {
    run_backlog();
    memory_.release(segment, bytes);
  }

  std::unique_ptr<Kernel> load(const KernelSource& source) override {
    queues_.check_usable();
    const CompilerScope compiling;
    const Uninterrupted under_lock_of_cache;
    const Spirv code = compile_glsl(source.text, context_.adapter().float_modes, properties().name);
    auto kernel = std::make_unique<Pipeline>(
        queues_, make_pipeline(context_, queues_.layout(), code, uses_subgroups(source.text)));
    if (context_.adapter().kind == Adapter::Kind::Cpu) finish_compiling(*kernel);
    return kernel;
  }

  void launch(const Kernel& kernel, Grid grid, std::span<const std::byte> arguments,
              StreamId stream) override {
    check_grid(grid, limits_.max_groups);
    if (Recorder* recorder = Recorder::of(*this)) return recorder->add(kernel, grid, arguments);
    queues_.of(stream).dispatch(static_cast<const Pipeline&>(kernel).handle(), grid, arguments);
  }

  void upload(std::byte* destination, const std::byte* host, std::size_t bytes,
              StreamId stream) override {
    prepare_stream_work();
    memory_.upload(destination, host, bytes, stream);
  }

  void download(std::byte* host, const std::byte* source, std::size_t bytes,
                StreamId stream) override {
    prepare_stream_work();
    memory_.download(host, source, bytes, stream);
    raise_validation_messages();
  }

  void wait(StreamId stream) override { streams_.wait(stream); }

  void wait_for_all() override {
    prepare_stream_work();
    queues_.wait_for_all();
    raise_validation_messages();
  }

  std::unique_ptr<Signal> make_signal() override {
    prepare_stream_work();
    queues_.check_usable();
    const auto make = [this] { return Buffer(context_, sizeof(std::uint32_t), Placement::Host); };
    return std::make_unique<PooledSignal<Buffer>>(*this, signals_.lease(make));
  }

  std::unique_ptr<RecordedWork> build(Device device, std::span<const Launch> launches) {
    return make_command_list(context_, queues_, device, launches);
  }

  StreamControl& streams() { return streams_; }

 private:
  /// lavapipe compiles at the first dispatch, in a thread of its own, and crashes if the process
  /// exits meanwhile: LLVM's newest globals are destroyed before any hook of ours can wait for it.
  void finish_compiling(const Pipeline& kernel) {
    const std::vector<std::byte> arguments(limits_.max_argument_bytes);
    queues_.of(0).dispatch(kernel.handle(), {0, 0, 0}, arguments);
    queues_.of(0).wait_for_all();
  }

  /// Whether `fma` rounds once in a GLSL type, where 1 + `epsilon` squared does not fit exactly.
  bool fuses(const char* type, float epsilon) {
    return holds(text("#define Real {}\n{}", type, kFusionProbe), epsilon);
  }

  bool holds(const std::string& question, float epsilon) {
    const auto probe = load({.text = kProbeFrame + question, .group_size = 1});
    const auto answer = make_signal();
    struct Arguments {
      std::byte* answer;
      float one;
      float epsilon;
    };
    const std::array arguments = {Arguments{answer->device_address(), 1, epsilon}};
    launch(*probe, {1, 1, 1}, std::as_bytes(std::span(arguments)), 0);
    wait_for_all();
    return answer->value() != 0;
  }

  Context context_;
  Queues queues_;
  Memory memory_;
  VulkanStreams streams_{context_, queues_, memory_};
  HandlePool<Buffer> signals_;
  Limits limits_;
  std::optional<ExitHook> exit_hook_;
};

class VulkanRecorder final : public Recorder {
 public:
  using Recorder::Recorder;

 private:
  std::unique_ptr<RecordedWork> build(std::span<const Launch> launches) override {
    return static_cast<VulkanRuntime&>(backend().runtime()).build(backend().device(), launches);
  }
};

class VulkanBackend final : public GpuBackend {
 public:
  explicit VulkanBackend(int index) : GpuBackend(Device(kVulkan, index), make_runtime(index)) {}

  StreamControl* streams() override { return &static_cast<VulkanRuntime&>(runtime()).streams(); }

  std::unique_ptr<RecordedWork> record(FunctionRef<void()> work) override {
    return VulkanRecorder(*this).record(work);
  }
};

}  // namespace

const Census& census() { return instance().census; }

std::unique_ptr<Runtime> make_runtime(int index) {
  const Instance& vulkan = instance();
  vulkan.fork_guard.check();
  return std::make_unique<VulkanRuntime>(vulkan.adapters.at(index), vulkan.fork_guard);
}

std::unique_ptr<Backend> make_backend(int index) { return std::make_unique<VulkanBackend>(index); }

}  // namespace rushlight::gpu::vulkan
