#include "gpu/vulkan/queue.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <utility>

#include "core/fail.h"
#include "core/interrupt.h"

namespace rushlight::gpu::vulkan {
namespace {

using namespace std::chrono_literals;

constexpr int kCommandsPerBatch = 256;
constexpr int kBatchGrowth = 4;
/// How long a batch that nobody waits for may gather more commands.
constexpr auto kLinger = 50us;
/// Waking from a driver's sleep costs tens of microseconds, which matter only in a shorter wait.
constexpr auto kPolling = 5ms;
/// How often a sleeper looks for a failure that another thread has met.
constexpr std::chrono::nanoseconds kSleep = 100ms;
constexpr std::size_t kInboxAlignment = 64;

Owned<VkPipelineLayout> make_layout(const Context& context) {
  const VkPushConstantRange range{
      .stageFlags = VK_SHADER_STAGE_COMPUTE_BIT,
      .size = static_cast<std::uint32_t>(context.adapter().limits.max_argument_bytes)};
  return context.create("vkCreatePipelineLayout", context.vkCreatePipelineLayout,
                        context.vkDestroyPipelineLayout,
                        {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                         .pushConstantRangeCount = 1,
                         .pPushConstantRanges = &range});
}

Owned<VkSemaphore> make_timeline(const Context& context) {
  const VkSemaphoreTypeCreateInfo type{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                       .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  return context.create("vkCreateSemaphore", context.vkCreateSemaphore, context.vkDestroySemaphore,
                        {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, .pNext = &type});
}

}  // namespace

Queue::Queue(const Context& context, const ForkGuard& fork_guard, const QueueFamily& family,
             std::uint32_t number)
    : context_(context),
      fork_guard_(fork_guard),
      queue_(context.queue(family, number)),
      stages_(family.index == context.adapter().compute.index ? kKernel | kCopy : kCopy),
      layout_(make_layout(context)),
      timeline_(make_timeline(context)),
      inbox_(context, kBatches * kInboxBytes, Placement::Inbox) {
  for (CommandBuffer& batch : batches_)
    batch = make_command_buffer(context, family, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
  submitter_ = std::thread([this] { submit_stragglers(); });
}

Queue::~Queue() { close(); }

void Queue::dispatch(VkPipeline pipeline, Grid grid, std::span<const std::byte> arguments) {
  const Limits& limits = context_.adapter().limits;
  const bool spills = std::ssize(arguments) > limits.max_argument_bytes;
  Lock lock = lock_with_room(spills ? arguments.size() : 0, /*may_interrupt=*/true);
  VkCommandBuffer commands = begin_command(kKernel);
  if (std::exchange(recording_.pipeline, pipeline) != pipeline) {
    context_.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
  }
  const std::array block = {spills ? inbox_.address() + put_in_inbox(arguments) : nullptr};
  if (spills) arguments = std::as_bytes(std::span(block));
  record_dispatch(context_, commands, layout(), grid, arguments);

  const std::uint64_t groups = std::uint64_t{grid[0]} * grid[1] * grid[2];
  end_command(lock, std::cmp_greater_equal(groups, limits.compute_units) && device_may_starve());
}

void Queue::execute(VkCommandBuffer kernels) {
  Lock lock = lock_with_room(0, /*may_interrupt=*/true);
  context_.vkCmdExecuteCommands(begin_command(kKernel), 1, &kernels);
  recording_.pipeline = VK_NULL_HANDLE;
  end_command(lock, device_may_starve());
}

/// An idle device gets one wide kernel at once, then batches that grow fast enough for each to be
/// recorded while the one before it runs. The queue's thread could not wake in time for those.
bool Queue::device_may_starve() {
  if (done_.load(std::memory_order_relaxed) + 1 == open_) early_batch_ = 1;
  if (recording_.commands < early_batch_) return false;
  early_batch_ = std::min(early_batch_ * kBatchGrowth, kCommandsPerBatch);
  return true;
}

void Queue::write(Location destination, std::span<const std::byte> bytes) {
  Lock lock = lock_with_room(bytes.size());
  record_copy(destination, inbox_.at(put_in_inbox(bytes)), bytes.size());
  end_command(lock, false);
}

Queue::Ticket Queue::copy(Location destination, Location source, std::size_t bytes) {
  Lock lock = lock_with_room(0);
  record_copy(destination, source, bytes);
  return submit(lock);
}

Queue::Ticket Queue::stamp(VkQueryPool pool, std::uint32_t query) {
  Lock lock = lock_with_room(0);
  VkCommandBuffer commands = begin_command(last_stage_);
  context_.vkCmdResetQueryPool(commands, pool, query, 1);
  context_.vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, pool, query);
  const Ticket ticket = open_;
  end_command(lock, false);
  return ticket;
}

void Queue::follow(const Places& places) {
  for (const Place& place : places) {
    place.queue->check_usable();
    if (place.queue == this || place.queue->is_done(place.ticket)) continue;
    // Where the two share a queue of the driver, a wait ahead of its signal would never end.
    place.queue->flush(place.ticket);
    const Lock lock(record_mutex_);
    const auto known = std::ranges::find(awaited_, place.queue, &Place::queue);
    if (known == awaited_.end()) {
      awaited_.push_back(place);
    } else {
      known->ticket = std::max(known->ticket, place.ticket);
    }
  }
}

/// Locks an open batch whose earlier use is over and whose inbox has the room. It is a new one if
/// there is something to wait for, which only the start of a batch can do.
Queue::Lock Queue::lock_with_room(std::size_t inbox_bytes, bool may_interrupt) {
  if (inbox_bytes > kInboxBytes) {
    fail<DeviceError>("a kernel has {} bytes of arguments; the most is {}", inbox_bytes,
                      kInboxBytes);
  }
  fork_guard_.check();
  while (true) {
    Lock lock(record_mutex_);
    check_usable();
    if (recording_.commands == 0 && open_ > kBatches && !is_done(open_ - kBatches)) {
      const Ticket earlier_use = open_ - kBatches;
      lock.unlock();
      wait_for(earlier_use, may_interrupt);
      continue;
    }
    const bool can_wait = awaited_.empty() || recording_.commands == 0;
    if (can_wait && recording_.inbox_used + inbox_bytes <= kInboxBytes) return lock;
    submit(lock);
  }
}

VkCommandBuffer Queue::begin_command(VkPipelineStageFlags stage) {
  const CommandBuffer& batch = batches_[open_ % kBatches];
  if (recording_.commands == 0) {
    const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                        .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    check_fatal("vkResetCommandPool",
                context_.vkResetCommandPool(context_.device(), batch.pool.get(), 0));
    check_fatal("vkBeginCommandBuffer", context_.vkBeginCommandBuffer(batch.commands, &info));
    recording_.awaited = std::exchange(awaited_, {});
  }
  ++recording_.commands;
  // Barriers chain, across batches too, so each needs to name only the command before it.
  record_barrier(context_, batch.commands, std::exchange(last_stage_, stage), stage);
  return batch.commands;
}

/// Returns the offset in `inbox_`.
std::size_t Queue::put_in_inbox(std::span<const std::byte> bytes) {
  const std::size_t offset = open_ % kBatches * kInboxBytes + recording_.inbox_used;
  std::memcpy(inbox_.host() + offset, bytes.data(), bytes.size());
  recording_.inbox_used += (bytes.size() + kInboxAlignment - 1) / kInboxAlignment * kInboxAlignment;
  return offset;
}

void Queue::record_copy(Location destination, Location source, std::size_t bytes) {
  const VkBufferCopy region{
      .srcOffset = source.offset, .dstOffset = destination.offset, .size = bytes};
  context_.vkCmdCopyBuffer(begin_command(kCopy), source.buffer, destination.buffer, 1, &region);
}

void Queue::end_command(Lock& lock, bool urgent) {
  if (urgent || recording_.commands == kCommandsPerBatch) {
    submit(lock);
  } else if (recording_.commands == 1) {
    lock.unlock();
    batch_opened_.notify_one();
  }
}

/// Submits the open batch unless it is empty, unlocks, and returns the last ticket submitted.
Queue::Ticket Queue::submit(Lock& lock) {
  const std::lock_guard in_order(submit_mutex_);
  const Recording recorded = std::exchange(recording_, {});
  const bool empty = recorded.commands == 0;
  const Ticket ticket = empty ? open_ - 1 : open_++;
  lock.unlock();
  check_usable();
  if (empty) return ticket;

  VkCommandBuffer commands = batches_[ticket % kBatches].commands;
  record_barrier(context_, commands, stages_, kHost);
  check_fatal("vkEndCommandBuffer", context_.vkEndCommandBuffer(commands));
  VkSemaphore timeline = timeline_.get();
  constexpr std::size_t kMostWaits = kComputeQueues + kTransferQueues;
  std::array<VkSemaphore, kMostWaits> awaited{};
  std::array<Ticket, kMostWaits> awaited_tickets{};
  std::array<VkPipelineStageFlags, kMostWaits> held_back{};
  std::uint32_t waits = 0;
  for (const Place& place : recorded.awaited) {
    awaited[waits] = place.queue->timeline_.get();
    awaited_tickets[waits] = place.ticket;
    held_back[waits++] = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
  }
  const VkTimelineSemaphoreSubmitInfo values{
      .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
      .waitSemaphoreValueCount = waits,
      .pWaitSemaphoreValues = awaited_tickets.data(),
      .signalSemaphoreValueCount = 1,
      .pSignalSemaphoreValues = &ticket};
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .pNext = &values,
                          .waitSemaphoreCount = waits,
                          .pWaitSemaphores = awaited.data(),
                          .pWaitDstStageMask = held_back.data(),
                          .commandBufferCount = 1,
                          .pCommandBuffers = &commands,
                          .signalSemaphoreCount = 1,
                          .pSignalSemaphores = &timeline};
  const std::lock_guard alone(queue_.mutex);
  check_fatal("vkQueueSubmit", context_.vkQueueSubmit(queue_.handle, 1, &info, VK_NULL_HANDLE));
  return submitted_ = ticket;
}

Queue::Places Queue::end() {
  fork_guard_.check();
  Lock lock(record_mutex_);
  Places places = awaited_;
  places.push_back({this, submit(lock)});
  return places;
}

Queue::Ticket Queue::flush() {
  fork_guard_.check();
  Lock lock(record_mutex_);
  return submit(lock);
}

void Queue::flush(Ticket ticket) {
  fork_guard_.check();
  Lock lock(record_mutex_);
  if (ticket == open_) {
    submit(lock);
  } else {
    const std::lock_guard after_any_submission(submit_mutex_);
    // If that failed, nothing will signal the ticket.
    check_usable();
  }
}

void Queue::wait_for_all() { wait_for(flush()); }

void Queue::wait_for(Ticket ticket, bool may_interrupt) {
  check_usable();
  if (done_.load(std::memory_order_acquire) >= ticket) return;
  // Polling would take a core from a driver that runs on the CPU.
  if (context_.adapter().kind != Adapter::Kind::Cpu) {
    const auto deadline = std::chrono::steady_clock::now() + kPolling;
    while (!is_done(ticket) && std::chrono::steady_clock::now() < deadline) {
    }
  }
  block_for(ticket, may_interrupt);
}

bool Queue::is_done(Ticket ticket) {
  Ticket known = done_.load(std::memory_order_acquire);
  if (known >= ticket) return true;
  Ticket reached = 0;
  check_fatal("vkGetSemaphoreCounterValue",
              context_.vkGetSemaphoreCounterValue(context_.device(), timeline_.get(), &reached));
  // Some drivers release a lost device's waiters with the largest value.
  if (reached == UINT64_MAX) check_fatal("vkGetSemaphoreCounterValue", VK_ERROR_DEVICE_LOST);
  while (known < reached && !done_.compare_exchange_weak(known, reached)) {
  }
  return reached >= ticket;
}

VkResult Queue::sleep_until_done(Ticket ticket, std::uint64_t nanoseconds) const {
  VkSemaphore timeline = timeline_.get();
  const VkSemaphoreWaitInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                 .semaphoreCount = 1,
                                 .pSemaphores = &timeline,
                                 .pValues = &ticket};
  return context_.vkWaitSemaphores(context_.device(), &info, nanoseconds);
}

