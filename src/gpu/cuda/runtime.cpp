#include "gpu/cuda/runtime.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "core/backlog.h"
#include "core/fail.h"
#include "core/stream_control.h"
#include "gpu/builder/spelling.h"
#include "gpu/cuda/compiler.h"
#include "gpu/cuda/module.h"
#include "gpu/pooled_signal.h"

namespace rushlight::gpu::cuda {
namespace {

/// What every GPU and driver takes as a kernel's parameters.
constexpr int kMaxArgumentBytes = 4096;

CUdeviceptr on_device(const std::byte* address) { return std::bit_cast<CUdeviceptr>(address); }

CUdevice device_at(int index) {
  driver().fork_guard.check();
  CUdevice device = 0;
  check("cuDeviceGet", driver().cuDeviceGet(&device, index));
  return device;
}

int attribute(CUdevice device, CUdevice_attribute which) {
  int value = 0;
  check("cuDeviceGetAttribute", driver().cuDeviceGetAttribute(&value, which, device));
  return value;
}

DeviceProperties properties_of(CUdevice device, int compute_capability) {
  std::array<char, 256> name{};
  std::size_t memory = 0;
  int version = 0;
  check("cuDeviceGetName", driver().cuDeviceGetName(name.data(), name.size(), device));
  check("cuDeviceTotalMem", driver().cuDeviceTotalMem(&memory, device));
  check("cuDriverGetVersion", driver().cuDriverGetVersion(&version));
  return {.name = name.data(),
          .details = text("CUDA {}.{}, compute capability {}.{}", version / 1000,
                          version % 1000 / 10, compute_capability / 10, compute_capability % 10),
          .total_memory = static_cast<std::int64_t>(memory),
          .has_float64 = true};
}

Limits limits_of(CUdevice device) {
  const auto groups = [&](CUdevice_attribute axis) {
    return static_cast<std::uint32_t>(attribute(device, axis));
  };
  return {.dialect = Dialect::Cuda,
          .float64 = true,
          .int64 = true,
          .narrow_storage = true,
          .fused_multiply_add = true,
          .float16_conversion = true,
          .subgroup_shuffle = true,
          .warp_matrices = attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) >= 8,
          .subgroup_size = attribute(device, CU_DEVICE_ATTRIBUTE_WARP_SIZE),
          .max_group_size = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
          .max_shared_bytes = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
          .max_groups = {groups(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X),
                         groups(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y),
                         groups(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)},
          .max_argument_bytes = kMaxArgumentBytes,
          .compute_units = attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)};
}

void launch_with_arguments_in_memory(CUcontext context, const Module& module, Grid grid,
                                     std::span<const std::byte> arguments, CUstream stream) {
  CUdeviceptr block = 0;
  const CUresult from_pool = driver().cuMemAllocAsync(&block, arguments.size(), stream);
  // Memory pools are optional. Without them, freeing the block waits for the kernel.
  const bool has_pool = from_pool != CUDA_ERROR_NOT_SUPPORTED;
  check("allocating a kernel's arguments",
        has_pool ? from_pool : driver().cuMemAlloc(&block, arguments.size()));
  CUresult result = driver().cuMemcpyHtoDAsync(block, arguments.data(), arguments.size(), stream);
  if (result == CUDA_SUCCESS) result = module.launch(grid, &block, stream);
  if (has_pool) {
    driver().cuMemFreeAsync(block, stream);
  } else {
    Release{context}(block);
  }
  check("launching a kernel", result);
}

/// Whether the device reads this memory itself, later. Other memory is staged before a copy
/// returns.
bool is_page_locked(const std::byte* host) {
  CUpointer_attribute which = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  unsigned int type = 0;
  void* answer = &type;
  check("cuPointerGetAttributes",
        driver().cuPointerGetAttributes(1, &which, &answer, on_device(host)));
  return type != 0;
}

}  // namespace

