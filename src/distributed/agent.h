#pragma once

// The thread that speaks for this process. It alone calls MPI and NCCL, so calls move on while the
// program computes, and a thread that waits for one can be interrupted or give up.

#include <sys/types.h>

#include <condition_variable>
#include <mutex>
#include <optional>
#include <vector>

#include "distributed/request.h"
#include "distributed/transport.h"

namespace rushlight::distributed {

class Coordinator;

class Agent {
 public:
  /// It lasts as long as the process.
  static Agent& get();

  /// Connects to the other ranks, unless that has been done.
  Position join(Timeout timeout);
  /// Once it has joined.
  Position position() const { return position_; }
  /// Throws in a forked child, which has no such thread.
  void check_process() const;

  void submit(Operation operation);
  void leave(const std::shared_ptr<Group>& group);
  /// Drops the tensors of the calls that have ended. That may need an interpreter's lock, for which
  /// the agent's thread must never wait.
  void release_finished();

 private:
  struct Farewell {
    int status;
    /// Whether MPI is ours to end.
    bool closes;
  };

  Agent();

  void run(const std::shared_ptr<Outcome>& joined);
  void connect();
  /// Returns once the process is exiting.
  Farewell serve(Coordinator& coordinator);
  void wind_down(Coordinator& coordinator, Farewell farewell);
  void finish(Operation&& operation, Outcome::Result result);
  /// For the thread that ends the process or MPI.
  void stop(Farewell farewell);

  const pid_t process_;
  std::unique_ptr<Transport> transport_;
  Position position_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::shared_ptr<Outcome> joined_;
  std::vector<Operation> submitted_;
  std::vector<Operation> finished_;
  std::optional<Farewell> farewell_;
  bool has_stopped_ = false;
  /// Why the thread has given up.
  std::exception_ptr failure_;
};

}  // namespace rushlight::distributed
