#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "core/function_ref.h"
#include "gpu/runtime.h"

namespace rushlight::gpu {

struct LoadedKernel {
  std::unique_ptr<Kernel> kernel;
  /// See `GeneratedKernel::argument_offsets`.
  std::vector<std::int32_t> argument_offsets;
};

/// The kernels of one device. It only grows, so finding a kernel takes no lock.
class KernelCache {
 public:
  KernelCache() = default;
  KernelCache(const KernelCache&) = delete;
  KernelCache& operator=(const KernelCache&) = delete;
  ~KernelCache();

  /// Calls `load` unless that has succeeded for this kind and key. Meanwhile, only threads that
  /// want the same kernel wait.
  const LoadedKernel& get(const void* kind, std::string_view key, FunctionRef<LoadedKernel()> load);

 private:
  struct Entry;

  Entry& find_or_add(const void* kind, std::string_view key);

  std::array<std::atomic<Entry*>, 1024> buckets_ = {};
};

}  // namespace rushlight::gpu
