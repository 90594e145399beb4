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
class PlanCache;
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
  virtual PlanCache& plans() = 0;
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

  // The kernel families. They are not virtual, since a table would name them all, and a static
  // link could then drop none. dispatch/families.cpp leads each to the CPU's or to a GPU's.

  /// Whether one pass can do this, and no slower than its parts one by one. It is asked often.
  bool can_fuse(const FusedPlan& plan) const;
  /// For a plan that `can_fuse`, or any other of maps alone.
  std::unique_ptr<FusedKernel> fuse(const FusedPlan& plan);

  void map(MapFunction function, const MapPlan& plan);
  void assemble(const AssemblyPlan& plan);
  void random(const RandomPlan& plan);
  void reduce(Reduction reduction, const ReducePlan& plan);
  void scan(const ScanPlan& plan);
  void normalize_rows(const RowPlan& plan);
  void gather(const GatherPlan& plan);
  void scatter(const ScatterPlan& plan);
  void compact(const CompactPlan& plan);
  void number_runs(const RunPlan& plan);
  void sort(const SortPlan& plan);
  void search(const SearchPlan& plan);
  void matrix_product(const MatrixProduct& product);

  // These two return false if no member of the batch failed, and true if one did or if that is
  // not yet known.
  bool factor_lu(const LuPlan& plan);
  bool factor_cholesky(const CholeskyPlan& plan);

  void order_rows(const RowOrder& order);
  void solve_triangular(const TriangularSystems& systems);
  void factor_qr(const QrPlan& plan);
  void apply_reflectors(const ReflectorPlan& plan);
  void eigh(const EighPlan& plan);
  void svd(const SvdPlan& plan);
  void fft(const FftPlan& plan);
  void sparse_product(const SparseProduct& product);
  void sampled_product(const SampledProduct& product);
  void convolve(const ConvolutionPlan& plan);
  void resample(const ResamplePlan& plan);
  void sample_grid(const GridPlan& plan);
  void standardize(const NormPlan& plan);
  void cross_entropy(const CrossEntropyPlan& plan);
  void align_labels(const CtcPlan& plan);
  void attend(const AttentionPlan& plan);
  void update_parameters(const UpdatePlan& plan);

 private:
  Device device_;
  Gauge allocated_;
};

/// The back end of any device but `meta`, made at first use and kept until the process ends. Throws
/// a `DeviceError` that says why if there is no such device. Defined in src/dispatch.
Backend& backend_for(Device device);

}  // namespace rushlight
