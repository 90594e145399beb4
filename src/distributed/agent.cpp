#include "distributed/agent.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "core/fail.h"
#include "core/fork_delay.h"
#include "core/machine.h"
#include "distributed/coordinator.h"
#include "distributed/launcher.h"
#include "distributed/mpi_library.h"
#include "gpu/process.h"
#include "rushlight/binding.h"
#include "rushlight/devices.h"

namespace rushlight::distributed {
namespace {

using namespace std::chrono_literals;

/// How often an idle agent looks for word of failures.
constexpr auto kIdlePause = 100ms;
/// How long a failing process tries to tell the others.
constexpr auto kLastWords = 1s;
/// How long the others then let it go first: Hydra reports the first status, even if that is 0.
constexpr auto kPrecedence = 10s;

/// MPI moves only while it is polled. A wait is first spent polling, and then in pauses that add a
/// few per cent to it, so that a rank which waits for long leaves its core to others.
class Backoff {
 public:
  /// None if the thread has only yielded.
  std::optional<Clock::duration> next(bool has_moved) {
    const Clock::time_point now = Clock::now();
    if (has_moved) last_move_ = now;
    const Clock::duration pause = (now - last_move_) / 16;
    if (pause >= 20us) return std::min<Clock::duration>(pause, 1ms);
    if (!has_moved) std::this_thread::yield();
    return std::nullopt;
  }

 private:
  Clock::time_point last_move_ = Clock::now();
};

/// A launcher may overlook a rank that exits with status 0 before any has started MPI, and MPI
/// would wait for it. Ranks that are slow to be launched show as a count that falls.
class RollCall {
 public:
  void operator()() {
    if (Clock::now() < next_) return;
    const int before = std::exchange(absent_, count_absent_ranks());
    if (before > 0 && absent_ >= before)
      fail("{} of this machine's ranks exited; expected all to call init_process_group", absent_);
    next_ = Clock::now() + 5s;
  }

