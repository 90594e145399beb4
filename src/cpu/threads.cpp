#include "cpu/threads.h"

#include <pthread.h>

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
#include "cpu/machine.h"

// Null with any other BLAS.
extern "C" [[gnu::weak, gnu::visibility("default")]] void openblas_set_num_threads(int count);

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

/// A range that threads take pieces from until none is left.
class Job {
 public:
  Job(std::int64_t count, std::int64_t piece, Body body)
      : count_(count), piece_(piece), body_(body) {}

  void work() noexcept {
    try {
      for (std::int64_t begin = take(); begin < count_; begin = take()) {
        body_(begin, begin + std::min(piece_, count_ - begin));
      }
    } catch (...) {
      next_ = count_;
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  void rethrow_error() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  std::int64_t take() { return next_.fetch_add(piece_, std::memory_order_relaxed); }

  std::int64_t count_;
  std::int64_t piece_;
  Body body_;
  std::atomic<std::int64_t> next_ = 0;
  std::atomic<bool> failed_ = false;
  std::exception_ptr error_;
};

/// Its threads last as long as the process, so it is never destroyed.
class Pool {
 public:
  /// Returns false, having done nothing, if another job is running.
  bool try_run(Job& job, std::size_t helpers) noexcept {
    if (taken_.exchange(true, std::memory_order_acquire)) return false;
    grow(helpers);
    job_ = &job;
    for (std::size_t i = 0; i < std::min(helpers, workers_.size()); ++i) {
      workers_[i].called = true;
      workers_[i].waiter.notify();
    }
    job.work();
    // A worker that wakes after this finds no job, so a slow wake-up delays nobody.
    job_ = nullptr;
    caller_.wait_until([this] { return working_ == 0; });
    taken_.store(false, std::memory_order_release);
    return true;
  }

 private:
  struct alignas(64) Worker {
    std::atomic<bool> called = false;
    Waiter waiter;
  };

  void grow(std::size_t count) noexcept {
    std::size_t started = workers_.size();
    try {
      for (; started < count; ++started) {
        std::thread([this, worker = &workers_.emplace_back()] { serve(*worker); }).detach();
      }
    } catch (const std::exception&) {
      // The system has no more threads to give, and those that there are can do the work.
      if (workers_.size() > started) workers_.pop_back();
    }
  }

  [[noreturn]] void serve(Worker& worker) {
    for (;;) {
      worker.waiter.wait_until([&worker] { return worker.called.load(); });
      worker.called = false;
      ++working_;
      if (Job* job = job_) job->work();
      if (--working_ == 0) caller_.notify();
    }
  }

  std::atomic<bool> taken_ = false;
  std::atomic<Job*> job_ = nullptr;
  std::atomic<int> working_ = 0;
  Waiter caller_;
  std::deque<Worker> workers_;
};

Pool& pool() {
  static Pool* current = [] {
    // A child has none of its parent's threads, and their locks may be held for ever.
    pthread_atfork(nullptr, nullptr, [] { current = new Pool; });
    return new Pool;
  }();
  return *current;
}

int default_thread_count() {
  const char* text = std::getenv("OMP_NUM_THREADS");
  const long wanted = text != nullptr ? std::strtol(text, nullptr, 10) : 0;
  const int cores = usable_cores();
  return wanted > 0 && wanted < cores ? static_cast<int>(wanted) : cores;
}

std::atomic<int>& thread_setting() {
  static std::atomic<int> count = default_thread_count();
  return count;
}

}  // namespace

int thread_count() { return thread_setting().load(std::memory_order_relaxed); }

void set_thread_count(int count) {
  if (count < 1) fail<Error>("got {} threads; expected at least 1", count);
  thread_setting().store(count, std::memory_order_relaxed);
  if (openblas_set_num_threads != nullptr) openblas_set_num_threads(count);
}

void parallel_for(std::int64_t count, std::int64_t grain, Body body) {
  if (count <= 0) return;
  grain = std::max<std::int64_t>(grain, 1);
  const std::int64_t threads =
      count / 2 < grain ? 1 : std::min<std::int64_t>(thread_count(), count / grain);
  if (threads > 1) {
    const std::int64_t grains = (count - 1) / grain + 1;
    Job job(count, grain * ((grains - 1) / (threads * kPiecesPerThread) + 1), body);
    if (pool().try_run(job, threads - 1)) {
      job.rethrow_error();
      return;
    }
  }
  body(0, count);
}

}  // namespace rushlight::cpu
