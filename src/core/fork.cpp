#include "core/fork.h"

#include <pthread.h>

#include <chrono>
#include <memory>
#include <thread>
#include <vector>

#include "core/fork_delay.h"

namespace rushlight {
namespace {

using namespace std::chrono_literals;

constexpr auto kPause = 100us;

/// The threads that have a `ForkDelay`, plus `kClosed` from when there are none until after a fork.
constinit std::atomic<int> delays = 0;
constexpr int kClosed = -(1 << 30);
/// The threads that wait for that.
constinit std::atomic<int> closers = 0;
constinit thread_local int own_delays = 0;

constinit std::atomic<int> generation = 0;

constinit std::mutex list_mutex;
/// Never destroyed, since a fork may follow static destructors.
constinit std::vector<std::mutex*>* held_mutexes = nullptr;

void wait_for_delays() {
  ++closers;
  for (int none = 0; !delays.compare_exchange_strong(none, kClosed); none = 0)
    std::this_thread::sleep_for(kPause);
  --closers;
}

void before_fork() {
  if (own_delays == 0) wait_for_delays();
  list_mutex.lock();
  if (held_mutexes == nullptr) return;
  for (std::mutex* mutex : *held_mutexes) mutex->lock();
}

void unlock_all() {
  if (held_mutexes != nullptr) {
    for (std::mutex* mutex : *held_mutexes) mutex->unlock();
  }
  list_mutex.unlock();
}

void after_fork_in_parent() {
  unlock_all();
  if (own_delays == 0) delays -= kClosed;
}

void after_fork_in_child() {
  unlock_all();
  delays = own_delays == 0 ? 0 : 1;
  closers = 0;
  ++generation;
}

/// Handlers that are added during a fork miss it, so first use would be too late. Later handlers
/// run first, so ours come before those of the BLAS.
[[gnu::constructor]] void watch_forks() {
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/// It follows the program's own destructors, and comes before that of the BLAS, which frees buffers
/// that other threads may be working in.
[[gnu::destructor]] void hold_back_other_threads() {
  if (own_delays++ == 0) wait_for_delays();
}

}  // namespace

HeldAcrossForks::HeldAcrossForks(std::mutex& mutex) : mutex_(mutex) {
  const std::lock_guard lock(list_mutex);
  if (held_mutexes == nullptr) held_mutexes = new std::vector<std::mutex*>;
  held_mutexes->push_back(&mutex_);
}

HeldAcrossForks::~HeldAcrossForks() {
  const std::lock_guard lock(list_mutex);
  std::erase(*held_mutexes, &mutex_);
}

ForkDelay::ForkDelay() {
  if (own_delays++ > 0) return;
  // Threads that take turns could put off a fork for ever, so a new delay gives way. It does so
  // only for a while, since another delay may be waiting for this thread.
  for (auto waited = 0us; closers > 0 && waited < 1s; waited += kPause)
    std::this_thread::sleep_for(kPause);
  while (delays.fetch_add(1) < 0) {
    --delays;
    std::this_thread::sleep_for(kPause);
  }
}

ForkDelay::~ForkDelay() {
  if (--own_delays == 0) --delays;
}

ForkDelay::Part::Part() { ++own_delays; }

ForkDelay::Part::~Part() { --own_delays; }

int fork_generation() { return generation.load(std::memory_order_relaxed); }

void FreedByForks::lock() {
  const int present = fork_generation();
  if (generation_.load(std::memory_order_acquire) != present) [[unlikely]] {
    const std::lock_guard renewing(list_mutex);
    if (generation_ != present) std::construct_at(&mutex_);
    generation_ = present;
  }
  mutex_.lock();
}

}  // namespace rushlight
