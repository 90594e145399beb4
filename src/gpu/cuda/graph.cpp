#include "gpu/cuda/graph.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/fail.h"
#include "gpu/backend.h"
#include "gpu/cuda/module.h"

namespace rushlight::gpu::cuda {

/// Memory that graphs use in turn. A replay in another stream than the last waits for that one.
class GraphWorkspace {
 public:
  GraphWorkspace(GpuBackend& backend, CudaRuntime& runtime)
      : runtime_(runtime), last_stream_(backend.stream()) {
    const std::size_t bytes = runtime.blas_workspace_bytes();
    std::byte* data = runtime.acquire(bytes);
    // Unrecorded, cuBLAS needs no more than it has.
    if (data == nullptr) throw NotRecordable();
    memory_ = {data, bytes};
  }
  GraphWorkspace(const GraphWorkspace&) = delete;
  GraphWorkspace& operator=(const GraphWorkspace&) = delete;
  ~GraphWorkspace() { runtime_.release(memory_.data(), memory_.size()); }

  std::span<std::byte> memory() const { return memory_; }

  /// It is the stream's for what is queued while the lock is held.
  std::unique_lock<std::mutex> take_for(StreamId stream) {
    std::unique_lock lock(mutex_);
    if (stream != last_stream_) runtime_.order(last_stream_, runtime_.stream(stream));
    last_stream_ = stream;
    return lock;
  }

 private:
  CudaRuntime& runtime_;
  std::span<std::byte> memory_;
  std::mutex mutex_;
  StreamId last_stream_;
};

namespace {

struct GraphFunctions {
  VendorLibrary library = VendorLibrary::driver();
  RUSHLIGHT_IMPORT(cuGraphAddChildGraphNode);
  RUSHLIGHT_IMPORT(cuGraphAddKernelNode);
  RUSHLIGHT_IMPORT(cuGraphCreate);
  RUSHLIGHT_IMPORT(cuGraphDestroy);
  RUSHLIGHT_IMPORT(cuGraphExecDestroy);
  RUSHLIGHT_IMPORT(cuGraphInstantiate);
  RUSHLIGHT_IMPORT(cuGraphLaunch);
  RUSHLIGHT_IMPORT(cuStreamBeginCapture);
  RUSHLIGHT_IMPORT(cuStreamEndCapture);
};

const GraphFunctions& api() { return imported<GraphFunctions>(); }

struct DestroyGraph {
  void operator()(CUgraph graph) const noexcept { api().cuGraphDestroy(graph); }
  /// The driver puts this off until queued launches are done.
  void operator()(CUgraphExec graph) const noexcept {
    if (!driver().fork_guard.inherited()) api().cuGraphExecDestroy(graph);
  }
};

template <class Handle>
using OwnedGraph = std::unique_ptr<std::remove_pointer_t<Handle>, DestroyGraph>;

/// A library's routine, which stands among the launches like a kernel.
struct CapturedRoutine final : Kernel {
  OwnedGraph<CUgraph> graph;
};

bool has_loose_edges() {
  int version = 0;
  check("cuDriverGetVersion", driver().cuDriverGetVersion(&version));
  return std::min(version, CUDA_VERSION) >= 12030;
}

/// Lets a kernel start once all groups of the one before it have, which narrows the gap between
/// them.
void link_loosely([[maybe_unused]] CUgraph graph, [[maybe_unused]] CUgraphNode earlier,
                  [[maybe_unused]] CUgraphNode later) {
#if CUDA_VERSION >= 12030
  struct EdgeFunctions {
    VendorLibrary library = VendorLibrary::driver();
    RUSHLIGHT_IMPORT(cuGraphAddDependencies_v2);
  };
  CUgraphEdgeData edge{};
  edge.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC;
  edge.type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
  check("cuGraphAddDependencies",
        imported<EdgeFunctions>().cuGraphAddDependencies_v2(graph, &earlier, &later, &edge, 1));
#endif
}

/// A graph whose nodes run one after another.
class Chain {
 public:
  Chain() {
    CUgraph raw = nullptr;
    check("cuGraphCreate", api().cuGraphCreate(&raw, 0));
    graph_.reset(raw);
  }

  void append(const Launch& launch) {
    const auto* kernel = dynamic_cast<const Module*>(launch.kernel);
    last_ = kernel != nullptr ? add(*kernel, launch)
                              : add(static_cast<const CapturedRoutine&>(*launch.kernel));
    last_is_kernel_ = kernel != nullptr;
  }

  OwnedGraph<CUgraphExec> instantiate() const {
    CUgraphExec raw = nullptr;
    check("cuGraphInstantiate", api().cuGraphInstantiate(&raw, graph_.get(), 0));
    return OwnedGraph<CUgraphExec>(raw);
  }

