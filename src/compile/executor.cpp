#include "compile/executor.h"

#include <algorithm>
#include <limits>

#include "compile/arena.h"
#include "compile/at_exit.h"
#include "core/copy_bytes.h"
#include "core/interrupt.h"
#include "core/tensors.h"

namespace rushlight::tracing {
namespace {

/// A larger arena goes back to the allocator after each run, since other work may need the memory.
constexpr std::int64_t kLargestKeptArena = std::int64_t{64} << 20;
/// OpenBLAS reads a little past the end of a vector.
constexpr std::int64_t kArenaMargin = 64;
constexpr std::int64_t kLargestStaged = std::int64_t{256} << 10;
/// Fewer launches cost no more than replaying a recording of them does.
constexpr std::size_t kFewestRecorded = 3;

constexpr OperatorInfo kFused = {"compiled.fused", "", CallForm::Functional, {}};
constexpr OperatorInfo kGraph = {"compiled.graph", "", CallForm::Functional, {}};

/// Lets a profiler see the work as an operator.
template <class Work>
void run_as(const OperatorInfo& info, const Work& work) {
  if (!is_any_thread_watched()) return work();
  const CallScope scope(info, nullptr);
  work();
}

}  // namespace

Executor::Executor(Program program) {
  for (const BufferId arena : lay_out_arenas(program)) arenas_.push_back({arena, std::nullopt});
  buffers_ = std::move(program.buffers);
  std::vector<bool> is_used(buffers_.size());
  for (Step& step : program.steps) {
    jobs_.push_back(job_of(std::move(step)));
    for (const Access& access : jobs_.back().accesses) is_used[access.place.buffer] = true;
  }
  bool uses_gpu = false;
  for (BufferId id = 0; id < buffers_.size(); ++id) {
    if (!is_used[id]) continue;
    if (buffers_[id].content.defined()) constants_.push_back(id);
    uses_gpu |= !buffers_[id].device.is_cpu();
    bytes_ += buffers_[id].bytes;
  }
  // Nothing says how long a pause takes. It may wait for another thread, or another process.
  const bool pauses =
      std::ranges::any_of(jobs_, [](const Job& job) { return job.task == nullptr; });
  if (uses_gpu || pauses) bytes_ = std::numeric_limits<std::int64_t>::max();
}

Executor::Job Executor::job_of(Step step) const {
  if (const auto* pause = std::get_if<Pause>(&step)) return {.pause = *pause};
  Job job{.is_pass = std::holds_alternative<Pass>(step), .accesses = accesses_of(step)};
  const auto device_of = [&](const Access& access) { return buffers_[access.place.buffer].device; };
  const Device device = job.accesses.empty() ? kCPU : device_of(job.accesses[0]);
  const bool is_on_one_gpu =
      !device.is_cpu() &&
      std::ranges::count(job.accesses, device, device_of) == std::ssize(job.accesses);
  if (is_on_one_gpu && (job.is_pass || !std::get<WholeCall>(step).needs_host)) job.gpu = device;
  job.task = job.is_pass ? make_task(std::get<Pass>(std::move(step)))
                         : make_task(std::get<WholeCall>(std::move(step)), buffers_);
  return job;
}

void Executor::schedule() {
  stretches_.clear();
  for (std::size_t begin = 0, end = 0; begin < jobs_.size(); begin = end) {
    const std::optional<Device> gpu = jobs_[begin].gpu;
    std::vector<BufferId> used;
    for (; end < jobs_.size() && jobs_[end].gpu == gpu; ++end) {
      for (const Access& access : jobs_[end].accesses) used.push_back(access.place.buffer);
    }
    const bool is_recorded = gpu && end - begin >= kFewestRecorded;
    stretches_.push_back(
        {begin, end, is_recorded ? std::make_unique<Recordings>(*gpu, std::move(used)) : nullptr});
  }
  needs_schedule_ = false;
}

std::optional<Access> Executor::read_worth_staging(BufferId id) const {
  const Buffer& buffer = buffers_[id];
  if (buffer.role != Buffer::Role::Outside) return std::nullopt;
  std::int64_t offset = buffer.bytes;
  int reads = 0;
  for (const Job& job : jobs_) {
    // Code that is not traced may write anywhere.
    if (job.task == nullptr) return std::nullopt;
    for (const Access& access : job.accesses) {
      if (access.place.buffer != id) continue;
      if (access.writes) return std::nullopt;
      offset = std::min(offset, access.place.offset);
      ++reads;
    }
  }
  const std::int64_t bytes = buffer.bytes - offset;
  if (reads < 2 || bytes > kLargestStaged) return std::nullopt;
  return Access{{id, offset}, bytes, false};
}

void Executor::settle(BufferId restless) {
  const auto touches = [&](const Access& access) { return access.place.buffer == restless; };
  if (std::ranges::any_of(staged_, touches, &Staged::read)) return;
  if (const std::optional<Access> read = read_worth_staging(restless)) {
    const Buffer& buffer = buffers_[restless];
    staged_.push_back({*read, Storage::allocate(buffer.device, buffer.bytes)});
    return;
  }
  for (Job& job : jobs_) {
    if (std::ranges::any_of(job.accesses, touches)) job.gpu.reset();
  }
}

void Executor::stage_arguments() {
  for (const auto& [read, storage] : staged_) {
    std::byte*& base = bases_[read.place.buffer];
    copy_bytes(*storage->backend(), storage->data() + read.place.offset, base + read.place.offset,
               read.bytes);
    base = storage->data();
  }
}

void Executor::run(std::span<std::byte*> bases, FunctionRef<void(const Pause&)> pause) {
  bases_ = bases;
  for (const BufferId id : constants_) bases_[id] = elements_of(buffers_[id].content).data;
  if (needs_schedule_) schedule();
  const AtExit release([this] {
    for (auto& [buffer, storage] : arenas_) {
      if (buffers_[buffer].bytes > kLargestKeptArena) storage.reset();
    }
  });
  for (auto& [buffer, storage] : arenas_) {
    if (!storage)
      storage = Storage::allocate(buffers_[buffer].device, buffers_[buffer].bytes + kArenaMargin);
    bases_[buffer] = (*storage)->data();
  }
  stage_arguments();

  for (Stretch& stretch : stretches_) {
    if (stretch.recordings == nullptr) {
      run_jobs(stretch, pause);
      continue;
    }
    const Recordings::Advice advice = stretch.recordings->consider(bases_);
    if (advice == Recordings::Advice::Record) record(stretch);
    if (advice == Recordings::Advice::Rearrange) {
      for (const BufferId buffer : stretch.recordings->restless_buffers()) settle(buffer);
      needs_schedule_ = true;
    }
    if (const RecordedWork* work = stretch.recordings->current()) {
      run_as(kGraph, [&] { work->replay(); });
    } else {
      run_jobs(stretch, pause);
    }
  }
}

void Executor::run_jobs(const Stretch& stretch, FunctionRef<void(const Pause&)> pause) {
  for (std::size_t i = stretch.begin; i < stretch.end; ++i) {
    constexpr std::size_t kJobsPerCheck = 4;
    if (i % kJobsPerCheck == kJobsPerCheck - 1) check_interrupt();
    const Job& job = jobs_[i];
    if (job.is_pass) {
      run_as(kFused, [&] { job.task->run(bases_); });
    } else if (job.task != nullptr) {
      job.task->run(bases_);
    } else {
      pause(job.pause);
    }
  }
}

void Executor::record(Stretch& stretch) {
  std::size_t next = stretch.begin;
  try {
    stretch.recordings->record(workspaces_, [&] {
      for (; next < stretch.end; ++next) {
        workspaces_.reuse();
        jobs_[next].task->run(bases_);
      }
    });
  } catch (const NotRecordable&) {
    // If no job is to blame, all are.
    for (std::size_t i = stretch.begin; i < stretch.end; ++i) {
      if (i == next || next == stretch.end) jobs_[i].gpu.reset();
    }
    needs_schedule_ = true;
  }
}

}  // namespace rushlight::tracing
