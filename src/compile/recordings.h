#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "compile/tasks.h"
#include "core/recorded_work.h"

namespace rushlight::tracing {

/// The memory that recorded operators took for themselves. They run one after another, so all
/// share it.
class Workspaces {
 public:
  /// Throws `NotRecordable` for more than is worth keeping.
  std::byte* take(Device device, std::int64_t bytes);
  /// To be called before each operator.
  void reuse();

 private:
  struct Block {
    StorageRef storage;
    bool is_taken;
  };

  std::vector<Block> blocks_;
};

/// What a GPU has recorded of one stretch of steps, for each set of addresses that it has met.
class Recordings {
 public:
  enum class Advice : std::uint8_t { None, Record, Rearrange };

  Recordings(Device device, std::vector<BufferId> buffers);

  /// Makes these addresses the current ones.
  Advice consider(Bases bases);
  /// Null if there is none for the current addresses.
  const RecordedWork* current() const { return is_known_ ? variants_.back().work.get() : nullptr; }
  void record(Workspaces& workspaces, FunctionRef<void()> work);
  /// Those that are to blame for the many sets.
  std::vector<BufferId> restless_buffers() const;

 private:
  struct Variant {
    std::vector<std::byte*> addresses;
    std::vector<std::shared_ptr<void>> owners = {};
    std::unique_ptr<RecordedWork> work = nullptr;
  };

  Device device_;
  std::vector<BufferId> buffers_;
  /// By their last use.
  std::vector<Variant> variants_;
  /// Whether the last of them has the current addresses.
  bool is_known_ = false;
  int credit_ = 0;
};

}  // namespace rushlight::tracing
