#pragma once

// All that CUDA and Vulkan each have to supply. The kernels above it are shared.

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "core/caching_allocator.h"
#include "core/modes.h"
#include "rushlight/devices.h"

namespace rushlight::gpu {

enum class Dialect : std::uint8_t { Cuda, Glsl };

/// What a device can do, as far as it changes the kernels that are written for it.
struct Limits {
  Dialect dialect = Dialect::Glsl;

  bool float64 = false;
  bool int64 = false;
  /// 8- and 16-bit values can be stored without touching their neighbours.
  bool narrow_storage = false;
  /// Measured, since Vulkan does not promise it.
  bool fused_multiply_add = false;
  /// The device's own float16 conversions round to nearest even and keep subnormals. Also measured.
  bool float16_conversion = false;
  /// Subgroups have exactly `subgroup_size` consecutive threads, which can exchange values.
  bool subgroup_shuffle = false;
  /// The kinds of cooperative matrices in gpu/builder/fragment.h. They come with subgroups of 32,
  /// and the second only where float64 is fast too.
  bool float16_fragments = false;
  bool int8_fragments = false;
  /// Those of gpu/builder/warp_matrix.h.
  bool warp_matrices = false;

  int subgroup_size = 1;
  /// Threads in a workgroup.
  int max_group_size = 128;
  int max_shared_bytes = 16384;
  std::array<std::uint32_t, 3> max_groups = {65535, 65535, 65535};
  /// A longer argument block is put in device memory, and the kernel gets its address instead.
  int max_argument_bytes = 128;
  /// Multiprocessors, or an estimate where the driver does not say.
  int compute_units = 1;
};

/// No thread may run more loop iterations than this in one launch, nested loops counted together.
/// lavapipe silently stops looping at 65,535, and display drivers end long kernels.
inline constexpr std::int64_t kMaxIterationsPerThread = 60000;

/// A complete CUDA C or GLSL program. Its entry point, `kernel_main` in CUDA and `main` in GLSL,
/// takes one block of arguments: a struct by value in CUDA, the push constants in GLSL. It binds
/// nothing else, and its shared memory is static.
struct KernelSource {
  std::string text;
  /// Workgroups are one-dimensional.
  int group_size = 0;
};

/// A compiled kernel, loaded on one device.
class Kernel {
 public:
  virtual ~Kernel() = default;
};

/// Workgroups along x, y and z: each at least 1 and at most `Limits::max_groups`.
using Grid = std::array<std::uint32_t, 3>;

/// A 32-bit word, zero at first, that kernels can store to and that the host reads without a copy.
/// It goes back to its runtime's pool when destroyed.
class Signal {
 public:
  virtual ~Signal() = default;
  virtual std::byte* device_address() const = 0;
  /// Meaningful after `Runtime::wait`.
  virtual std::uint32_t value() const = 0;
  virtual void clear() = 0;
};

/// One GPU. Addresses are device addresses. Every member may be called from many threads at once.
class Runtime : public MemorySource {
 public:
  virtual const DeviceProperties& properties() const = 0;
  virtual const Limits& limits() const = 0;
  virtual std::int64_t live_handles() const = 0;

  /// Compiles the source, or takes it from the cache on disk. Holds no lock meanwhile.
  virtual std::unique_ptr<Kernel> load(const KernelSource& source) = 0;

  /// Queues a kernel, which sees all that earlier work in the stream wrote.
  virtual void launch(const Kernel& kernel, Grid grid, std::span<const std::byte> arguments,
                      StreamId stream) = 0;
  /// Queues a copy; the host memory may be reused on return.
  virtual void upload(std::byte* destination, const std::byte* host, std::size_t bytes,
                      StreamId stream) = 0;
  /// Copies after the work queued so far, and waits.
  virtual void download(std::byte* host, const std::byte* source, std::size_t bytes,
                        StreamId stream) = 0;
  virtual void wait(StreamId stream) = 0;
  virtual void wait_for_all() = 0;

  virtual std::unique_ptr<Signal> make_signal() = 0;
};

/// What looking for the devices of one type found.
struct Census {
  int count = 0;
  /// Why the count is zero, and what to install.
  std::string problem;
};

}  // namespace rushlight::gpu
