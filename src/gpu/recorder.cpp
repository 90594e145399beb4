#include "gpu/recorder.h"

#include <array>
#include <utility>

#include "core/backlog.h"
#include "core/fail.h"
#include "core/queued_work.h"
#include "gpu/backend.h"

namespace rushlight::gpu {
namespace {

constinit thread_local Recorder* current_recorder = nullptr;

}  // namespace

RecorderScope::RecorderScope(Recorder* recorder)
    : outer_(std::exchange(current_recorder, recorder)) {}

RecorderScope::~RecorderScope() { current_recorder = outer_; }

class Recorder::Result final : public RecordedWork {
 public:
  explicit Result(GpuBackend& backend) : backend_(backend) {}
  Result(const Result&) = delete;
  Result& operator=(const Result&) = delete;
  ~Result() override {
    if (constants.empty()) return;
    try {
      const RecorderScope unrecorded(nullptr);
      backend_.synchronize();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next wait reports it.
    }
    for (const MemoryBlock* block : constants) {
      if (block != nullptr) backend_.allocator().free(block);
    }
  }

  void replay() const override {
    prepare_stream_work();
    const QueuedWork queued(backend_.device(), "graph");
    if (built != nullptr) return built->replay();
    for (const Launch& launch : launches)
      backend_.runtime().launch(*launch.kernel, launch.grid, launch.arguments, backend_.stream());
  }

  std::vector<const MemoryBlock*> constants;
  std::vector<Launch> launches;
  /// Takes the place of the launches.
  std::unique_ptr<RecordedWork> built;

 private:
  GpuBackend& backend_;
};

Recorder::Recorder(GpuBackend& backend)
    : backend_(backend), result_(std::make_unique<Result>(backend)) {}

Recorder::~Recorder() = default;

std::unique_ptr<RecordedWork> Recorder::record(FunctionRef<void()> work) {
  prepare_stream_work();
  const QueuedWork untimed;
  {
    const RecorderScope recording(this);
    work();
  }
  if (!are_few(result_->launches)) result_->built = build(std::exchange(result_->launches, {}));
  // They were uploaded in this stream, and a replay may be in another.
  if (!result_->constants.empty()) backend_.runtime().wait(backend_.stream());
  return std::move(result_);
}

Recorder* Recorder::of(const Runtime& runtime) {
  Recorder* recorder = current_recorder;
  if (recorder != nullptr && &recorder->backend_.runtime() != &runtime) throw NotRecordable();
  return recorder;
}

void Recorder::add(const Kernel& kernel, Grid grid, std::span<const std::byte> arguments) {
  const bool spills = std::ssize(arguments) > backend_.limits().max_argument_bytes;
  const std::array block = {spills ? add_constant(arguments) : nullptr};
  if (spills) arguments = std::as_bytes(std::span(block));
  result_->launches.push_back({&kernel, grid, {arguments.begin(), arguments.end()}});
}

std::byte* Recorder::add_constant(std::span<const std::byte> bytes) {
  const RecorderScope unrecorded(nullptr);
  const MemoryBlock*& kept = result_->constants.emplace_back();
  const auto [address, block] = backend_.allocator().allocate(bytes.size(), backend_.stream());
  if (address == nullptr)
    fail<OutOfMemoryError>("out of memory: {} has no room for recorded work", backend_.device());
  kept = block;
  backend_.upload(address, bytes.data(), bytes.size());
  return address;
}

void prepare_stream_work() {
  if (current_recorder != nullptr) throw NotRecordable();
  clear_backlog();
}

}  // namespace rushlight::gpu
