#include "cpu/backend.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "core/caching_allocator.h"
#include "core/fail.h"
#include "core/fork.h"
#include "core/recorded_work.h"
#include "cpu/assemble.h"
#include "cpu/attention.h"
#include "cpu/class_losses.h"
#include "cpu/compact.h"
#include "cpu/convolution.h"
#include "cpu/fft.h"
#include "cpu/fused.h"
#include "cpu/indexed.h"
#include "cpu/instruction_set.h"
#include "cpu/lu.h"
#include "cpu/machine.h"
#include "cpu/map.h"
#include "cpu/matrix_product.h"
#include "cpu/qr.h"
#include "cpu/random.h"
#include "cpu/reduce.h"
#include "cpu/resample.h"
#include "cpu/rows.h"
#include "cpu/scan.h"
#include "cpu/sort.h"
#include "cpu/sparse_product.h"
#include "cpu/spectral.h"
#include "cpu/standardize.h"
#include "cpu/triangular.h"
#include "cpu/update.h"

namespace rushlight::cpu {
namespace {

/// Segments straight from the kernel, in huge pages where it allows: they need far fewer faults.
class PageSource final : public InheritableSource {
 public:
  std::byte* acquire(std::size_t bytes) override {
    constexpr std::size_t kHugePage = std::size_t{2} << 20;
    const std::size_t size = mapped_bytes(bytes);
    if (size < bytes || size + kHugePage < size) return nullptr;
    // Only an aligned range gets huge pages, so more is mapped and the ends are given back.
    void* mapped =
        mmap(nullptr, size + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return nullptr;
    const std::size_t lead = -reinterpret_cast<std::uintptr_t>(mapped) % kHugePage;
    std::byte* segment = static_cast<std::byte*>(mapped) + lead;
    if (lead > 0) munmap(mapped, lead);
    munmap(segment + size, kHugePage - lead);
#ifdef MADV_HUGEPAGE
    madvise(segment, size, MADV_HUGEPAGE);
#endif
    return segment;
  }

  void release(std::byte* segment, std::size_t bytes) noexcept override {
    munmap(segment, mapped_bytes(bytes));
  }

 private:
  /// Whole pages, with one to spare, since some kernels of OpenBLAS read just beyond a vector.
  static std::size_t mapped_bytes(std::size_t bytes) {
    const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    return (bytes + page - 1) / page * page + page;
  }
};

class CpuBackend final : public Backend {
 public:
  CpuBackend()
      : Backend(Device(kCPU)),
        properties_{.name = processor_name(),
                    .details = std::string(to_string(instruction_set())),
                    .total_memory = usable_memory()},
        allocator_(pages_, properties_.total_memory / 8) {}

  const DeviceProperties& properties() const override { return properties_; }
  CachingAllocator& allocator() override { return allocator_; }
  std::int64_t live_handles() const override { return 0; }

  void upload(std::byte* destination, const std::byte* host, std::size_t bytes) override {
    std::memcpy(destination, host, bytes);
  }
  void download(std::byte* host, const std::byte* source, std::size_t bytes) override {
    std::memcpy(host, source, bytes);
  }
  void synchronize() override {}

  void map(MapFunction function, const MapPlan& plan) override { cpu::map(function, plan); }

  void assemble(const AssemblyPlan& plan) override { cpu::assemble(plan); }

  void random(const RandomPlan& plan) override { cpu::random(plan); }
  void reduce(Reduction reduction, const ReducePlan& plan) override {
    cpu::reduce(reduction, plan);
  }

  void scan(const ScanPlan& plan) override { cpu::scan(plan); }

  void normalize_rows(const RowPlan& plan) override { cpu::normalize_rows(plan); }

  void gather(const GatherPlan& plan) override { cpu::gather(plan); }

  void scatter(const ScatterPlan& plan) override { cpu::scatter(plan); }

  void compact(const CompactPlan& plan) override { cpu::compact(plan); }

  void number_runs(const RunPlan& plan) override { cpu::number_runs(plan); }

  void sort(const SortPlan& plan) override { cpu::sort(plan); }

  void search(const SearchPlan& plan) override { cpu::search(plan); }

  void matrix_product(const MatrixProduct& product) override { cpu::matrix_product(product); }

  bool factor_lu(const LuPlan& plan) override { return cpu::factor_lu(plan); }

  void order_rows(const RowOrder& order) override { cpu::order_rows(order); }

  bool factor_cholesky(const CholeskyPlan& plan) override { return cpu::factor_cholesky(plan); }

  void solve_triangular(const TriangularSystems& systems) override {
    cpu::solve_triangular(systems);
  }

  void factor_qr(const QrPlan& plan) override { cpu::factor_qr(plan); }

  void apply_reflectors(const ReflectorPlan& plan) override { cpu::apply_reflectors(plan); }

  void eigh(const EighPlan& plan) override { cpu::eigh(plan); }

  void svd(const SvdPlan& plan) override { cpu::svd(plan); }

  void fft(const FftPlan& plan) override { cpu::fft(*this, plan); }

  void sparse_product(const SparseProduct& product) override { cpu::sparse_product(product); }

  void sampled_product(const SampledProduct& product) override { cpu::sampled_product(product); }

  void convolve(const ConvolutionPlan& plan) override { cpu::convolve(plan); }

  std::unique_ptr<RecordedWork> record(FunctionRef<void()> /*work*/) override {
    throw NotRecordable();
  }
  bool can_fuse(const FusedPlan& plan) const override { return cpu::can_fuse(plan); }
  std::unique_ptr<FusedKernel> fuse(FusedPlan plan) override { return cpu::fuse(plan); }

  void resample(const ResamplePlan& plan) override { cpu::resample(plan); }

  void sample_grid(const GridPlan& plan) override { cpu::sample_grid(plan); }

  void standardize(const NormPlan& plan) override { cpu::standardize(plan); }

  void cross_entropy(const CrossEntropyPlan& plan) override { cpu::cross_entropy(plan); }

  void align_labels(const CtcPlan& plan) override { cpu::align_labels(plan); }

  void attend(const AttentionPlan& plan) override { cpu::attend(plan); }

  void update_parameters(const UpdatePlan& plan) override { cpu::update_parameters(plan); }

 private:
  DeviceProperties properties_;
  PageSource pages_;
  CachingAllocator allocator_;
};

}  // namespace

std::unique_ptr<Backend> make_backend() { return std::make_unique<CpuBackend>(); }

}  // namespace rushlight::cpu
