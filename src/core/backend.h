#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "core/function_ref.h"
#include "core/gauge.h"
#include "core/plans/map.h"
#include "rushlight/device.h"
#include "rushlight/devices.h"

namespace rushlight {

class CachingAllocator;
class FusedKernel;
class RecordedWork;
class StreamControl;

// The work that the kernel families are given; see core/plans. Arguments have been checked by then,
// every tensor is on the back end's device, no output is empty, and an output overlaps nothing
// unless its plan says so.
enum class Reduction : std::uint8_t;
struct AssemblyPlan;
struct AttentionPlan;
struct CholeskyPlan;
struct CompactPlan;
struct ConvolutionPlan;
struct CrossEntropyPlan;
struct CtcPlan;
struct EighPlan;
struct FftPlan;
struct FusedPlan;
struct GatherPlan;
struct GridPlan;
struct LuPlan;
struct MatrixProduct;
struct NormPlan;
struct QrPlan;
struct RandomPlan;
struct ReducePlan;
struct ReflectorPlan;
struct ResamplePlan;
struct RowOrder;
struct RowPlan;
struct RunPlan;
struct SampledProduct;
struct ScanPlan;
struct ScatterPlan;
struct SearchPlan;
struct SortPlan;
struct SparseProduct;
struct SvdPlan;
struct TriangularSystems;
struct UpdatePlan;

/// What a device implements to get every operator: memory, and the kernel families. Work goes to
/// the calling thread's current stream. Every member may be called from many threads at once.
class Backend {
 public:
  explicit Backend(Device device) : device_(device) {}
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  Device device() const { return device_; }
  virtual const DeviceProperties& properties() const = 0;
  bool holds(ScalarType dtype) const {
    return to_real(dtype) != kDouble || properties().has_float64;
  }

  virtual CachingAllocator& allocator() = 0;
  /// The bytes that live tensors hold.
  Gauge& allocated() { return allocated_; }
  /// See `MemoryStats::handles`.
  virtual std::int64_t live_handles() const = 0;

  /// The host memory may be reused on return.
  virtual void upload(std::byte* destination, const std::byte* host, std::size_t bytes) = 0;
  /// Waits for the work before it.
  virtual void download(std::byte* host, const std::byte* source, std::size_t bytes) = 0;
  virtual void synchronize() = 0;
  /// Makes a stream of another library, numbered as DLPack numbers them, wait for the work queued
  /// so far.
  virtual void order_before(std::intptr_t /*foreign_stream*/) { synchronize(); }
  /// Throws the first error that finished kernels have met since the last call.
  virtual void raise_deferred_error() {}
  /// Null on the CPU.
  virtual StreamControl* streams() { return nullptr; }

  /// Calls `work` and keeps what it launches on this thread, none of which runs. Whatever that
  /// throws, `NotRecordable` too, passes through and leaves the device as it was. Not for the CPU.
  virtual std::unique_ptr<RecordedWork> record(FunctionRef<void()> work) = 0;

  /// Whether one pass can do this, and no slower than its parts one by one. It is asked often.
  virtual bool can_fuse(const FusedPlan& plan) const = 0;
  /// For a plan that `can_fuse`, or any other of maps alone.
  virtual std::unique_ptr<FusedKernel> fuse(FusedPlan plan) = 0;

  virtual void map(MapFunction function, const MapPlan& plan) = 0;
  virtual void assemble(const AssemblyPlan& plan) = 0;
  virtual void random(const RandomPlan& plan) = 0;
  virtual void reduce(Reduction reduction, const ReducePlan& plan) = 0;
  virtual void scan(const ScanPlan& plan) = 0;
  virtual void normalize_rows(const RowPlan& plan) = 0;
  virtual void gather(const GatherPlan& plan) = 0;
  virtual void scatter(const ScatterPlan& plan) = 0;
  virtual void compact(const CompactPlan& plan) = 0;
  virtual void number_runs(const RunPlan& plan) = 0;
  virtual void sort(const SortPlan& plan) = 0;
  virtual void search(const SearchPlan& plan) = 0;
  virtual void matrix_product(const MatrixProduct& product) = 0;

  // These two return false if no member of the batch failed, and true if one did or if that is
  // not yet known.
  virtual bool factor_lu(const LuPlan& plan) = 0;
  virtual bool factor_cholesky(const CholeskyPlan& plan) = 0;

  virtual void order_rows(const RowOrder& order) = 0;
  virtual void solve_triangular(const TriangularSystems& systems) = 0;
  virtual void factor_qr(const QrPlan& plan) = 0;
  virtual void apply_reflectors(const ReflectorPlan& plan) = 0;
  virtual void eigh(const EighPlan& plan) = 0;
  virtual void svd(const SvdPlan& plan) = 0;
  virtual void fft(const FftPlan& plan) = 0;
  virtual void sparse_product(const SparseProduct& product) = 0;
  virtual void sampled_product(const SampledProduct& product) = 0;
  virtual void convolve(const ConvolutionPlan& plan) = 0;
  virtual void resample(const ResamplePlan& plan) = 0;
  virtual void sample_grid(const GridPlan& plan) = 0;
  virtual void standardize(const NormPlan& plan) = 0;
  virtual void cross_entropy(const CrossEntropyPlan& plan) = 0;
  virtual void align_labels(const CtcPlan& plan) = 0;
  virtual void attend(const AttentionPlan& plan) = 0;
  virtual void update_parameters(const UpdatePlan& plan) = 0;

 private:
  Device device_;
  Gauge allocated_;
};

/// The back end of any device but `meta`, made at first use and kept until the process ends. Throws
/// a `DeviceError` that says why if there is no such device. Defined in src/dispatch.
Backend& backend_for(Device device);

}  // namespace rushlight
