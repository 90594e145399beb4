#include "gpu/cuda/streams.h"

#include <bit>

#include "core/fail.h"
#include "core/interrupt.h"

namespace rushlight::gpu::cuda {
namespace {

struct StreamFunctions {
  VendorLibrary library = VendorLibrary::driver();
  RUSHLIGHT_IMPORT(cuEventQuery);
  RUSHLIGHT_IMPORT(cuEventSynchronize);
  RUSHLIGHT_IMPORT(cuMemHostRegister);
  RUSHLIGHT_IMPORT(cuMemHostUnregister);
  RUSHLIGHT_IMPORT(cuStreamGetCtx);
  RUSHLIGHT_IMPORT(cuStreamQuery);
  /// By its first name, since drivers before 12.8 lack the one that later headers give it.
  decltype(::cuEventElapsedTime)* elapsed_time =
      library.find<decltype(::cuEventElapsedTime)>("cuEventElapsedTime");
};

const StreamFunctions& api() { return imported<StreamFunctions>(); }

bool is_ready(const char* call, CUresult result) {
  if (result != CUDA_ERROR_NOT_READY) check(call, result);
  return result == CUDA_SUCCESS;
}

class EventMarker final : public Marker {
 public:
  EventMarker(CudaRuntime& runtime, bool timed) : runtime_(runtime) {
    CUevent raw = nullptr;
    check("cuEventCreate",
          driver().cuEventCreate(&raw, timed ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING));
    event_ = Owned<CUevent>(raw, {runtime.context()});
    ++runtime.handle_count();
  }
  EventMarker(const EventMarker&) = delete;
  EventMarker& operator=(const EventMarker&) = delete;
  ~EventMarker() override { --runtime_.handle_count(); }

  CUevent get() const { return event_.get(); }

  bool is_passed() override {
    const ContextScope scope = runtime_.enter();
    return is_ready("cuEventQuery", api().cuEventQuery(get()));
  }

  void wait() override {
    prepare_stream_work();
    // The driver's own wait polls too.
    while (is_awaiting_interruptibly() && !is_passed()) check_interrupt();
    const ContextScope scope = runtime_.enter();
    check("cuEventSynchronize", api().cuEventSynchronize(get()));
  }

  double milliseconds_until(const Marker& other) const override {
    const ContextScope scope = runtime_.enter();
    float span = 0;
    check("cuEventElapsedTime",
          api().elapsed_time(&span, get(), static_cast<const EventMarker&>(other).get()));
    return span;
  }

 private:
  CudaRuntime& runtime_;
  Owned<CUevent> event_;
};

class LockedPages final : public HostMapping {
 public:
  explicit LockedPages(CudaRuntime& runtime) : runtime_(runtime) {}
  LockedPages(const LockedPages&) = delete;
  LockedPages& operator=(const LockedPages&) = delete;
  ~LockedPages() override {
    try {
      const ContextScope scope = runtime_.enter();
      const std::shared_lock no_capture(capture_mutex());
      if (owned_ != nullptr) api().cuMemHostUnregister(owned_);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): see `Release`.
    }
  }

  /// Returns whether they are locked, perhaps by another device's mapping of the same memory.
  bool lock(std::byte* host, std::size_t bytes) {
    const CUresult result = api().cuMemHostRegister(host, bytes, CU_MEMHOSTREGISTER_PORTABLE);
    if (result == CUDA_SUCCESS) owned_ = host;
    return result == CUDA_SUCCESS || result == CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
  }

  void queue_upload(std::byte* destination, const std::byte* host, std::size_t bytes,
                    StreamId stream) override {
    const ContextScope scope = runtime_.enter();
    check("cuMemcpyHtoDAsync", driver().cuMemcpyHtoDAsync(std::bit_cast<CUdeviceptr>(destination),
                                                          host, bytes, runtime_.stream(stream)));
  }

  void queue_download(std::byte* host, const std::byte* source, std::size_t bytes,
                      StreamId stream) override {
    const ContextScope scope = runtime_.enter();
    check("cuMemcpyDtoHAsync", driver().cuMemcpyDtoHAsync(host, std::bit_cast<CUdeviceptr>(source),
                                                          bytes, runtime_.stream(stream)));
  }

 private:
  CudaRuntime& runtime_;
  std::byte* owned_ = nullptr;
};

}  // namespace

CUstream stream_at(std::intptr_t address) {
  constexpr std::intptr_t kFirstPageEnd = 4096;
  if (address < kFirstPageEnd)
    fail<ValueError>("the stream is {}; expected the address of a CUDA stream", address);
  return std::bit_cast<CUstream>(address);
}

std::shared_ptr<Marker> CudaStreams::mark(StreamId stream, bool timed) {
  const ContextScope scope = runtime_.enter();
  auto marker = std::make_shared<EventMarker>(runtime_, timed);
  check("cuEventRecord", driver().cuEventRecord(marker->get(), runtime_.stream(stream)));
  return marker;
}

void CudaStreams::queue_wait(StreamId stream, const Marker& marker) {
  const ContextScope scope = runtime_.enter();
  CUevent event = static_cast<const EventMarker&>(marker).get();
  check("cuStreamWaitEvent", driver().cuStreamWaitEvent(runtime_.stream(stream), event, 0));
}

bool CudaStreams::is_idle(StreamId stream) {
  const ContextScope scope = runtime_.enter();
  return is_ready("cuStreamQuery", api().cuStreamQuery(runtime_.stream(stream)));
}

std::unique_ptr<HostMapping> CudaStreams::map_host(std::byte* host, std::size_t bytes) {
  const ContextScope scope = runtime_.enter();
  auto pages = std::make_unique<LockedPages>(runtime_);
  return pages->lock(host, bytes) ? std::move(pages) : nullptr;
}

std::intptr_t CudaStreams::handle_of(StreamId stream) {
  const ContextScope scope = runtime_.enter();
  return stream == 0 ? 0 : std::bit_cast<std::intptr_t>(runtime_.stream(stream));
}

StreamId CudaStreams::adopt(std::intptr_t handle) {
  if (handle == 0 || handle == std::bit_cast<std::intptr_t>(CU_STREAM_LEGACY)) return 0;
  const ContextScope scope = runtime_.enter();
  CUstream stream = stream_at(handle);
  CUcontext context = nullptr;
  check("cuStreamGetCtx", api().cuStreamGetCtx(stream, &context));
  if (context != runtime_.context())
    fail<DeviceError>(
        "the stream is of another device or context; expected this device's primary one");
  return runtime_.number(stream);
}

}  // namespace rushlight::gpu::cuda
