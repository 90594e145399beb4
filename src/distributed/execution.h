#pragma once

// Running a call that the ranks have agreed on. Only the agent's thread does.

#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "distributed/plan.h"
#include "distributed/post.h"

namespace rushlight::distributed {

/// A group's communicators, by the GPUs of its members.
using Communicators = std::map<std::vector<gpu::cuda::GpuIdentity>, std::unique_ptr<Communicator>>;

/// Waits for the work of all earlier calls on GPUs.
void synchronize_calls();

class Execution {
 public:
  /// `others` has the envelope of each member or, for a message, that of the other side. The
  /// references must outlive this.
  Execution(const Operation& operation, int lane, const std::vector<Envelope>& others,
            Transport& transport, Communicators& communicators);
  Execution(const Execution&) = delete;
  Execution& operator=(const Execution&) = delete;

  /// Does what it can without waiting for another rank, and says whether that was anything.
  bool advance();
  bool is_done() const { return plan_.rounds.empty(); }
  /// Whether the transport still uses its memory.
  bool is_in_flight() const { return !requests_.empty(); }
  /// Once it is done.
  Outcome::Result result() const;

 private:
  void plan_on_nccl(std::unique_ptr<Communicator>& communicator);
  void post(const Round& round);

  const Operation& operation_;
  Transport& transport_;
  int lane_;
  /// By member.
  std::vector<int> lanes_;
  int source_ = -1;
  Plan plan_;
  bool is_posted_ = false;
  std::deque<Transport::Request> requests_;
};

}  // namespace rushlight::distributed
