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
/// An item's own launch must not wait for the backlog.
constinit thread_local bool is_running_item = false;
/// Whether there are items or an error.
std::atomic<bool> is_occupied = false;

struct Backlog {
  /// The caller holds the lock.
  void run(bool only_ready) noexcept {
    const Uninterrupted under_lock;
    is_running_item = true;
    for (; !items.empty() && (!only_ready || items.front().is_ready()); items.pop_front()) {
      try {
        items.front().run();
      } catch (...) {
        if (error == nullptr) error = std::current_exception();
      }
    }
    is_running_item = false;
    is_occupied.store(!items.empty() || error != nullptr, std::memory_order_release);
  }

  std::mutex mutex;
  std::deque<BacklogItem> items;
  std::exception_ptr error;
};

/// A forked child has no GPU, and not the threads that the items wait for.
Backlog& backlog() { return renewed_by_forks<Backlog>(); }

}  // namespace

BacklogScope::BacklogScope() { ++scopes; }

BacklogScope::~BacklogScope() {
  --scopes;
  if (!has_backlog()) return;
  const std::lock_guard lock(backlog().mutex);
  backlog().run(false);
  backlog().error = nullptr;
  is_occupied.store(false, std::memory_order_release);
}

BacklogPause::BacklogPause() : scopes_(std::exchange(scopes, 0)) {}

BacklogPause::~BacklogPause() { scopes += scopes_; }

bool has_backlog() { return is_occupied.load(std::memory_order_acquire) && !is_running_item; }

bool may_add_to_backlog() { return scopes > 0 && !is_running_item; }

void add_to_backlog(BacklogItem item) {
  const std::lock_guard lock(backlog().mutex);
  backlog().items.push_back(std::move(item));
  is_occupied.store(true, std::memory_order_release);
  backlog().run(true);
}

void clear_backlog() {
  if (!has_backlog()) return;
  const std::lock_guard lock(backlog().mutex);
  backlog().run(false);
  if (backlog().error != nullptr) std::rethrow_exception(backlog().error);
}

void run_backlog() noexcept {
  if (!has_backlog()) return;
  const std::lock_guard lock(backlog().mutex);
  backlog().run(false);
}

}  // namespace rushlight