 private:
  Clock::time_point next_ = Clock::now() + 1s;
  int absent_ = 0;
};

/// Each process would otherwise go on as a job of its own.
void check_against_launcher(const Position& position) {
  const std::optional<Position> announced = detail::announced_position();
  if (announced && (announced->rank != position.rank || announced->size > position.size)) {
    fail(
        "{} sees a job of {}, which is not the one that the launcher started; set "
        "RUSHLIGHT_MPI_LIBRARY to the launcher's library, or give srun its --mpi option",
        MpiLibrary::get().describe(), position.size);
  }
  const std::string wanted(gpu::environment("WORLD_SIZE"));
  if (!announced && position.size == 1 && std::strtol(wanted.c_str(), nullptr, 10) > 1) {
    fail("WORLD_SIZE is {0}, but no launcher of MPI started this process; use mpirun -n {0}",
         wanted);
  }
}

}  // namespace

Agent::Agent() : process_(getpid()) {}

Agent& Agent::get() {
  return *made_once([] { return new Agent; });
}

void Agent::check_process() const {
  if (getpid() == process_) return;
  fail("this process is a fork of a rank, such as a worker of a DataLoader; expected the rank");
}

Position Agent::join(Timeout timeout) {
  check_process();
  std::shared_ptr<Outcome> joined;
  {
    const std::lock_guard lock(mutex_);
    if (joined_ == nullptr) {
      auto outcome = std::make_shared<Outcome>("init_process_group", timeout);
      std::thread([this, outcome] { run(outcome); }).detach();
      joined_ = std::move(outcome);
    }
    joined = joined_;
  }
  const Outcome::Result& result = joined->await(timeout, RollCall());
  if (result.error) std::rethrow_exception(result.error);
  return position_;
}

void Agent::submit(Operation operation) {
  check_process();
  release_finished();
  {
    const std::lock_guard lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
    if (farewell_) fail("the process is exiting, or the program has finalized MPI");
    submitted_.push_back(std::move(operation));
  }
  changed_.notify_all();
}

void Agent::leave(const std::shared_ptr<Group>& group) {
  if (getpid() != process_) return;
  {
    const std::lock_guard lock(mutex_);
    if (farewell_ || failure_) return;
  }
  const Request request{.name = "destroy_process_group", .kind = Request::Kind::Leave};
  const auto outcome = std::make_shared<Outcome>(request.name, group->timeout);
  submit({request, group, outcome});
  Work(outcome).wait();
}

void Agent::release_finished() {
  std::vector<Operation> finished;
  const std::lock_guard lock(mutex_);
  finished.swap(finished_);
}

void Agent::finish(Operation&& operation, Outcome::Result result) {
  const std::shared_ptr<Outcome> outcome = operation.outcome;
  operation.hold = nullptr;
  {
    const std::lock_guard lock(mutex_);
    finished_.push_back(std::move(operation));
  }
  outcome->settle(std::move(result));
}

void Agent::connect() {
  const rushlight::detail::ErrorContext context("init_process_group");
  transport_ = is_mpi_job() ? connect_by_mpi([this] { stop({.status = 0, .closes = false}); })
                            : make_loopback();
  position_ = transport_->position();
  check_against_launcher(position_);
  if (gpu::environment("OMP_NUM_THREADS").empty()) {
    const int share = std::max(1, usable_cores() / transport_->core_sharers());
    if (share < get_num_threads()) set_num_threads(share);
  }
  // Registered last, it runs before the handlers of MPI's own libraries.
  on_exit([](int status, void*) { get().stop({.status = status & 0xff, .closes = true}); },
          nullptr);
}

void Agent::run(const std::shared_ptr<Outcome>& joined) {
  // Never destroyed, since MPI and NCCL may use its memory to the last.
  static Coordinator* coordinator = nullptr;
  try {
    connect();
    coordinator = new Coordinator(*transport_, std::bind_front(&Agent::finish, this));
    joined->settle({});
    wind_down(*coordinator, serve(*coordinator));
  } catch (const std::exception&) {
    const std::exception_ptr error = std::current_exception();
    if (joined->peek() == nullptr) joined->settle({error});
    std::vector<Operation> unstarted;
    {
      const std::lock_guard lock(mutex_);
      failure_ = error;
      unstarted.swap(submitted_);
    }
    for (Operation& operation : unstarted) finish(std::move(operation), {error});
    if (coordinator != nullptr) coordinator->give_up(error);
  }
  const std::lock_guard lock(mutex_);
  has_stopped_ = true;
  changed_.notify_all();
}

Agent::Farewell Agent::serve(Coordinator& coordinator) {
  Backoff backoff;
  for (std::optional<Clock::duration> pause;;) {
    std::vector<Operation> operations;
    std::optional<Farewell> farewell;
    {
      std::unique_lock lock(mutex_);
      if (pause) changed_.wait_for(lock, *pause, [&] { return !submitted_.empty() || farewell_; });
      operations.swap(submitted_);
      farewell = farewell_;
    }
    for (Operation& operation : operations) coordinator.add(std::move(operation));
    if (farewell) return *farewell;
    const bool has_moved = coordinator.advance() || !operations.empty();
    pause = coordinator.is_idle() ? kIdlePause : backoff.next(has_moved);
  }
}

void Agent::wind_down(Coordinator& coordinator, Farewell farewell) {
  coordinator.announce_exit(farewell.status);
  Backoff backoff;
  while (!coordinator.is_idle() || !coordinator.has_everybody_exited()) {
    // MPI_Finalize would wait for ever. Without it, the launcher ends the job.
    if (coordinator.has_anybody_failed() && coordinator.has_sent_all()) break;
    if (const auto pause = backoff.next(coordinator.advance())) std::this_thread::sleep_for(*pause);
  }
  if (coordinator.has_anybody_failed()) {
    if (farewell.status == 0) std::this_thread::sleep_for(kPrecedence);
    return;
  }
  coordinator.close();
  if (farewell.closes) transport_->close();
}

void Agent::stop(Farewell farewell) {
  if (getpid() != process_) return;
  std::unique_lock lock(mutex_);
  if (!farewell_) farewell_ = farewell;
  changed_.notify_all();
  const auto has_stopped = [this] { return has_stopped_; };
  if (farewell.status == 0) {
    changed_.wait(lock, has_stopped);
  } else {
    changed_.wait_for(lock, kLastWords, has_stopped);
  }
}

}  // namespace rushlight::distributed
