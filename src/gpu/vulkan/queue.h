#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <thread>

#include "core/small_vector.h"
#include "gpu/process.h"
#include "gpu/runtime.h"
#include "gpu/vulkan/buffer.h"
#include "gpu/vulkan/commands.h"
#include "gpu/vulkan/context.h"

namespace rushlight::gpu::vulkan {

/// Runs commands in order, each seeing what the earlier ones wrote. Any thread may call it.
///
/// A submission costs several times as much as a dispatch, so commands gather in a batch. That is
/// submitted when it is full, when someone waits, when it could keep an idle device busy, or else
/// by a thread of the queue's own, after a moment, once the device is about to run out of work.
/// The batches form a ring: a caller that gets a whole ring ahead of the device waits for it.
class Queue {
 public:
  /// The number of a batch, from 1. The device signals it when the batch is done.
  using Ticket = std::uint64_t;

  struct Place {
    Queue* queue;
    Ticket ticket;
  };
  /// At most one for each queue.
  using Places = SmallVector<Place, kComputeQueues + kTransferQueues>;

  static constexpr std::size_t kBatches = 16;
  /// The room that each batch has for small uploads and long argument blocks.
  static constexpr std::size_t kInboxBytes = std::size_t{256} << 10;
  /// The queue, its semaphore and its command buffers.
  static constexpr std::int64_t kHandles = 2 + kBatches;

  /// Several may share one queue of the driver; see `Context::queue`.
  Queue(const Context& context, const ForkGuard& fork_guard, const QueueFamily& family,
        std::uint32_t number);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  /// The layout of every pipeline: push constants and nothing else.
  VkPipelineLayout layout() const { return layout_.get(); }

  void dispatch(VkPipeline pipeline, Grid grid, std::span<const std::byte> arguments);
  /// Runs a secondary command buffer that holds only dispatches and the barriers between them.
  void execute(VkCommandBuffer kernels);
  /// Takes a copy of at most `kInboxBytes`.
  void write(Location destination, std::span<const std::byte> bytes);
  /// Submits the copy at once.
  Ticket copy(Location destination, Location source, std::size_t bytes);

  /// Writes the time at which the commands so far are done. Returns the batch that is still open.
  Ticket stamp(VkQueryPool pool, std::uint32_t query);
  /// Holds back later commands until other queues have done those batches. It submits nothing here:
  /// on NVIDIA's GPUs even an empty batch has to wait its turn while another queue computes.
  void follow(const Places& places);

  /// Submits all commands so far, and returns what a later one would come after.
  Places end();
  /// The same, but returns only this queue's last batch, or zero.
  Ticket flush();
  /// Submits the batch if it is still open.
  void flush(Ticket ticket);
  bool is_done(Ticket ticket);
  /// The ticket is submitted, or zero. For `may_interrupt`, see `check_interrupt`.
  void wait_for(Ticket ticket, bool may_interrupt = false);
  /// For this queue's own commands.
  void wait_for_all();
  /// Waits for all and reports nothing. Returns false if the driver must not be called any more.
  bool drain() noexcept;

  /// Throws a `DeviceError` after a failure, a fork or `close`.
  void check_usable() const;
  /// Waits for the work that the device has, drops the rest, and refuses any more.
  void close() noexcept;

 private:
  using Lock = std::unique_lock<std::mutex>;

  /// The state of the batch that is being recorded.
  struct Recording {
    int commands = 0;
    std::size_t inbox_used = 0;
    VkPipeline pipeline = VK_NULL_HANDLE;
    /// What it starts by waiting for.
    Places awaited;
  };

  struct Failure {
    /// The driver's function if there is a result, and otherwise the whole reason.
    const char* what = nullptr;
    VkResult result = VK_SUCCESS;
  };

  // Recording, with `record_mutex_` held.
  Lock lock_with_room(std::size_t inbox_bytes, bool may_interrupt = false);
  VkCommandBuffer begin_command(VkPipelineStageFlags stage);
  std::size_t put_in_inbox(std::span<const std::byte> bytes);
  void record_copy(Location destination, Location source, std::size_t bytes);
  bool device_may_starve();
  void end_command(Lock& lock, bool urgent);
  Ticket submit(Lock& lock);

  VkResult sleep_until_done(Ticket ticket, std::uint64_t nanoseconds) const;
  void block_for(Ticket ticket, bool may_interrupt = false);
  void submit_stragglers() noexcept;

  void check_fatal(const char* call, VkResult result);
  /// Keeps the first. It allocates nothing, since the host may have no memory left either.
  void set_failure(Failure failure) noexcept;

  const Context& context_;
  const ForkGuard& fork_guard_;
  DriverQueue& queue_;
  /// Those that its family has.
  VkPipelineStageFlags stages_;
  Owned<VkPipelineLayout> layout_;
  Owned<VkSemaphore> timeline_;
  Buffer inbox_;
  std::array<CommandBuffer, kBatches> batches_;

  std::mutex record_mutex_;
  Ticket open_ = 1;
  Recording recording_;
  /// What the next command has to wait for.
  Places awaited_;
  /// The commands after which a wide kernel has its batch submitted.
  int early_batch_ = 1;
  VkPipelineStageFlags last_stage_ = kCopy;
  std::condition_variable batch_opened_;

  /// Taken before `record_mutex_` is let go, so that batches stay in order while recording goes on.
  std::mutex submit_mutex_;
  Ticket submitted_ = 0;
  /// The batches up to this one are known to be done; later ones may be.
  std::atomic<Ticket> done_ = 0;

  std::once_flag first_failure_;
  Failure failure_;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> closed_ = false;

  std::thread submitter_;
};

void wait_for(const Queue::Places& places);

}  // namespace rushlight::gpu::vulkan
