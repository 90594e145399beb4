#include "core/caching_allocator.h"

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <vector>

#include "core/stream_control.h"
#include "core/stream_uses.h"

namespace rushlight {
namespace {

constexpr std::size_t kMiB = 1 << 20;
constexpr std::size_t kNoLimit = -1;

/// Hands out addresses that nothing reads, up to a capacity.
class FakeSource : public MemorySource {
 public:
  explicit FakeSource(std::size_t capacity = kNoLimit) : capacity_(capacity) {}
  ~FakeSource() override { EXPECT_EQ(held, 0U); }

  std::byte* acquire(std::size_t bytes) override {
    if (bytes > capacity_ - held) return nullptr;
    held += bytes;
    ++acquisitions;
    // Segments touch, so joining blocks across two of them would show.
    return reinterpret_cast<std::byte*>(std::exchange(next_, next_ + bytes));
  }
  void release(std::byte* /*segment*/, std::size_t bytes) noexcept override { held -= bytes; }

  std::size_t held = 0;
  int acquisitions = 0;

 private:
  std::size_t capacity_;
  std::uintptr_t next_ = kMiB;
};

/// Streams whose work is only counted.
class FakeStreams : public StreamControl {
 public:
  std::shared_ptr<Marker> mark(StreamId stream, bool /*timed*/) override {
    return std::make_shared<Place>(done[stream], queued[stream]);
  }
  void queue_wait(StreamId /*stream*/, const Marker& /*marker*/) override {}
  bool is_idle(StreamId stream) override { return done[stream] == queued[stream]; }
  void wait(StreamId stream) override { done[stream] = queued[stream]; }
  std::unique_ptr<HostMapping> map_host(std::byte*, std::size_t) override { return nullptr; }

  std::map<StreamId, int> queued;
  std::map<StreamId, int> done;

 private:
  struct Place : Marker {
    Place(int& done, int queued) : progress(done), place(queued) {}
    bool is_passed() override { return progress >= place; }
    void wait() override { progress = std::max(progress, place); }
    double milliseconds_until(const Marker& /*other*/) const override { return 0; }

    int& progress;
    int place;
  };
};

TEST(CachingAllocator, HoldsABlockUntilOtherStreamsPassThePlaceOfItsFreeing) {
  FakeSource source;
  FakeStreams streams;
  CachingAllocator allocator(source, kNoLimit);
  const auto stuck = allocator.allocate(32 * kMiB, 0);
  const auto shared = allocator.allocate(32 * kMiB, 0);
  StreamUses::of(*stuck.block).add(streams, 3, nullptr);
  for (const StreamId stream : {1, 2}) StreamUses::of(*shared.block).add(streams, stream, nullptr);
  streams.queued = {{1, 1}, {2, 1}, {3, 1}};
  allocator.free(stuck.block);
  allocator.free(shared.block);
  streams.queued[2] = 2;

  streams.done[1] = 1;
  const auto early = allocator.allocate(32 * kMiB, 0);
  EXPECT_NE(early.address, shared.address);
  streams.done[2] = 1;
  const auto late = allocator.allocate(32 * kMiB, 0);
  EXPECT_EQ(late.address, shared.address);

  allocator.free(early.block);
  allocator.free(late.block);
  allocator.empty_cache();
  EXPECT_EQ(streams.done[3], 1);
  EXPECT_EQ(source.held, 0U);
}

TEST(CachingAllocator, WaitsForAHeldBlockRatherThanFail) {
  FakeSource source(32 * kMiB);
  FakeStreams streams;
  CachingAllocator allocator(source, kNoLimit);
  for (int round = 1; round <= 3; ++round) {
    const auto only = allocator.allocate(32 * kMiB, round % 2);
    ASSERT_NE(only.address, nullptr);
    EXPECT_EQ(streams.done[2], round - 1);
    StreamUses::of(*only.block).add(streams, 2, nullptr);
    streams.queued[2] = round;
    allocator.free(only.block);
  }
}

TEST(CachingAllocator, ReusesABlockOnlyInItsStream) {
  FakeSource source;
  CachingAllocator allocator(source, kNoLimit);
  const auto first = allocator.allocate(100, 0);
  allocator.free(first.block);
  const auto elsewhere = allocator.allocate(100, 1);
  const auto again = allocator.allocate(100, 0);
  EXPECT_NE(elsewhere.address, first.address);
  EXPECT_EQ(again.address, first.address);
  allocator.free(elsewhere.block);
  allocator.free(again.block);
}

TEST(CachingAllocator, EmptiesItsCacheBeforeGivingUp) {
  FakeSource source(100 * kMiB);
  CachingAllocator allocator(source, kNoLimit);
  allocator.free(allocator.allocate(60 * kMiB, 0).block);
  const auto larger = allocator.allocate(80 * kMiB, 0);
  ASSERT_NE(larger.address, nullptr);
  EXPECT_EQ(allocator.allocate(80 * kMiB, 0).address, nullptr);
  allocator.free(larger.block);
}

TEST(CachingAllocator, StaysBoundedUnderGrowingRequests) {
  FakeSource source;
  CachingAllocator allocator(source, kNoLimit);
  for (std::size_t size = kMiB; size < 1000 * kMiB; size += 3 * kMiB) {
    allocator.free(allocator.allocate(size, 0).block);
    ASSERT_LE(source.held, 2 * size + 100 * kMiB);
  }
}

TEST(CachingAllocator, KeepsNoMoreIdleThanItsLimit) {
  FakeSource source;
  CachingAllocator allocator(source, 50 * kMiB);
  allocator.free(allocator.allocate(60 * kMiB, 0).block);
  EXPECT_EQ(source.held, 0U);
}

TEST(CachingAllocator, LiveBlocksNeverMeetAndAllMemoryComesBack) {
  FakeSource source;
  CachingAllocator allocator(source, kNoLimit);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat
  std::vector<CachingAllocator::Allocation> live;
  std::map<std::byte*, std::size_t> sizes;
  for (int step = 0; step < 5000; ++step) {
    if (live.size() > random() % 100) {
      std::swap(live[random() % live.size()], live.back());
      sizes.erase(live.back().address);
      allocator.free(live.back().block);
      live.pop_back();
      continue;
    }
    const std::size_t size = 1 + random() % (std::size_t{1} << (random() % 25));
    live.push_back(allocator.allocate(size, 0));
    std::byte* const address = live.back().address;
    ASSERT_EQ(reinterpret_cast<std::uintptr_t>(address) % CachingAllocator::kAlignment, 0U);
    const auto next = sizes.lower_bound(address);
    ASSERT_TRUE(next == sizes.end() || address + size <= next->first);
    ASSERT_TRUE(next == sizes.begin() ||
                std::prev(next)->first + std::prev(next)->second <= address);
    sizes[address] = size;
  }
  EXPECT_LT(source.acquisitions, 100);
  for (const auto& allocation : live) allocator.free(allocation.block);
  allocator.empty_cache();
  EXPECT_EQ(source.held, 0U);
  EXPECT_EQ(allocator.reserved().current(), 0);
}

}  // namespace
}  // namespace rushlight
