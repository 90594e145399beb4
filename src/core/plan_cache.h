#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>

#include "core/fork.h"
#include "core/function_ref.h"

namespace rushlight {

/// What a device has worked out for the shapes that it saw last, such as the tables of an FFT.
/// There is no end to shapes, so the least recently used entries are dropped.
class PlanCache {
 public:
  static constexpr std::size_t kMaxEntries = 512;
  static constexpr std::size_t kMaxBytes = std::size_t{256} << 20;

  class Entry {
   public:
    virtual ~Entry() = default;
    /// What counts towards `kMaxBytes`.
    virtual std::size_t bytes() const = 0;
  };

  /// The numbers that tell entries of one type apart.
  using Key = std::array<std::int64_t, 8>;

  /// The entry lives while it is held, even if it is dropped. `make` gives a `std::shared_ptr<T>`.
  /// It runs under no lock, so it may use the cache, and two threads may run it for one key.
  template <class T, class Make>
  std::shared_ptr<T> get(const Key& key, const Make& make) {
    static char type;
    return std::static_pointer_cast<T>(find_or_make(&type, key, make));
  }

  void clear();

 private:
  struct Slot {
    const void* type;
    Key key;
    std::shared_ptr<Entry> entry;
  };

  std::shared_ptr<Entry> find_or_make(const void* type, const Key& key,
                                      FunctionRef<std::shared_ptr<Entry>()> make);
  /// Null if it is not there. The caller holds the lock.
  std::shared_ptr<Entry> use(const void* type, const Key& key);

  std::mutex mutex_;
  HeldAcrossForks held_{mutex_};
  /// The most recently used comes first.
  std::list<Slot> slots_;
  std::size_t bytes_ = 0;
};

}  // namespace rushlight
