#include "core/fork.h"

#include <pthread.h>

#include <vector>

namespace rushlight {
namespace {

constinit std::mutex list_mutex;

std::vector<std::mutex*>& held_mutexes() {
  static auto& list = *new std::vector<std::mutex*>;  // A fork may follow static destructors.
  return list;
}

void lock_all() {
  list_mutex.lock();
  for (std::mutex* mutex : held_mutexes()) mutex->lock();
}

void unlock_all() {
  for (std::mutex* mutex : held_mutexes()) mutex->unlock();
  list_mutex.unlock();
}

}  // namespace

HeldAcrossForks::HeldAcrossForks(std::mutex& mutex) : mutex_(mutex) {
  [[maybe_unused]] static const int registered = pthread_atfork(lock_all, unlock_all, unlock_all);
  const std::lock_guard lock(list_mutex);
  held_mutexes().push_back(&mutex_);
}

HeldAcrossForks::~HeldAcrossForks() {
  const std::lock_guard lock(list_mutex);
  std::erase(held_mutexes(), &mutex_);
}

}  // namespace rushlight
