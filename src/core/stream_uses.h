#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "core/modes.h"

namespace rushlight {

class Marker;
class StreamControl;
struct MemoryBlock;

/// The queued work that needs a block of memory, beyond that of the stream that owns it.
class StreamUses {
 public:
  /// Those of a block that is in use. When it is freed, its allocator holds it back until they end.
  static StreamUses& of(const MemoryBlock& block);

  /// The stream's use lasts until `end`, or if that is null until `mark_ends`.
  void add(StreamControl& control, StreamId stream, std::shared_ptr<Marker> end);

  // A device that has failed runs nothing more, so these take its uses as over.
  void mark_ends() noexcept;
  bool are_over() noexcept { return settle(false); }
  /// Returns `are_over`, which is false only inside `Backend::record`.
  bool wait() noexcept { return settle(true); }

 private:
  struct Use {
    void mark_end();

    StreamControl* control;
    StreamId stream;
    std::shared_ptr<Marker> end;
  };

  bool settle(bool wait) noexcept;

  std::mutex mutex_;
  std::vector<Use> uses_;
};

/// The stream that the block was allocated for.
StreamId stream_of(const MemoryBlock& block);

}  // namespace rushlight
