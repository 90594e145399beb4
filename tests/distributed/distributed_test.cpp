// These hold for any number of ranks. test_jobs.py runs them on several.

#include "rushlight/distributed.h"

#include <gtest/gtest.h>

#include <thread>

#include "rushlight/nn.h"
#include "rushlight/nn/parallel.h"
#include "rushlight/optim.h"
#include "rushlight/rushlight.h"

namespace {

namespace rl = rushlight;
namespace nn = rl::nn;
using Integers = std::vector<std::int64_t>;

TEST(DistributedManual, Sum) {
  namespace dist = rl::distributed;
  dist::init_process_group();
  const rl::Tensor x = rl::full({1}, dist::get_rank() + 1.0);
  dist::all_reduce(x);
  const int size = dist::get_world_size();
  dist::destroy_process_group();
  EXPECT_EQ(x.item<int>(), size * (size + 1) / 2);
}

namespace dist = rl::distributed;

class Distributed : public testing::Test {
 protected:
  ~Distributed() override { dist::destroy_process_group(); }

  static rl::Tensor number(std::int64_t value) { return rl::tensor(Integers{value}); }
  static Integers values(const rl::Tensor& tensor) { return tensor.to_vector<std::int64_t>(); }

  /// `first`, and one more number for each further rank.
  Integers counting(std::int64_t first, std::int64_t step = 1) const {
    Integers numbers;
    for (int i = 0; i < size; ++i) numbers.push_back(first + i * step);
    return numbers;
  }

  const dist::ProcessGroup world = dist::init_process_group();
  const int rank = dist::get_rank();
  const int size = dist::get_world_size();
  const int last = size - 1;
};

TEST_F(Distributed, ReducesAndBroadcasts) {
  const rl::Tensor largest = number(rank), summed = number(1), copied = number(rank + 7);
  const dist::Work work = dist::all_reduce(largest, dist::ReduceOp::MAX, world, /*async_op=*/true);
  dist::reduce(summed, last);
  dist::broadcast(copied, last);
  work.wait();
  EXPECT_TRUE(work.is_completed());
  EXPECT_EQ(values(largest), Integers{last});
  EXPECT_EQ(values(summed), Integers{rank == last ? size : 1});
  EXPECT_EQ(values(copied), Integers{last + 7});
}

TEST_F(Distributed, GathersAndScatters) {
  const rl::Tensor row = rl::tensor(counting(10 * rank)), all = rl::zeros_like(row);
  const rl::Tensor one = number(0);
  const auto parts_on_last = [&](const rl::Tensor& whole) {
    return rank == last ? whole.split(1) : std::vector<rl::Tensor>();
  };
  dist::gather(number(rank), parts_on_last(all), last);
  EXPECT_EQ(values(all), counting(0, rank == last ? 1 : 0));
  dist::all_gather(all.split(1), number(2 * rank));
  EXPECT_EQ(values(all), counting(0, 2));
  dist::all_to_all_single(all, row);
  EXPECT_EQ(values(all), counting(rank, 10));
  dist::scatter(one, parts_on_last(row), last);
  EXPECT_EQ(values(one), Integers{10 * last + rank});
  dist::reduce_scatter(one, row.split(1));
  EXPECT_EQ(values(one), Integers{5 * size * last + size * rank});
}

TEST_F(Distributed, PassesAMessageRoundARing) {
  const rl::Tensor received = number(-1);
  const int before = (rank + last) % size;
  const dist::Work receiving = dist::irecv(received);
  dist::isend(number(rank), (rank + 1) % size).wait();
  EXPECT_EQ(receiving.source_rank(), before);
  EXPECT_EQ(values(received), Integers{before});
  if (rank == 1) dist::send(number(42), 0);
  if (rank == 0 && size > 1) {
    EXPECT_EQ(dist::recv(received), 1);
    EXPECT_EQ(values(received), Integers{42});
  }
}

TEST_F(Distributed, RefusesBadCallsAndGoesOn) {
  EXPECT_THROW(dist::broadcast(number(0), size), rl::ValueError);
  EXPECT_THROW(dist::all_reduce(number(0), dist::ReduceOp::AVG), rl::DTypeError);
  EXPECT_THROW(dist::all_reduce(rl::Tensor()), rl::Error);
  EXPECT_THROW(dist::broadcast(rl::Tensor(), 0), rl::Error);
  EXPECT_THROW(dist::all_gather(std::vector<rl::Tensor>(size), number(0)), rl::Error);
  EXPECT_THROW(dist::init_process_group(), rl::ValueError);
  if (size > 1) {
    EXPECT_THROW(dist::all_reduce(rl::ones({rank + 1})), rl::Error);
  }
  dist::barrier();
}

TEST_F(Distributed, ThreadsWithAGroupEach) {
  std::vector<std::jthread> threads;
  for (int i = 1; i <= 3; ++i) {
    threads.emplace_back([this, i, group = dist::new_group(world.ranks())] {
      for (int round = 0; round < 10; ++round) {
        const rl::Tensor own = number(i);
        dist::all_reduce(own, dist::ReduceOp::SUM, group);
        EXPECT_EQ(values(own), Integers{i * size});
      }
    });
  }
}

TEST_F(Distributed, TrainingMatchesOneProcessOnTheWholeBatch) {
  const auto drawn = [](int seed) {
    rl::manual_seed(seed);
    return nn::Sequential(nn::Linear(3, 8), nn::ReLU(), nn::Linear(8, 3));
  };
  const auto train = [](const auto& model, const rl::Tensor& x) {
    rl::optim::SGD optimizer(model->parameters(), rl::optim::SGDOptions(0.1).momentum(0.9));
    for (int step = 0; step < 5; ++step) {
      optimizer.zero_grad();
      (model(x) - x.sin()).square().mean().backward();
      optimizer.step();
    }
    return model->parameters();
  };
  const rl::Tensor batch = rl::arange(12.0 * size).square().cos().view({-1, 3});
  const nn::parallel::DistributedDataParallel wrapped(drawn(rank), {.bucket_cap_mb = 1e-4});
  const std::vector<rl::Tensor> shared = train(wrapped, batch.chunk(size)[rank]);
  const std::vector<rl::Tensor> alone = train(drawn(0), batch);
  ASSERT_EQ(shared.size(), 4);
  for (std::size_t i = 0; i < shared.size(); ++i)
    EXPECT_LT((shared[i] - alone[i]).abs().max().item<double>(), 1e-6);
}

}  // namespace