 private:
  std::size_t dependencies() const { return last_ != nullptr ? 1 : 0; }

  CUgraphNode add(const Module& kernel, const Launch& launch) {
    std::array<void*, 1> parameters = {const_cast<std::byte*>(launch.arguments.data())};
    const CUDA_KERNEL_NODE_PARAMS described = kernel.describe(launch.grid, parameters.data());
    const bool starts_early = last_is_kernel_ && kernel.may_start_early() && has_loose_edges();
    CUgraphNode node = nullptr;
    check("cuGraphAddKernelNode",
          api().cuGraphAddKernelNode(&node, graph_.get(), &last_, starts_early ? 0 : dependencies(),
                                     &described));
    if (starts_early) link_loosely(graph_.get(), last_, node);
    return node;
  }

  CUgraphNode add(const CapturedRoutine& routine) {
    CUgraphNode node = nullptr;
    // A routine that allocates in its stream cannot be part of another graph.
    if (api().cuGraphAddChildGraphNode(&node, graph_.get(), &last_, dependencies(),
                                       routine.graph.get()) != CUDA_SUCCESS)
      throw NotRecordable();
    return node;
  }

  OwnedGraph<CUgraph> graph_;
  CUgraphNode last_ = nullptr;
  bool last_is_kernel_ = false;
};

class GraphWork final : public RecordedWork {
 public:
  GraphWork(GpuBackend& backend, OwnedGraph<CUgraphExec> graph,
            std::shared_ptr<GraphWorkspace> workspace)
      : backend_(backend), workspace_(std::move(workspace)), graph_(std::move(graph)) {}

  void replay() const override {
    auto& runtime = static_cast<CudaRuntime&>(backend_.runtime());
    const ContextScope scope = runtime.enter();
    const StreamId stream = backend_.stream();
    const auto turn = workspace_ ? workspace_->take_for(stream) : std::unique_lock(mutex_);
    check("cuGraphLaunch", api().cuGraphLaunch(graph_.get(), runtime.stream(stream)));
  }

 private:
  GpuBackend& backend_;
  std::shared_ptr<GraphWorkspace> workspace_;
  OwnedGraph<CUgraphExec> graph_;
  /// The driver's graphs serve one thread at a time.
  mutable std::mutex mutex_;
};

}  // namespace

CudaRuntime& GraphRecorder::runtime() const {
  return static_cast<CudaRuntime&>(backend().runtime());
}

CUstream GraphRecorder::capture_stream() {
  if (!stream_) {
    stream_.emplace(resources_.capture_streams.lease([this] {
      CUstream raw = nullptr;
      // Capturing any other kind would forbid all threads the default stream.
      check("cuStreamCreate", driver().cuStreamCreate(&raw, CU_STREAM_NON_BLOCKING));
      return Owned<CUstream>(raw, {runtime().context()});
    }));
  }
  return (*stream_)->get();
}

void GraphRecorder::capture(FunctionRef<void()> routine) {
  auto captured = std::make_unique<CapturedRoutine>();
  CUstream stream = capture_stream();
  const auto end = [&] {
    CUgraph raw = nullptr;
    const CUresult result = api().cuStreamEndCapture(stream, &raw);
    captured->graph.reset(raw);
    return result;
  };
  const std::lock_guard alone(capture_mutex());
  check("cuStreamBeginCapture",
        api().cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
  try {
    routine();
  } catch (...) {
    // If the capture was spoilt, that is why the routine failed.
    if (end() == CUDA_SUCCESS) throw;
    throw NotRecordable();
  }
  if (end() != CUDA_SUCCESS) throw NotRecordable();
  add(*captured_.emplace_back(std::move(captured)), {}, {});
}

std::span<std::byte> GraphRecorder::workspace() {
  if (workspace_ == nullptr) {
    const std::lock_guard lock(resources_.workspaces_mutex);
    std::weak_ptr<GraphWorkspace>& shared = resources_.workspaces[backend().stream()];
    workspace_ = shared.lock();
    if (workspace_ == nullptr) {
      workspace_ = std::make_shared<GraphWorkspace>(backend(), runtime());
      shared = workspace_;
    }
  }
  return workspace_->memory();
}

bool GraphRecorder::are_few(std::span<const Launch> launches) const {
  return captured_.empty() && Recorder::are_few(launches);
}

std::unique_ptr<RecordedWork> GraphRecorder::build(std::span<const Launch> launches) {
  const ContextScope scope = runtime().enter();
  Chain chain;
  for (const Launch& launch : launches) chain.append(launch);
  return std::make_unique<GraphWork>(backend(), chain.instantiate(), std::move(workspace_));
}

}  // namespace rushlight::gpu::cuda