void Queue::block_for(Ticket ticket, bool may_interrupt) {
  while (!is_done(ticket)) {
    check_usable();
    if (may_interrupt) check_interrupt();
    check_fatal("vkWaitSemaphores", sleep_until_done(ticket, kSleep.count()));
  }
}

void Queue::submit_stragglers() noexcept {
  try {
    while (true) {
      Lock lock(record_mutex_);
      batch_opened_.wait(lock, [this] { return recording_.commands > 0 || closed_; });
      check_usable();
      const Ticket ticket = open_;
      lock.unlock();

      std::this_thread::sleep_for(kLinger);
      // While the device has a batch in reserve, this one loses nothing by growing.
      if (ticket > 2) block_for(ticket - 2);
      lock.lock();
      if (open_ == ticket) submit(lock);
    }
  } catch (const std::exception&) {
    set_failure({"its queue's thread has ended"});
  }
}

bool Queue::drain() noexcept {
  try {
    wait_for_all();
  } catch (const std::exception&) {
    if (fork_guard_.inherited() || closed_) return false;
    // Unless the device is lost, it still runs the batches before the one that failed.
    const std::lock_guard lock(submit_mutex_);
    sleep_until_done(submitted_, UINT64_MAX);
  }
  return true;
}

void Queue::close() noexcept {
  if (!submitter_.joinable()) return;
  set_failure({"the process is exiting"});
  {
    const std::lock_guard lock(record_mutex_);
    closed_ = true;
  }
  batch_opened_.notify_one();
  submitter_.join();
  const std::lock_guard lock(submit_mutex_);
  sleep_until_done(submitted_, UINT64_MAX);
}

void Queue::check_usable() const {
  fork_guard_.check();
  if (!failed_.load(std::memory_order_acquire)) return;
  const auto [what, result] = failure_;
  fail<DeviceError>("{} cannot be used: {}", context_.adapter().properties.name,
                    result == VK_SUCCESS ? what : text("{} failed: {}", what, describe(result)));
}

/// A batch that fails takes other callers' commands with it, so the queue fails for good.
void Queue::check_fatal(const char* call, VkResult result) {
  if (result >= VK_SUCCESS) return;
  set_failure({call, result});
  check_usable();
}

void Queue::set_failure(Failure failure) noexcept {
  std::call_once(first_failure_, [&] {
    failure_ = failure;
    failed_.store(true, std::memory_order_release);
  });
}

void wait_for(const Queue::Places& places) {
  for (const auto& [queue, ticket] : places) {
    queue->check_usable();
    if (queue->is_done(ticket)) continue;
    queue->flush(ticket);
    queue->wait_for(ticket, is_awaiting_interruptibly());
  }
}

}  // namespace rushlight::gpu::vulkan
