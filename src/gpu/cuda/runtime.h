#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "gpu/cuda/driver.h"
#include "gpu/handle_pool.h"
#include "gpu/recorder.h"
#include "gpu/runtime.h"

namespace rushlight::gpu::cuda {

/// A handle is leased only while work is being queued, which a stream takes from one thread at a
/// time anyway. A second one would gain nothing, and each of cuBLAS's holds tens of megabytes.
inline constexpr std::size_t kHandlesPerPool = 1;

/// One device, in its primary context, which other libraries of the process share. Stream 0 is the
/// legacy default stream, so it is ordered with theirs. The others do not wait for it.
class CudaRuntime final : public Runtime {
 public:
  explicit CudaRuntime(int index);

  /// Hold this around every call to the driver or to a vendor library.
  ContextScope enter() const { return ContextScope(context_.get()); }
  CUcontext context() const { return context_.get(); }
  /// Call this inside `enter`. A thread that is recording gets no stream, but `NotRecordable`.
  CUstream stream(StreamId id) {
    prepare_stream_work();
    return id == 0 ? CU_STREAM_LEGACY : other_stream(id);
  }
  /// The number of a stream, which it is given now if it is another library's.
  StreamId number(CUstream stream);
  HandleCount& handle_count() { return handle_count_; }
  int compute_capability() const { return compute_capability_; }
  /// What cuBLAS's manual recommends, and takes by itself.
  std::size_t blas_workspace_bytes() const {
    return std::size_t{compute_capability_ >= 90 ? 32U : 4U} << 20;
  }

  /// Loads what `compile` gave. Each launch adds that much shared memory to what it declares.
  std::unique_ptr<Kernel> load_image(const std::string& image, int group_size, int shared_bytes);

  /// Makes `later` wait for the work that is now in `earlier`.
  void order(StreamId earlier, CUstream later);

  const DeviceProperties& properties() const override { return properties_; }
  const Limits& limits() const override { return limits_; }
  std::int64_t live_handles() const override { return handle_count_; }

  std::byte* acquire(std::size_t bytes) override;
  void release(std::byte* segment, std::size_t bytes) noexcept override;

  std::unique_ptr<Kernel> load(const KernelSource& source) override;
  void launch(const Kernel& kernel, Grid grid, std::span<const std::byte> arguments,
              StreamId id) override;
  void upload(std::byte* destination, const std::byte* host, std::size_t bytes,
              StreamId id) override;
  void download(std::byte* host, const std::byte* source, std::size_t bytes, StreamId id) override;
  void wait(StreamId id) override;
  void wait_for_all() override;
  std::unique_ptr<Signal> make_signal() override;

 private:
  struct ReleaseContext {
    void operator()(CUcontext context) const noexcept;
    CUdevice device;
  };
  using PrimaryContext = std::unique_ptr<std::remove_pointer_t<CUcontext>, ReleaseContext>;

  /// A word of host memory that kernels can reach.
  class MappedWord {
   public:
    explicit MappedWord(CUcontext context);
    std::byte* host() const { return host_.get(); }
    std::byte* address() const { return address_; }

   private:
    Owned<std::byte*> host_;
    std::byte* address_ = nullptr;
  };

  static PrimaryContext retain_context(CUdevice device);
  CUstream other_stream(StreamId id);

  CUdevice device_;
  PrimaryContext context_;
  int compute_capability_;
  DeviceProperties properties_;
  Limits limits_;

  HandleCount handle_count_ = 0;
  HandlePool<Owned<CUevent>> events_{handle_count_, kHandlesPerPool};
  HandlePool<MappedWord> signals_;
  std::mutex streams_mutex_;
  std::map<StreamId, Owned<CUstream>> streams_;
  /// From `kFirstExternalStream` on.
  std::vector<CUstream> external_streams_;
};

}  // namespace rushlight::gpu::cuda
