// The build does not need NCCL's header. The types and numbers here are those of nccl.h in release
// 2.28; the newest of them, the mean and bfloat16, came with 2.10.

#include "gpu/cuda/nccl.h"

#include <bit>

#include "core/fail.h"
#include "gpu/cuda/driver.h"
#include "rushlight/streams.h"

namespace rushlight::gpu::cuda {
namespace {

using Comm = struct NcclComm*;
/// As an argument it is passed by value.
struct UniqueId {
  NcclId bytes;
};

constexpr int kSum = 0;
constexpr int kMean = 4;
constexpr int kBytes = 1;

int type_number(ScalarType dtype) {
  switch (to_real(dtype)) {
    case kInt8: return 0;
    case kUInt8: return kBytes;
    case kInt32: return 2;
    case kUInt32: return 3;
    case kInt64: return 4;
    case kUInt64: return 5;
    case kHalf: return 6;
    case kFloat: return 7;
    case kDouble: return 8;
    case kBFloat16: return 9;
    default: fail<DTypeError>("NCCL cannot add {}", dtype);
  }
}

std::size_t real_count(const Tensor& tensor) {
  return tensor.numel() * (tensor.is_complex() ? 2 : 1);
}

struct Nccl {
  /// Calling it throws if it fails.
  template <class... Parameters>
  struct Function {
    Function(const Nccl& owner, const char* symbol)
        : nccl(owner), name(symbol), address(owner.library.find<int(Parameters...)>(symbol)) {}

    void operator()(Parameters... arguments) const { nccl.check(name, address(arguments...)); }

    const Nccl& nccl;
    const char* name;
    int (*address)(Parameters...);
  };

  void check(const char* call, int result) const {
    if (result == 0) return;
    fail<DeviceError>("{} failed: {}; the backend \"gloo\" does without NCCL", call,
                      error_string(result));
  }

  VendorLibrary library{"nccl", {.cuda12 = 2, .cuda13 = 2}};
  const char* (*error_string)(int) = library.find<const char*(int)>("ncclGetErrorString");
  Function<UniqueId*> get_unique_id{*this, "ncclGetUniqueId"};
  Function<Comm*, int, UniqueId, int> init_rank{*this, "ncclCommInitRank"};
  Function<Comm> abort{*this, "ncclCommAbort"};
  Function<Comm, int*> get_async_error{*this, "ncclCommGetAsyncError"};
  Function<> group_start{*this, "ncclGroupStart"};
  Function<> group_end{*this, "ncclGroupEnd"};
  Function<const void*, std::size_t, int, int, Comm, CUstream> send{*this, "ncclSend"};
  Function<void*, std::size_t, int, int, Comm, CUstream> receive{*this, "ncclRecv"};
  Function<const void*, void*, std::size_t, int, Comm, CUstream> all_gather{*this, "ncclAllGather"};
  using WithOneMore = Function<const void*, void*, std::size_t, int, int, Comm, CUstream>;
  WithOneMore broadcast{*this, "ncclBroadcast"};
  WithOneMore all_reduce{*this, "ncclAllReduce"};
  WithOneMore reduce_scatter{*this, "ncclReduceScatter"};
  Function<const void*, void*, std::size_t, int, int, int, Comm, CUstream> reduce{*this,
                                                                                  "ncclReduce"};
};

const Nccl& nccl() { return imported<Nccl>(); }

CUdevice handle_of(Device device) {
  CUdevice handle = 0;
  check("cuDeviceGet", driver().cuDeviceGet(&handle, device.index()));
  return handle;
}

/// The device's back end holds it for good, so no reference need be kept.
CUcontext primary_context(Device device) {
  CUcontext context = nullptr;
  check("cuDevicePrimaryCtxRetain", driver().cuDevicePrimaryCtxRetain(&context, handle_of(device)));
  driver().cuDevicePrimaryCtxRelease(handle_of(device));
  return context;
}

class NcclCommunicator final : public Communicator {
 public:
  NcclCommunicator(Device device, const NcclId& id, int rank, int size)
      : device_(device), context_(primary_context(device)) {
    // NCCL takes its GPU from the current context.
    const ContextScope scope(context_);
    nccl().init_rank(&comm_, size, {id}, rank);
  }
  NcclCommunicator(const NcclCommunicator&) = delete;
  NcclCommunicator& operator=(const NcclCommunicator&) = delete;
  /// Unlike ncclCommDestroy, this waits for no other rank.
  ~NcclCommunicator() override { nccl().abort.address(comm_); }

