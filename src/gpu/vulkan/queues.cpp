#include "gpu/vulkan/queues.h"

#include <algorithm>

namespace rushlight::gpu::vulkan {

Queues::Queues(const Context& context, const ForkGuard& fork_guard)
    : context_(context), fork_guard_(fork_guard) {
  make(0);
}

Queue& Queues::make(std::uint32_t number) {
  fork_guard_.check();
  const std::lock_guard lock(making_);
  if (owners_[number] != nullptr) return *owners_[number];
  if (number != 0) check_usable();
  const Adapter& adapter = context_.adapter();
  const bool computes = number < kComputeQueues || adapter.transfer.queues == 0;
  owners_[number] =
      std::make_unique<Queue>(context_, fork_guard_, computes ? adapter.compute : adapter.transfer,
                              computes ? number : number - kComputeQueues);
  made_[number].store(owners_[number].get(), std::memory_order_release);
  return *owners_[number];
}

std::int64_t Queues::live_handles() const {
  return Queue::kHandles *
         std::ranges::count_if(made_, [](Queue* queue) { return queue != nullptr; });
}

void Queues::wait_for_all() {
  // All are under way before any is waited for.
  std::array<Queue::Ticket, kCount> tickets = {};
  for (std::uint32_t i = 0; i < kCount; ++i) {
    if (Queue* queue = made_[i]) tickets[i] = queue->flush();
  }
  for (std::uint32_t i = 0; i < kCount; ++i) {
    if (Queue* queue = made_[i]) queue->wait_for(tickets[i]);
  }
}

bool Queues::drain() noexcept {
  return std::ranges::all_of(made_,
                             [](Queue* queue) { return queue == nullptr || queue->drain(); });
}

void Queues::close() noexcept {
  const std::lock_guard lock(making_);
  for (Queue* queue : made_) {
    if (queue != nullptr) queue->close();
  }
}

}  // namespace rushlight::gpu::vulkan
