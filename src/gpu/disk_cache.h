#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/function_ref.h"

namespace rushlight::gpu {

/// All that a compiler's output depends on.
struct CacheKey {
  /// With its version.
  std::string_view compiler;
  std::string_view options;
  std::string_view device;
  std::string_view source;
};

/// Compiled kernels in a folder, a file each, shared by any number of threads and processes.
/// Whatever goes wrong with the disk, the only cost is a compilation.
///
/// The files are code that will be run, so the folder is used only if nobody else can write to it.
class DiskCache {
 public:
  /// Those least recently used make way when the files exceed `capacity` bytes. An empty `folder`
  /// turns the cache off.
  DiskCache(std::string folder, std::int64_t capacity);

  /// The cache that the environment names; see docs/devices.md.
  static DiskCache& of_user();

  /// What is stored under the key, or else the result of `compile()`, which is then stored.
  std::string find_or_compile(const CacheKey& key, FunctionRef<std::string()> compile);

 private:
  /// Whether the folder is due to be measured, now that `bytes` more were written.
  bool due_for_trimming(std::int64_t bytes);

  std::string folder_;
  std::int64_t capacity_;
  /// What this process may still write before it measures the folder again.
  std::atomic<std::int64_t> allowance_ = 0;
};

}  // namespace rushlight::gpu
