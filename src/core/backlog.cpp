#include "core/backlog.h"

#include <atomic>
#include <deque>
#include <exception>
#include <mutex>
#include <utility>

#include "core/fork_delay.h"
#include "core/interrupt.h"

namespace rushlight {
namespace {

constinit thread_local int scopes = 0;
/// That of the outermost scope. It is guarded by the backlog's lock.
constinit thread_local std::exception_ptr* own_error = nullptr;
/// An item's own launch must not wait for the backlog.
constinit thread_local bool is_running_item = false;
/// Whether there are items or an error.
std::atomic<bool> is_occupied = false;

struct Entry {
  BacklogItem item;
  std::exception_ptr* error;
};

struct Backlog {
  /// The caller holds the lock.
  void run(bool only_ready) noexcept {
    const Uninterrupted under_lock;
    is_running_item = true;
    for (; !entries.empty(); entries.pop_front()) {
      const auto& [item, error] = entries.front();
      if (*error != nullptr) continue;
      if (only_ready && !item.is_ready()) break;
      try {
        item.run();
      } catch (...) {
        *error = std::current_exception();
        ++errors;
      }
    }
    is_running_item = false;
    publish();
  }

  void publish() { is_occupied.store(!entries.empty() || errors > 0, std::memory_order_release); }

  std::mutex mutex;
  std::deque<Entry> entries;
  /// How many scopes hold one.
  int errors = 0;
};

/// A forked child has no GPU, and not the threads that the items wait for.
Backlog& backlog() { return renewed_by_forks<Backlog>(); }

}  // namespace

BacklogScope::BacklogScope() {
  ++scopes;
  if (own_error == nullptr) own_error = &error_;
}

BacklogScope::~BacklogScope() {
  --scopes;
  if (own_error == &error_) own_error = nullptr;
  if (!has_backlog()) return;
  const std::lock_guard lock(backlog().mutex);
  backlog().run(false);
  if (error_ != nullptr) --backlog().errors;
  backlog().publish();
}

BacklogPause::BacklogPause() : scopes_(std::exchange(scopes, 0)) {}

BacklogPause::~BacklogPause() { scopes += scopes_; }

bool has_backlog() { return is_occupied.load(std::memory_order_acquire) && !is_running_item; }

bool may_add_to_backlog() { return scopes > 0 && !is_running_item; }

void add_to_backlog(BacklogItem item) {
  const std::lock_guard lock(backlog().mutex);
  backlog().entries.push_back({std::move(item), own_error});
  is_occupied.store(true, std::memory_order_release);
  backlog().run(true);
}

void clear_backlog() {
  if (!has_backlog()) return;
  const std::lock_guard lock(backlog().mutex);
  backlog().run(false);
  if (own_error != nullptr && *own_error != nullptr) std::rethrow_exception(*own_error);
}

void run_backlog() noexcept {
  if (!has_backlog()) return;
  const std::lock_guard lock(backlog().mutex);
  backlog().run(false);
}

}  // namespace rushlight
