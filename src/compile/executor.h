#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "compile/program.h"
#include "compile/recordings.h"
#include "compile/tasks.h"

namespace rushlight::tracing {

/// Runs a program, in one thread at a time and always in the same streams.
///
/// On a GPU, each stretch of steps is recorded for the addresses that it has twice been run with.
/// The allocator gives a loop the same few again and again. A buffer that keeps moving all the same
/// is copied to a fixed place if it is small, and otherwise its steps are launched one by one.
class Executor {
 public:
  explicit Executor(Program program);

  /// `bases` has a place for each buffer, and the addresses of the outside and lasting ones.
  void run(std::span<std::byte*> bases, FunctionRef<void(const Pause&)> pause);

  std::size_t buffer_count() const { return buffers_.size(); }
  std::int64_t step_count() const { return std::ssize(jobs_); }
  /// Of all its buffers, or no limit if it uses a GPU or pauses.
  std::int64_t bytes() const { return bytes_; }

 private:
  struct Job {
    /// Null for a pause.
    std::unique_ptr<Task> task = nullptr;
    Pause pause = {};
    bool is_pass = false;
    /// Where it may be recorded.
    std::optional<Device> gpu = std::nullopt;
    Accesses accesses = {};
  };

  struct Stretch {
    std::size_t begin;
    std::size_t end;
    /// Null if its jobs are run as they are.
    std::unique_ptr<Recordings> recordings;
  };

  /// A buffer that the executor provides. Its storage is absent between runs if it is large.
  struct Room {
    BufferId buffer;
    std::optional<StorageRef> storage;
  };
  /// The bytes of an outside buffer that are copied to a fixed place.
  struct Staged {
    Access read;
    StorageRef storage;
  };

  Job job_of(Step step) const;
  void schedule();
  /// The part of an argument that jobs read, if it is small, read several times and never written.
  std::optional<Access> read_worth_staging(BufferId id) const;
  /// For a buffer that moves between runs: stages it, or else keeps its jobs out of recordings.
  void settle(BufferId restless);
  void stage_arguments();
  void run_jobs(const Stretch& stretch, FunctionRef<void(const Pause&)> pause);
  void record(Stretch& stretch);

  std::vector<Buffer> buffers_;
  std::vector<BufferId> constants_;
  /// Those of the present run.
  std::span<std::byte*> bases_;
  std::vector<Room> arenas_;
  std::vector<Staged> staged_;
  std::vector<Job> jobs_;
  /// Before the recordings that refer to them, so that it outlives those.
  Workspaces workspaces_;
  std::vector<Stretch> stretches_;
  bool needs_schedule_ = true;
  std::int64_t bytes_ = 0;
};

}  // namespace rushlight::tracing
