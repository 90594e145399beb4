#pragma once

// What one member does in a call: rounds of transfers, each followed by work of its own. The same
// plan runs in the host's memory on MPI, and in a GPU's on NCCL.

#include <deque>
#include <functional>
#include <vector>

#include "distributed/request.h"

namespace rushlight::distributed {

using gpu::cuda::Communicator;

struct Round {
  /// `data` is contiguous. The member may be this one.
  void send(int member, Tensor data);
  void receive(int member, Tensor data);

  std::vector<Communicator::Transfer> sends;
  std::vector<Communicator::Transfer> receives;
  /// Runs once those are done.
  std::function<void()> then;
};

class Plan {
 public:
  /// Has the operation's algorithm fill it. With a communicator it is a plan for the GPU.
  Plan(const Operation& operation, int partner, Communicator* communicator);
  Plan() = default;

  // For algorithms.

  int member() const { return operation_->group->member; }
  int size() const { return operation_->group->size(); }
  /// The other member, in a message between two.
  int partner() const { return partner_; }
  /// Null on the host. An algorithm without rounds may queue its work there at once.
  Communicator* nccl() const { return communicator_; }

  /// An input's values as a vector where the plan runs. No write to an output changes them.
  Tensor input(std::size_t position);
  /// A vector whose values will be an output's at the end.
  Tensor output(std::size_t position) { return stand_in(position, /*is_read=*/false); }
  /// The same, with the values that the output has now.
  Tensor updated(std::size_t position) { return stand_in(position, /*is_read=*/true); }

  Round& add_round() { return rounds.emplace_back(); }

  /// Those that are still to run.
  std::deque<Round> rounds;

 private:
  Device place() const { return communicator_ != nullptr ? operation_->device : kCPU; }
  bool is_usable(const Tensor& tensor) const;
  Tensor vector_like(const Tensor& tensor, bool with_values) const;
  Tensor stand_in(std::size_t position, bool is_read);

  const Operation* operation_ = nullptr;
  int partner_ = -1;
  Communicator* communicator_ = nullptr;
  /// Outputs, and the vectors that stand in for them.
  std::vector<std::pair<Tensor, Tensor>> stand_ins_;
};

}  // namespace rushlight::distributed
