#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "core/fork.h"

namespace rushlight::ops {

/// Keeps what is costly to make, for many threads. It starts afresh when it is full.
template <class Key, class Value>
class Memo {
 public:
  /// `make` returns a pointer. It runs under no lock, so threads that meet may each call it.
  template <class Make>
  std::shared_ptr<Value> get(const Key& key, const Make& make) {
    {
      const std::lock_guard lock(mutex_);
      if (const auto found = entries_.find(key); found != entries_.end()) return found->second;
    }
    const std::shared_ptr<Value> made = make();
    Entries dropped;  // They die after the lock is released.
    const std::lock_guard lock(mutex_);
    if (entries_.size() >= kCapacity) dropped.swap(entries_);
    return entries_.try_emplace(key, made).first->second;
  }

 private:
  using Entries = std::map<Key, std::shared_ptr<Value>>;
  static constexpr std::size_t kCapacity = 64;

  std::mutex mutex_;
  HeldAcrossForks held_across_forks_{mutex_};
  Entries entries_;
};

}  // namespace rushlight::ops
