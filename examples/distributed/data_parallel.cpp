// Fits a curve on several ranks: mpirun -n 2 data_parallel
//
// Each step takes all samples, a share on each rank, so 1, 2 and 4 ranks print the same losses.

#include <rushlight/distributed.h>
#include <rushlight/nn.h>
#include <rushlight/nn/parallel.h>
#include <rushlight/optim.h>
#include <rushlight/rushlight.h>

#include <cstdio>

namespace rl = rushlight;
namespace dist = rl::distributed;
namespace nn = rl::nn;

int main() try {
  dist::init_process_group();
  const int rank = dist::get_rank();

  // The ranks draw different weights, and the wrapper gives them all those of rank 0.
  rl::manual_seed(rank);
  const nn::parallel::DistributedDataParallel model(
      nn::Sequential(nn::Linear(1, 32), nn::ReLU(), nn::Linear(32, 1)));
  rl::optim::SGD optimizer(model->parameters(), rl::optim::SGDOptions(0.01).momentum(0.9));

  const rl::Tensor all = rl::linspace(-3, 3, 480).unsqueeze(1);
  const std::vector<rl::Tensor> halves = all.chunk(dist::get_world_size())[rank].chunk(2);
  const auto add_gradient = [&](const rl::Tensor& x) {
    const rl::Tensor loss = (model(x) - x.sin()).square().mean() / 2;
    loss.backward();
    return loss.detach();
  };

  for (int step = 0; step <= 100; ++step) {
    optimizer.zero_grad();
    rl::Tensor loss;
    {
      // The first half's gradient stays here, and travels with the second's.
      const auto guard = model->no_sync();
      loss = add_gradient(halves[0]);
    }
    loss += add_gradient(halves[1]);
    optimizer.step();

    if (step % 20 != 0) continue;
    dist::all_reduce(loss, dist::ReduceOp::AVG);
    if (rank == 0) std::printf("step %d: loss %.5f\n", step, loss.item<double>());
  }
  dist::destroy_process_group();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
