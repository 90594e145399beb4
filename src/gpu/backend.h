#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>

#include "core/backend.h"
#include "core/divisions.h"
#include "core/function_ref.h"
#include "core/plan_cache.h"
#include "gpu/fault_log.h"
#include "gpu/kernel_cache.h"
#include "gpu/runtime.h"

namespace rushlight::gpu {

/// See gpu/builder.h.
template <class K>
concept KernelDefinition = requires(const K kernel, const typename K::Arguments arguments) {
  { kernel.group_size() } -> std::convertible_to<int>;
  kernel.trace(arguments);
};

/// The groups to run along each axis: any number below 2^32, whatever the device's limits.
struct Groups {
  std::int64_t x = 1;
  std::int64_t y = 1;
  std::int64_t z = 1;
};

/// The kernel families, for any GPU that has a `Runtime`.
class GpuBackend : public Backend {
 public:
  GpuBackend(Device device, std::unique_ptr<Runtime> runtime);

  Runtime& runtime() const { return *runtime_; }
  const Limits& limits() const { return limits_; }
  const FaultLog& faults() const { return faults_; }
  /// The calling thread's.
  StreamId stream() const { return current_stream(device()); }

  /// Queues a kernel, which is traced and compiled the first time that its key is seen.
  template <KernelDefinition K>
  void launch(const K& kernel, const Groups& groups, const typename K::Arguments& arguments) {
    static_assert(std::is_empty_v<K> || std::has_unique_object_representations_v<K>,
                  "a key is compared byte by byte, so it may hold no padding and no real number");
    static char kind;
    const std::string_view key(reinterpret_cast<const char*>(&kernel),
                               std::is_empty_v<K> ? 0 : sizeof(K));
    const auto bytes = std::as_bytes(std::span(&arguments, 1));
    const auto build = [&] {
      return load(kernel.group_size(), bytes, [&] { kernel.trace(arguments); });
    };
    dispatch(kernels().get(&kind, key, build), groups, bytes.data());
  }

  // The parts of `launch`, for a kernel whose key or arguments have no fixed size.
  KernelCache& kernels() { return kernels_; }
  LoadedKernel load(int group_size, std::span<const std::byte> arguments, FunctionRef<void()> body);
  void dispatch(const LoadedKernel& loaded, const Groups& groups, const std::byte* arguments);

  const DeviceProperties& properties() const override { return runtime_->properties(); }
  CachingAllocator& allocator() override { return allocator_; }
  PlanCache& plans() override { return plans_; }
  std::int64_t live_handles() const override { return runtime_->live_handles(); }

  void upload(std::byte* destination, const std::byte* host, std::size_t bytes) override;
  void download(std::byte* host, const std::byte* source, std::size_t bytes) override;
  void synchronize() override { runtime_->wait_for_all(); }
  void raise_deferred_error() override { faults_.raise_any(); }
  StreamControl* streams() override;

  std::unique_ptr<RecordedWork> record(FunctionRef<void()> work) override;

  // Those of `Backend` lead here, unless a kind of GPU has a better way.
  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): those cannot be virtual
  virtual bool can_fuse(const FusedPlan& plan) const;
  virtual std::unique_ptr<FusedKernel> fuse(const FusedPlan& plan);

  virtual void map(MapFunction function, const MapPlan& plan);
  virtual void assemble(const AssemblyPlan& plan);
  virtual void random(const RandomPlan& plan);
  virtual void reduce(Reduction reduction, const ReducePlan& plan);
  virtual void scan(const ScanPlan& plan);
  virtual void normalize_rows(const RowPlan& plan);
  virtual void gather(const GatherPlan& plan);
  virtual void scatter(const ScatterPlan& plan);
  virtual void compact(const CompactPlan& plan);
  virtual void number_runs(const RunPlan& plan);
  virtual void sort(const SortPlan& plan);
  virtual void search(const SearchPlan& plan);
  virtual void matrix_product(const MatrixProduct& product);
  virtual bool factor_lu(const LuPlan& plan);
  virtual void order_rows(const RowOrder& order);
  virtual bool factor_cholesky(const CholeskyPlan& plan);
  virtual void solve_triangular(const TriangularSystems& systems);
  virtual void factor_qr(const QrPlan& plan);
  virtual void apply_reflectors(const ReflectorPlan& plan);
  virtual void eigh(const EighPlan& plan);
  virtual void svd(const SvdPlan& plan);
  virtual void fft(const FftPlan& plan);
  virtual void sparse_product(const SparseProduct& product);
  virtual void sampled_product(const SampledProduct& product);
  virtual void convolve(const ConvolutionPlan& plan);
  virtual void resample(const ResamplePlan& plan);
  virtual void sample_grid(const GridPlan& plan);
  virtual void standardize(const NormPlan& plan);
  virtual void cross_entropy(const CrossEntropyPlan& plan);
  virtual void align_labels(const CtcPlan& plan);
  virtual void attend(const AttentionPlan& plan);
  virtual void update_parameters(const UpdatePlan& plan);
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

 private:
  std::unique_ptr<Runtime> runtime_;
  Limits limits_;
  CachingAllocator allocator_;
  KernelCache kernels_;
  FaultLog faults_;
  PlanCache plans_;
};

}  // namespace rushlight::gpu
