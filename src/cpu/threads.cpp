#include "cpu/threads.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>

#include "core/fail.h"
#include "core/fork_delay.h"
#include "core/machine.h"
#include "core/modes.h"
#include "core/out_of_memory.h"
#include "cpu/openblas_memory.h"

namespace rushlight::cpu {
namespace {

using Body = FunctionRef<void(std::int64_t, std::int64_t)>;

// Long enough to bridge the gap between two operators, which saves a wake-up of about as long.
constexpr std::chrono::microseconds kSpinTime{50};
// More pieces than threads let the others make up for one that starts late or is preempted.
constexpr std::int64_t kPiecesPerThread = 8;

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// In a library that was opened at run time, as Python's are, a thread's own variables are
/// allocated at their first use, and the process ends if that fails. So are those of exceptions.
void claim_thread_variables() {
  [[maybe_unused]] const volatile bool ours = thread_modes.grad_enabled;
  [[maybe_unused]] const volatile int of_exceptions = std::uncaught_exceptions();
}

/// Lets one thread wait for a condition on atomics: by spinning at first, then asleep.
class Waiter {
 public:
  template <class Condition>
  void wait_until(Condition condition) {
    if (condition()) return;
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    while (std::chrono::steady_clock::now() < deadline) {
      if (condition()) return;
      relax();
    }
    std::unique_lock lock(mutex_);
    asleep_ = true;
    wakeup_.wait(lock, condition);
    asleep_ = false;
  }

  /// Call it after making the condition true.
  void notify() {
    if (!asleep_) return;
    const std::lock_guard lock(mutex_);
    wakeup_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable wakeup_;
  std::atomic<bool> asleep_ = false;
};

/// What one thread of a pool has, in cache lines of its own.
struct alignas(128) Seat {
  enum class State : std::uint8_t { Idle, Called, Working };

  /// What is left of its share of the job.
  std::atomic<std::int64_t> next = 0;
  std::int64_t end = 0;
  std::atomic<State> state = State::Idle;
  /// A worker that wakes too late for a job must still stay up for the next, so it waits for this.
  std::atomic<std::uint64_t> last_call = 0;
  Waiter waiter;
};

/// A range of which each thread has a share, the same in every like job, so that it finds in its
/// cache what it wrote last. One that has finished takes pieces from the others.
class Job {
 public:
  Job(std::deque<Seat>& seats, std::int64_t threads, std::int64_t count, std::int64_t grain,
      Body body)
      : seats_(seats), threads_(threads), body_(body) {
    const std::int64_t grains = (count - 1) / grain + 1;
    piece_ = grain * ((grains - 1) / (threads * kPiecesPerThread) + 1);
    std::int64_t begin = 0;
    for (std::int64_t i = 0; i < threads; ++i) {
      const std::int64_t share = grain * (grains / threads + (i < grains % threads ? 1 : 0));
      seats[i].next.store(begin, std::memory_order_relaxed);
      seats[i].end = begin = std::min(begin + share, count);
    }
  }

