#include "core/plan_cache.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

namespace rushlight {
namespace {

class Weight final : public PlanCache::Entry {
 public:
  explicit Weight(std::size_t bytes) : bytes_(bytes) {}
  std::size_t bytes() const override { return bytes_; }

 private:
  std::size_t bytes_;
};

std::weak_ptr<Weight> ask(PlanCache& cache, std::int64_t key, std::size_t bytes) {
  return cache.get<Weight>({key}, [bytes] { return std::make_shared<Weight>(bytes); });
}

/// How many entries of that size are alive after ever other keys.
std::size_t survivors(std::size_t bytes) {
  PlanCache cache;
  std::vector<std::weak_ptr<Weight>> made(3 * PlanCache::kMaxEntries);
  for (std::int64_t key = 0; auto& entry : made) entry = ask(cache, key++, bytes);
  return made.size() - std::ranges::count_if(made, &std::weak_ptr<Weight>::expired);
}

TEST(PlanCache, IsBoundedInEntriesAndInBytes) {
  EXPECT_EQ(survivors(1), PlanCache::kMaxEntries);
  EXPECT_EQ(survivors(PlanCache::kMaxBytes / 4), 4U);
  EXPECT_EQ(survivors(PlanCache::kMaxBytes + 1), 0U);
}

TEST(PlanCache, KeepsWhatIsUsedAgainAndAgain) {
  PlanCache cache;
  const std::weak_ptr<Weight> usual = ask(cache, 0, 1);
  for (std::int64_t key = 1; key < 20; ++key) {
    ask(cache, key, PlanCache::kMaxBytes / 4);
    ask(cache, 0, 1);
  }
  EXPECT_FALSE(usual.expired());
}

TEST(PlanCache, HasAllItsRoomAfterClear) {
  PlanCache cache;
  const std::weak_ptr<Weight> before = ask(cache, 0, PlanCache::kMaxBytes);
  cache.clear();
  EXPECT_TRUE(before.expired());
  EXPECT_FALSE(ask(cache, 1, PlanCache::kMaxBytes).expired());
}

}  // namespace
}  // namespace rushlight
