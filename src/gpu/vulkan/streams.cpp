#include "gpu/vulkan/streams.h"

#include <algorithm>
#include <tuple>

#include "core/fail.h"
#include "gpu/recorder.h"
#include "gpu/vulkan/instance.h"

namespace rushlight::gpu::vulkan {
namespace {

/// A smaller copy ends before a copy engine could be woken and waited for.
constexpr std::size_t kLeastForCopyEngine = std::size_t{1} << 20;

/// A timestamp, for as long as this lives.
class Stopwatch {
 public:
  Stopwatch(const Context& context, TimestampPool& pool)
      : context_(context), pool_(pool), timestamp_(pool.take(context)) {}
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch() { pool_.give_back(timestamp_); }

  Queue::Ticket stop_in(Queue& queue) const {
    return queue.stamp(timestamp_.pool, timestamp_.query);
  }

  double milliseconds_until(const Stopwatch& other) const {
    const Adapter& adapter = context_.adapter();
    // The clock wraps around after its valid bits.
    const std::uint32_t unused = 64 - adapter.compute.timestamp_bits;
    const std::int64_t span =
        static_cast<std::int64_t>((other.ticks() - ticks()) << unused) >> unused;
    return static_cast<double>(span) * adapter.nanoseconds_per_tick * 1e-6;
  }

 private:
  std::uint64_t ticks() const {
    std::uint64_t value = 0;
    check("vkGetQueryPoolResults",
          context_.vkGetQueryPoolResults(context_.device(), timestamp_.pool, timestamp_.query, 1,
                                         sizeof(value), &value, sizeof(value),
                                         VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT));
    return value;
  }

  const Context& context_;
  TimestampPool& pool_;
  TimestampPool::Timestamp timestamp_;
};

class BatchMarker final : public Marker {
 public:
  /// It ends the batch, so that those who wait for it do not wait for later work too.
  explicit BatchMarker(Queue& queue) : places_(queue.end()) {}
  /// This one does not, since a submission would take longer than much that is timed.
  BatchMarker(Queue& queue, const Context& context, TimestampPool& timestamps)
      : stopwatch_(std::make_unique<Stopwatch>(context, timestamps)),
        places_{{&queue, stopwatch_->stop_in(queue)}} {}

  const Queue::Places& places() const { return places_; }

  bool is_passed() override {
    return std::ranges::all_of(places_, [](const Queue::Place& place) {
      place.queue->check_usable();
      return place.queue->is_done(place.ticket);
    });
  }

  void wait() override {
    prepare_stream_work();
    wait_for(places_);
    raise_validation_messages();
  }

  double milliseconds_until(const Marker& other) const override {
    return stopwatch_->milliseconds_until(*static_cast<const BatchMarker&>(other).stopwatch_);
  }

 private:
  std::unique_ptr<Stopwatch> stopwatch_;
  Queue::Places places_;
};

class ImportedMemory final : public HostMapping {
 public:
  ImportedMemory(const Context& context, Queues& queues, Memory& memory, std::span<std::byte> host)
      : queues_(queues), memory_(memory), buffer_(std::make_unique<Buffer>(context, host)) {}
  ImportedMemory(const ImportedMemory&) = delete;
  ImportedMemory& operator=(const ImportedMemory&) = delete;
  ~ImportedMemory() override {
    if (!queues_.drain()) std::ignore = buffer_.release();
  }

  void queue_upload(std::byte* destination, const std::byte* host, std::size_t bytes,
                    StreamId stream) override {
    copy(memory_.locate(destination), locate(host), bytes, stream, true);
  }

  void queue_download(std::byte* host, const std::byte* source, std::size_t bytes,
                      StreamId stream) override {
    copy(locate(host), memory_.locate(source), bytes, stream, false);
  }

 private:
  Location locate(const std::byte* host) const {
    return buffer_->at(static_cast<std::size_t>(host - buffer_->host()));
  }

  void copy(Location destination, Location source, std::size_t bytes, StreamId stream,
            bool is_upload) {
    prepare_stream_work();
    Queue& queue = queues_.of(stream);
    if (bytes < kLeastForCopyEngine) {
      queue.copy(destination, source, bytes);
    } else {
      Queue& engine = queues_.for_copies(is_upload);
      engine.follow(queue.end());
      queue.follow({{&engine, engine.copy(destination, source, bytes)}});
    }
  }

  Queues& queues_;
  Memory& memory_;
  std::unique_ptr<Buffer> buffer_;
};

}  // namespace

TimestampPool::Timestamp TimestampPool::take(const Context& context) {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) {
    // With room for all, giving one back cannot fail.
    idle_.reserve((pools_.size() + 1) * kPerPool);
    pools_.push_back(context.create("vkCreateQueryPool", context.vkCreateQueryPool,
                                    context.vkDestroyQueryPool,
                                    {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                     .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                     .queryCount = kPerPool}));
    for (std::uint32_t query = 0; query < kPerPool; ++query)
      idle_.push_back({pools_.back().get(), query});
  }
  const Timestamp timestamp = idle_.back();
  idle_.pop_back();
  return timestamp;
}

void TimestampPool::give_back(Timestamp timestamp) noexcept {
  const std::lock_guard lock(mutex_);
  idle_.push_back(timestamp);
}

std::int64_t TimestampPool::taken() const {
  const std::lock_guard lock(mutex_);
  return std::ssize(pools_) * kPerPool - std::ssize(idle_);
}

std::shared_ptr<Marker> VulkanStreams::mark(StreamId stream, bool timed) {
  prepare_stream_work();
  Queue& queue = queues_.of(stream);
  if (!timed) return std::make_shared<BatchMarker>(queue);
  queue.check_usable();
  const Adapter& adapter = context_.adapter();
  if (adapter.compute.timestamp_bits == 0) {
    fail<NotImplementedError>("{} has no clock; expected enable_timing=False",
                              adapter.properties.name);
  }
  return std::make_shared<BatchMarker>(queue, context_, timestamps_[Queues::number_of(stream)]);
}

void VulkanStreams::queue_wait(StreamId stream, const Marker& marker) {
  prepare_stream_work();
  queues_.of(stream).follow(static_cast<const BatchMarker&>(marker).places());
}

bool VulkanStreams::is_idle(StreamId stream) { return mark(stream, false)->is_passed(); }

void VulkanStreams::wait(StreamId stream) {
  prepare_stream_work();
  BatchMarker(queues_.of(stream)).wait();
}

std::unique_ptr<HostMapping> VulkanStreams::map_host(std::byte* host, std::size_t bytes) {
  queues_.check_usable();
  try {
    return std::make_unique<ImportedMemory>(context_, queues_, memory_, std::span(host, bytes));
  } catch (const Error&) {
    return nullptr;
  }
}

std::int64_t VulkanStreams::live_handles() const {
  std::int64_t count = 0;
  for (const TimestampPool& pool : timestamps_) count += pool.taken();
  return count;
}

}  // namespace rushlight::gpu::vulkan
