#pragma once

// A call of distributed.h, from its checks to its end.

#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <string>

#include "core/storage_hold.h"
#include "distributed/group.h"
#include "gpu/cuda/nccl.h"
#include "rushlight/streams.h"

namespace rushlight::distributed {

class Plan;

using Clock = std::chrono::steady_clock;

/// What is asked, without the tensors, so that a compiled function can ask it again.
struct Request {
  enum class Kind : std::uint8_t { Collective, Send, Receive, Leave };

  /// Notes one side of a transfer whose shape only its two members know.
  void note_part(int from, int to, const Tensor& tensor, bool is_sent);

  const char* name;
  /// What all who take part must agree on, in words that follow the name.
  std::string terms = {};
  /// Says what to transfer. It holds no tensor, and is empty if only the agreement matters.
  std::function<void(Plan&)> algorithm = {};
  Kind kind = Kind::Collective;
  /// For a message: the other rank, which may be `kAnyRank`, and the tag.
  int peer = 0;
  std::int64_t tag = 0;
  /// In place of the group's.
  std::optional<Timeout> timeout = {};
  /// The hashes of the parts that are sent less those that are expected. All members' add up to 0.
  std::uint64_t balance = 0;
  /// Those parts in words.
  std::string parts = {};
};

/// How a call ends. The agent's thread settles it, and any others wait for that.
class Outcome {
 public:
  struct Result {
    std::exception_ptr error = nullptr;
    /// Where the results are complete on a GPU.
    Event event = {};
    int source = -1;
  };

  Outcome(const char* name, Timeout timeout);

  const char* name() const { return name_; }
  Timeout timeout() const { return timeout_; }
  Clock::time_point deadline() const { return deadline_; }

  void settle(Result result);
  /// Null until it is settled.
  const Result* peek();
  /// Throws if the time is up first, but not the result's error. It calls `watch` now and then.
  const Result& await(std::optional<Timeout> patience, const std::function<void()>& watch = {});

 private:
  const char* name_;
  Timeout timeout_;
  Clock::time_point deadline_;
  std::mutex mutex_;
  std::condition_variable settled_;
  std::optional<Result> result_;
};

/// A request on its way. Its tensors are aliases on one device, whose writes autograd does not see.
struct Operation {
  Request request;
  std::shared_ptr<const Group> group;
  std::shared_ptr<Outcome> outcome;
  std::vector<Tensor> inputs = {};
  std::vector<Tensor> outputs = {};
  std::shared_ptr<StorageHold> hold = nullptr;
  Device device = kCPU;
  /// Where the caller's stream stood.
  Event ready = {};
  /// All zeros unless it may go by NCCL.
  gpu::cuda::GpuIdentity gpu = {};
};

/// Checks the tensors and hands the request to the agent, for a member of the group. An output may
/// also be read, and may overlap the inputs.
Work start(const Request& request, const std::shared_ptr<Group>& group, TensorList inputs,
           TensorList outputs, bool async_op);

/// A collective that only checks that all members give the same terms.
void agree(const char* name, std::string terms, const std::shared_ptr<Group>& group);

/// The dtype and shape, as far as two ranks must agree on them: without dimensions of size 1.
std::string form_of(const Tensor& tensor);

/// Throws unless it is positive, and cuts it to what a clock can hold.
Timeout checked_timeout(Timeout timeout);

}  // namespace rushlight::distributed
