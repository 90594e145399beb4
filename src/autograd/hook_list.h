#pragma once

#include <atomic>
#include <memory>
#include <utility>
#include <vector>

#include "autograd/guarded.h"
#include "rushlight/graph_hooks.h"

namespace rushlight::autograd {

/// Any thread may add or remove a hook while others run them. A hook that is running goes on.
template <class Function>
class HookList {
 public:
  class Entry {
   public:
    Entry(Function function, unsigned given_number)
        : number(given_number), function_(std::make_shared<const Function>(std::move(function))) {}

    /// Null once it is removed.
    std::shared_ptr<const Function> function() const { return function_.get(); }
    bool is_removed() const { return is_removed_; }
    /// Returns false if it was removed already.
    bool remove() {
      function_.set(nullptr);
      return !is_removed_.exchange(true);
    }

    const unsigned number;

   private:
    SharedSlot<const Function> function_;
    std::atomic<bool> is_removed_ = false;
  };

  using Entries = std::vector<std::shared_ptr<Entry>>;

  detail::RemoveHook add(Function function, unsigned number = 0) {
    const auto entry = std::make_shared<Entry>(std::move(function), number);
    detail::RemoveHook remove = [weak = std::weak_ptr(entry)] {
      if (const std::shared_ptr<Entry> alive = weak.lock()) alive->remove();
    };
    entries_.edit([&](Entries& all) {
      std::erase_if(all, [](const std::shared_ptr<Entry>& each) { return each->is_removed(); });
      all.push_back(entry);
    });
    return remove;
  }

  /// From now on both lists have those of `other`.
  void share(const HookList& other) { entries_.set(other.entries()); }

  /// A copy, which may include removed ones.
  Entries entries() const { return entries_.get(); }

  bool empty() const {
    for (const std::shared_ptr<Entry>& entry : entries()) {
      if (!entry->is_removed()) return false;
    }
    return true;
  }

  /// Leaves out a hook that an earlier one removes.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const std::shared_ptr<Entry>& entry : entries()) {
      if (const std::shared_ptr<const Function> function = entry->function()) visit(*function);
    }
  }

 private:
  Guarded<Entries> entries_;
};

}  // namespace rushlight::autograd