  void exchange(ArrayRef<Transfer> sends, ArrayRef<Transfer> receives) override {
    queue([&](CUstream stream) {
      nccl().group_start();
      try {
        for (const auto& [rank, data] : sends)
          nccl().send(data.data_ptr(), data.nbytes(), kBytes, rank, comm_, stream);
        for (const auto& [rank, data] : receives)
          nccl().receive(data.data_ptr(), data.nbytes(), kBytes, rank, comm_, stream);
      } catch (...) {
        nccl().group_end.address();
        throw;
      }
      nccl().group_end();
    });
  }

  void broadcast(const Tensor& data, int root) override {
    queue([&](CUstream stream) {
      nccl().broadcast(data.data_ptr(), data.data_ptr(), data.nbytes(), kBytes, root, comm_,
                       stream);
    });
  }

  void all_gather(const Tensor& output, const Tensor& input) override {
    queue([&](CUstream stream) {
      nccl().all_gather(input.data_ptr(), output.data_ptr(), input.nbytes(), kBytes, comm_, stream);
    });
  }

  void all_reduce(const Tensor& data, bool averages) override {
    queue([&](CUstream stream) {
      nccl().all_reduce(data.data_ptr(), data.data_ptr(), real_count(data),
                        type_number(data.dtype()), averages ? kMean : kSum, comm_, stream);
    });
  }

  void reduce(const Tensor& data, bool averages, int root) override {
    queue([&](CUstream stream) {
      nccl().reduce(data.data_ptr(), data.data_ptr(), real_count(data), type_number(data.dtype()),
                    averages ? kMean : kSum, root, comm_, stream);
    });
  }

  void reduce_scatter(const Tensor& output, const Tensor& input, bool averages) override {
    queue([&](CUstream stream) {
      nccl().reduce_scatter(input.data_ptr(), output.data_ptr(), real_count(output),
                            type_number(output.dtype()), averages ? kMean : kSum, comm_, stream);
    });
  }

 private:
  template <class Calls>
  void queue(const Calls& calls) {
    const auto stream = std::bit_cast<CUstream>(get_current_stream(device_).native_handle());
    const ContextScope scope(context_);
    int earlier = 0;
    nccl().get_async_error(comm_, &earlier);
    nccl().check("an earlier call of NCCL", earlier);
    calls(stream);
  }

  Device device_;
  CUcontext context_;
  Comm comm_ = nullptr;
};

}  // namespace

const std::string& nccl_problem() {
  static const std::string& problem = *new std::string([]() -> std::string {
    try {
      nccl();
      return {};
    } catch (const DeviceError&) {
      return "libnccl.so.2 could not be loaded; run: pip install nvidia-nccl-cu13 (or -cu12)";
    }
  }());
  return problem;
}

GpuIdentity identity_of(Device device) {
  // Unlike its second version, this one gives all parts of a divided GPU one identity, as NCCL
  // does.
  static const auto get = driver().library.find<CUresult(CUuuid*, CUdevice)>("cuDeviceGetUuid");
  CUuuid identity{};
  check("cuDeviceGetUuid", get(&identity, handle_of(device)));
  // NCCL takes ranks with different values here to be on different machines, and so GPUs.
  const std::string_view host = environment("NCCL_HOSTID");
  auto words = std::bit_cast<std::array<std::uint64_t, 2>>(identity);
  for (const unsigned char letter : host) words[0] = words[0] * 257 + letter;
  return std::bit_cast<GpuIdentity>(words);
}

NcclId make_nccl_id() {
  UniqueId id{};
  nccl().get_unique_id(&id);
  return id.bytes;
}

std::unique_ptr<Communicator> make_communicator(Device device, const NcclId& id, int rank,
                                                int size) {
  return std::make_unique<NcclCommunicator>(device, id, rank, size);
}

}  // namespace rushlight::gpu::cuda
