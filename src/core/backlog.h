#pragma once

// Launches that wait for their kernels to be compiled, so that the thread can go on and find the
// next kernels meanwhile. There is one backlog in the process, and all else that reaches a GPU from
// any thread clears it first. So work keeps its order, and freed memory may be reused as ever.

#include <exception>
#include <functional>

namespace rushlight {

/// Lets its thread add to the backlog.
class BacklogScope {
 public:
  BacklogScope();
  BacklogScope(const BacklogScope&) = delete;
  BacklogScope& operator=(const BacklogScope&) = delete;
  /// Clears the backlog. A thread's outermost scope also forgets its error, so call `clear_backlog`
  /// first to get that.
  ~BacklogScope();

 private:
  std::exception_ptr error_;
};

/// Stops its thread from adding to the backlog, so that its launches keep their order with work
/// that it gives a GPU by other ways.
class BacklogPause {
 public:
  BacklogPause();
  BacklogPause(const BacklogPause&) = delete;
  BacklogPause& operator=(const BacklogPause&) = delete;
  ~BacklogPause();

 private:
  int scopes_;
};

struct BacklogItem {
  /// Whether `run` would not wait.
  std::function<bool()> is_ready;
  std::function<void()> run;
};

bool has_backlog();
bool may_add_to_backlog();
/// Also runs the oldest items, as far as they are ready.
void add_to_backlog(BacklogItem item);

/// Runs all items. Once one has thrown, the later ones of its thread are dropped, as they may need
/// its results, and in that thread this throws the same until its scopes have ended.
void clear_backlog();
/// Leaves any error for `clear_backlog`.
void run_backlog() noexcept;

}  // namespace rushlight