CudaRuntime::CudaRuntime(int index)
    : device_(device_at(index)),
      context_(retain_context(device_)),
      compute_capability_(10 * attribute(device_, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                          attribute(device_, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)),
      properties_(properties_of(device_, compute_capability_)),
      limits_(limits_of(device_)) {}

CudaRuntime::PrimaryContext CudaRuntime::retain_context(CUdevice device) {
  CUcontext context = nullptr;
  check("cuDevicePrimaryCtxRetain", driver().cuDevicePrimaryCtxRetain(&context, device));
  return {context, {device}};
}

void CudaRuntime::ReleaseContext::operator()(CUcontext /*context*/) const noexcept {
  if (!driver().fork_guard.inherited()) driver().cuDevicePrimaryCtxRelease(device);
}

CUstream CudaRuntime::other_stream(StreamId id) {
  const std::lock_guard lock(streams_mutex_);
  if (id >= kFirstExternalStream) return external_streams_[id - kFirstExternalStream];
  Owned<CUstream>& owned = streams_[id];
  if (!owned) {
    CUstream raw = nullptr;
    check("cuStreamCreateWithPriority", driver().cuStreamCreateWithPriority(
                                            &raw, CU_STREAM_NON_BLOCKING, is_urgent(id) ? -1 : 0));
    owned = Owned<CUstream>(raw, {context_.get()});
    ++handle_count_;
  }
  return owned.get();
}

StreamId CudaRuntime::number(CUstream stream) {
  const std::lock_guard lock(streams_mutex_);
  for (const auto& [id, owned] : streams_) {
    if (owned.get() == stream) return id;
  }
  const auto position = std::ranges::find(external_streams_, stream) - external_streams_.begin();
  if (!std::in_range<StreamId>(kFirstExternalStream + position))
    fail("the device knows {} streams of other libraries, which is the most; expected one of those",
         position);
  if (position == std::ssize(external_streams_)) external_streams_.push_back(stream);
  return static_cast<StreamId>(kFirstExternalStream + position);
}

void CudaRuntime::order(StreamId earlier, CUstream later) {
  const ContextScope scope = enter();
  if (stream(earlier) == later) return;
  const auto event = events_.lease([this] {
    CUevent raw = nullptr;
    check("cuEventCreate", driver().cuEventCreate(&raw, CU_EVENT_DISABLE_TIMING));
    return Owned<CUevent>(raw, {context_.get()});
  });
  // The wait is for this recording, so the event may be recorded again at once.
  check("cuEventRecord", driver().cuEventRecord(event->get(), stream(earlier)));
  check("cuStreamWaitEvent", driver().cuStreamWaitEvent(later, event->get(), 0));
}

std::byte* CudaRuntime::acquire(std::size_t bytes) {
  const ContextScope scope = enter();
  if (std::cmp_greater(bytes, properties_.total_memory)) return nullptr;
  CUdeviceptr segment = 0;
  const CUresult result = driver().cuMemAlloc(&segment, bytes);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
  check("cuMemAlloc", result);
  return std::bit_cast<std::byte*>(segment);
}

void CudaRuntime::release(std::byte* segment, std::size_t /*bytes*/) noexcept {
  run_backlog();
  Release{context_.get()}(on_device(segment));
}

std::unique_ptr<Kernel> CudaRuntime::load(const KernelSource& source) {
  driver().fork_guard.check();
  auto kernel = load_image(compile(source.text, compute_capability_), source.group_size, 0);
  if (compute_capability_ >= 90 && source.text.find(ir::kFollowEarlierKernels) != std::string::npos)
    static_cast<Module&>(*kernel).allow_early_start();
  return kernel;
}

std::unique_ptr<Kernel> CudaRuntime::load_image(const std::string& image, int group_size,
                                                int shared_bytes) {
  const ContextScope scope = enter();
  return std::make_unique<Module>(context_.get(), image, group_size, shared_bytes);
}

void CudaRuntime::launch(const Kernel& kernel, Grid grid, std::span<const std::byte> arguments,
                         StreamId id) {
  if (Recorder* recorder = Recorder::of(*this)) return recorder->add(kernel, grid, arguments);
  const ContextScope scope = enter();
  const auto& module = static_cast<const Module&>(kernel);
  if (arguments.size() > kMaxArgumentBytes) {
    return launch_with_arguments_in_memory(context(), module, grid, arguments, stream(id));
  }
  check("cuLaunchKernel", module.launch(grid, arguments.data(), stream(id)));
}

void CudaRuntime::upload(std::byte* destination, const std::byte* host, std::size_t bytes,
                         StreamId id) {
  const ContextScope scope = enter();
  if (bytes == 0) return;
  check("cuMemcpyHtoDAsync",
        driver().cuMemcpyHtoDAsync(on_device(destination), host, bytes, stream(id)));
  if (is_page_locked(host)) wait(id);
}

void CudaRuntime::download(std::byte* host, const std::byte* source, std::size_t bytes,
                           StreamId id) {
  const ContextScope scope = enter();
  if (bytes != 0) {
    check("cuMemcpyDtoHAsync",
          driver().cuMemcpyDtoHAsync(host, on_device(source), bytes, stream(id)));
  }
  wait(id);
}

void CudaRuntime::wait(StreamId id) {
  const ContextScope scope = enter();
  check("cuStreamSynchronize", driver().cuStreamSynchronize(stream(id)));
}

void CudaRuntime::wait_for_all() {
  prepare_stream_work();
  const ContextScope scope = enter();
  const std::shared_lock no_capture(capture_mutex());
  check("cuCtxSynchronize", driver().cuCtxSynchronize());
}

CudaRuntime::MappedWord::MappedWord(CUcontext context) {
  const ContextScope scope(context);
  void* host = nullptr;
  check("cuMemHostAlloc",
        driver().cuMemHostAlloc(&host, sizeof(std::uint32_t), CU_MEMHOSTALLOC_DEVICEMAP));
  host_ = Owned<std::byte*>(static_cast<std::byte*>(host), {context});
  CUdeviceptr address = 0;
  check("cuMemHostGetDevicePointer", driver().cuMemHostGetDevicePointer(&address, host, 0));
  address_ = std::bit_cast<std::byte*>(address);
}

std::unique_ptr<Signal> CudaRuntime::make_signal() {
  prepare_stream_work();
  driver().fork_guard.check();
  return std::make_unique<PooledSignal<MappedWord>>(
      *this, signals_.lease([this] { return MappedWord(context_.get()); }));
}

}  // namespace rushlight::gpu::cuda
