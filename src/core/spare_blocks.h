#pragma once

#include <cstddef>
#include <new>

#include "core/sanitizers.h"

namespace rushlight {

/// Keeps the last few blocks of one size that each thread frees, for its next requests. A trip
/// through `malloc` and `free` is a noticeable part of an operator on a small tensor.
///
/// The blocks are those of `operator new`, so any thread may give them back, either here or there.
template <std::size_t kBytes>
class SpareBlocks {
 public:
  static void* take() {
    Shelf& shelf = shelf_;
    return shelf.count > 0 ? shelf.blocks[--shelf.count] : ::operator new(kBytes);
  }

  static void give(void* block) noexcept {
    Shelf& shelf = shelf_;
    if (shelf.count < shelf.room) {
      shelf.blocks[shelf.count++] = block;
    } else {
      ::operator delete(block);
      if (!shelf.was_opened) open();
    }
  }

 private:
  static constexpr int kRoom = 8;

  /// It has no destructor, so tensors may outlive the thread's other objects.
  struct Shelf {
    void* blocks[kRoom];
    int count;
    int room;
    bool was_opened;
  };

  struct Closer {
    ~Closer() {
      shelf_.room = 0;
      while (shelf_.count > 0) ::operator delete(take());
    }
  };

  [[gnu::noinline]] static void open() noexcept {
    [[maybe_unused]] thread_local const Closer closer;
    shelf_.was_opened = true;
    shelf_.room = sanitizer::kChecksAddresses ? 0 : kRoom;
  }

  static inline constinit thread_local Shelf shelf_ = {};
};

}  // namespace rushlight