  void work(std::int64_t own) noexcept {
    try {
      for (std::int64_t i = own; i < threads_; ++i) work_off(seats_[i]);
      for (std::int64_t i = 0; i < own; ++i) work_off(seats_[i]);
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  const std::exception_ptr& error() const { return error_; }

 private:
  void work_off(Seat& seat) {
    constexpr auto kRelaxed = std::memory_order_relaxed;
    while (seat.next.load(kRelaxed) < seat.end && !failed_.load(kRelaxed)) {
      const std::int64_t begin = seat.next.fetch_add(piece_, kRelaxed);
      if (begin < seat.end) body_(begin, std::min(begin + piece_, seat.end));
    }
  }

  std::deque<Seat>& seats_;
  std::int64_t threads_;
  std::int64_t piece_;
  Body body_;
  std::atomic<bool> failed_ = false;
  std::exception_ptr error_;
};

/// Its threads last as long as the process, so it is never destroyed. The first seat is the
/// caller's.
class Pool {
 public:
  /// Returns false, having done nothing, if another job is running.
  bool try_run(std::int64_t threads, std::int64_t count, std::int64_t grain, Body body) {
    if (taken_.exchange(true, std::memory_order_acquire)) return false;
    threads = grow(threads);
    Job job(seats_, threads, count, grain, body);
    job_ = &job;
    call_workers(threads);
    job.work(0);
    dismiss_workers(threads);
    taken_.store(false, std::memory_order_release);
    if (job.error()) std::rethrow_exception(job.error());
    return true;
  }

 private:
  using State = Seat::State;

  /// Returns how many of the threads there are now.
  std::int64_t grow(std::int64_t threads) noexcept {
    std::int64_t started = std::ssize(seats_);
    try {
      for (; started < threads && can_map(kThreadBytes); ++started) {
        std::thread(&Pool::serve, this, &seats_.emplace_back(), started).detach();
        caller_.wait_until([&] { return ready_workers_ == started; });
      }
    } catch (const std::exception&) {
      // The system has no more threads to give, and those that there are can do the work.
      if (std::ssize(seats_) > started) seats_.pop_back();
    }
    return std::min(started, threads);
  }

  void call_workers(std::int64_t threads) noexcept {
    ++calls_;
    // One fence for all, since each would wait for a line from another core.
    for (std::int64_t i = 1; i < threads; ++i) {
      seats_[i].state.store(State::Called, std::memory_order_release);
      seats_[i].last_call.store(calls_, std::memory_order_release);
    }
    std::atomic_thread_fence(std::memory_order_seq_cst);
    for (std::int64_t i = 1; i < threads; ++i) seats_[i].waiter.notify();
  }

  /// A worker that has not yet begun is called off, so a slow wake-up delays nobody.
  void dismiss_workers(std::int64_t threads) noexcept {
    for (std::int64_t i = 1; i < threads; ++i) {
      std::atomic<State>& state = seats_[i].state;
      State seen = state;
      if (seen == State::Called) state.compare_exchange_strong(seen, State::Idle);
      caller_.wait_until([&state] { return state == State::Idle; });
    }
  }

  [[noreturn]] void serve(Seat* seat, std::int64_t index) {
    claim_thread_variables();
    ++ready_workers_;
    caller_.notify();
    for (std::uint64_t heard = 0;;) {
      seat->waiter.wait_until([&] { return seat->last_call != heard; });
      heard = seat->last_call;
      State called = State::Called;
      if (!seat->state.compare_exchange_strong(called, State::Working)) continue;
      job_->work(index);
      seat->state = State::Idle;
      caller_.notify();
    }
  }

  std::atomic<bool> taken_ = false;
  std::atomic<std::int64_t> ready_workers_ = 0;
  Job* job_ = nullptr;
  std::uint64_t calls_ = 0;
  Waiter caller_;
  std::deque<Seat> seats_{1};
};

Pool& pool() { return renewed_by_forks<Pool>(); }

int default_thread_count() {
  const char* text = std::getenv("OMP_NUM_THREADS");
  const long wanted = text != nullptr ? std::strtol(text, nullptr, 10) : 0;
  const int cores = usable_cores();
  return wanted > 0 && wanted < cores ? static_cast<int>(wanted) : cores;
}

std::atomic<int>& thread_setting() {
  return made_once([] { return std::atomic<int>(default_thread_count()); });
}

}  // namespace

int thread_count() { return thread_setting().load(std::memory_order_relaxed); }

void set_thread_count(int count) {
  if (count < 1) fail<Error>("got {} threads; expected at least 1", count);
  thread_setting().store(count, std::memory_order_relaxed);
  const ForkDelay delay;
  set_blas_threads(count);
}

void parallel_for(std::int64_t count, std::int64_t grain, Body body) {
  if (count <= 0) return;
  grain = std::max<std::int64_t>(grain, 1);
  const std::int64_t threads =
      count / 2 < grain ? 1 : std::min<std::int64_t>(thread_count(), count / grain);
  if (threads == 1 || !pool().try_run(threads, count, grain, body)) body(0, count);
}

}  // namespace rushlight::cpu
