#include "gpu/backend.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

#include "core/fail.h"
#include "core/interrupt.h"
#include "core/out_of_memory.h"
#include "core/plans/fused.h"
#include "core/queued_work.h"
#include "core/recorded_work.h"
#include "core/small_vector.h"
#include "gpu/background_loading.h"
#include "gpu/builder/trace.h"
#include "gpu/kernels/assemble.h"
#include "gpu/kernels/attention.h"
#include "gpu/kernels/cholesky.h"
#include "gpu/kernels/class_losses.h"
#include "gpu/kernels/compact.h"
#include "gpu/kernels/convolution.h"
#include "gpu/kernels/fft.h"
#include "gpu/kernels/fused.h"
#include "gpu/kernels/indexed.h"
#include "gpu/kernels/lu.h"
#include "gpu/kernels/map.h"
#include "gpu/kernels/matrix_product.h"
#include "gpu/kernels/qr.h"
#include "gpu/kernels/random.h"
#include "gpu/kernels/reduce.h"
#include "gpu/kernels/resample.h"
#include "gpu/kernels/rows.h"
#include "gpu/kernels/scan.h"
#include "gpu/kernels/sort.h"
#include "gpu/kernels/sparse_product.h"
#include "gpu/kernels/spectral.h"
#include "gpu/kernels/standardize.h"
#include "gpu/kernels/triangular.h"
#include "gpu/kernels/update.h"

namespace rushlight::gpu {
namespace {

/// Taking memory from a driver is slow, so the cache is emptied only when an allocation fails.
constexpr std::size_t kIdleLimit = std::numeric_limits<std::size_t>::max();

using ArgumentBlock = SmallVector<std::uint32_t, 64>;

void collect(ArgumentBlock& block, std::span<const std::int32_t> offsets,
             const ir::HiddenArguments& hidden, const std::byte* arguments) {
  const auto* hidden_end = reinterpret_cast<const std::byte*>(&hidden + 1);
  for (std::size_t i = 0; i < offsets.size(); ++i) {
    const std::byte* word = (offsets[i] < 0 ? hidden_end : arguments) + offsets[i];
    std::memcpy(&block[i], word, sizeof(std::uint32_t));
  }
}

}  // namespace

GpuBackend::GpuBackend(Device device, std::unique_ptr<Runtime> runtime)
    : Backend(device),
      runtime_(std::move(runtime)),
      limits_(runtime_->limits()),
      allocator_(*runtime_, kIdleLimit),
      faults_(*runtime_) {}

LoadedKernel GpuBackend::load(int group_size, std::span<const std::byte> arguments,
                              FunctionRef<void()> body) {
  ir::Trace trace(limits_, group_size, arguments);
  body();
  ir::GeneratedKernel generated = ir::print(trace.program(), limits_);
  const auto start = [&] { return start_loading(*runtime_, device().type(), generated.source); };
  return {retry_with_empty_cache(allocator_, start), std::move(generated.argument_offsets)};
}

void GpuBackend::dispatch(const LoadedKernel& loaded, const Groups& groups,
                          const std::byte* arguments) {
  const Grid& most = limits_.max_groups;
  const auto narrow = [](std::int64_t count) { return static_cast<std::uint32_t>(count); };
  if (const std::int64_t longest = std::max({groups.x, groups.y, groups.z});
      !std::in_range<std::uint32_t>(longest)) [[unlikely]] {
    fail<NotImplementedError>("a kernel needs {} groups along one axis; expected fewer than 2^32",
                              longest);
  }
  ArgumentBlock block(loaded.argument_offsets.size(), 0);
  const QueuedWork queued(device(), "kernel");
  for (std::int64_t z = 0; z < groups.z; z += most[2]) {
    for (std::int64_t y = 0; y < groups.y; y += most[1]) {
      for (std::int64_t x = 0; x < groups.x; x += most[0]) {
        const Grid grid = {std::min(narrow(groups.x - x), most[0]),
                           std::min(narrow(groups.y - y), most[1]),
                           std::min(narrow(groups.z - z), most[2])};
        collect(block, loaded.argument_offsets, {.origin = {narrow(x), narrow(y), narrow(z)}},
                arguments);
        // A driver may need memory for a kernel's code or stack only now, or for a new stream.
        retry_with_empty_cache(allocator_, [&] {
          launch_in_turn(*runtime_, *loaded.kernel, grid, std::as_bytes(std::span(block)),
                         stream());
        });
      }
    }
  }
}

void GpuBackend::upload(std::byte* destination, const std::byte* host, std::size_t bytes) {
  const QueuedWork queued(device(), "upload");
  runtime_->upload(destination, host, bytes, stream());
}

void GpuBackend::download(std::byte* host, const std::byte* source, std::size_t bytes) {
  await_before_read(streams(), stream());
  const QueuedWork queued(device(), "download");
  runtime_->download(host, source, bytes, stream());
  raise_deferred_error();
}

StreamControl* GpuBackend::streams() { return nullptr; }

std::unique_ptr<RecordedWork> GpuBackend::record(FunctionRef<void()> /*work*/) {
  throw NotRecordable();
}

bool GpuBackend::can_fuse(const FusedPlan& plan) const { return gpu::can_fuse(limits_, plan); }

std::unique_ptr<FusedKernel> GpuBackend::fuse(const FusedPlan& plan) {
  return gpu::fuse(*this, plan);
}

void GpuBackend::map(MapFunction function, const MapPlan& plan) { gpu::map(*this, function, plan); }

void GpuBackend::assemble(const AssemblyPlan& plan) { gpu::assemble(*this, plan); }

void GpuBackend::random(const RandomPlan& plan) { gpu::random(*this, plan); }

void GpuBackend::reduce(Reduction reduction, const ReducePlan& plan) {
  gpu::reduce(*this, reduction, plan);
}

void GpuBackend::scan(const ScanPlan& plan) { gpu::scan(*this, plan); }

void GpuBackend::normalize_rows(const RowPlan& plan) { gpu::normalize_rows(*this, plan); }

void GpuBackend::gather(const GatherPlan& plan) { gpu::gather(*this, plan); }

void GpuBackend::scatter(const ScatterPlan& plan) { gpu::scatter(*this, plan); }

void GpuBackend::compact(const CompactPlan& plan) { gpu::compact(*this, plan); }

void GpuBackend::number_runs(const RunPlan& plan) { gpu::number_runs(*this, plan); }

void GpuBackend::sort(const SortPlan& plan) { gpu::sort(*this, plan); }

void GpuBackend::search(const SearchPlan& plan) { gpu::search(*this, plan); }

void GpuBackend::matrix_product(const MatrixProduct& product) {
  gpu::matrix_product(*this, product);
}

bool GpuBackend::factor_lu(const LuPlan& plan) { return gpu::factor_lu(*this, plan); }

void GpuBackend::order_rows(const RowOrder& order) { gpu::order_rows(*this, order); }

bool GpuBackend::factor_cholesky(const CholeskyPlan& plan) {
  return gpu::factor_cholesky(*this, plan);
}

void GpuBackend::solve_triangular(const TriangularSystems& systems) {
  gpu::solve_triangular(*this, systems);
}

void GpuBackend::factor_qr(const QrPlan& plan) { gpu::factor_qr(*this, plan); }

void GpuBackend::apply_reflectors(const ReflectorPlan& plan) { gpu::apply_reflectors(*this, plan); }

void GpuBackend::eigh(const EighPlan& plan) { gpu::eigh(*this, plan); }

void GpuBackend::svd(const SvdPlan& plan) { gpu::svd(*this, plan); }

void GpuBackend::fft(const FftPlan& plan) { gpu::fft(*this, plan); }

void GpuBackend::sparse_product(const SparseProduct& product) {
  gpu::sparse_product(*this, product);
}

void GpuBackend::sampled_product(const SampledProduct& product) {
  gpu::sampled_product(*this, product);
}

void GpuBackend::convolve(const ConvolutionPlan& plan) { gpu::convolve(*this, plan); }

void GpuBackend::resample(const ResamplePlan& plan) { gpu::resample(*this, plan); }

void GpuBackend::sample_grid(const GridPlan& plan) { gpu::sample_grid(*this, plan); }

void GpuBackend::standardize(const NormPlan& plan) { gpu::standardize(*this, plan); }

void GpuBackend::cross_entropy(const CrossEntropyPlan& plan) { gpu::cross_entropy(*this, plan); }

void GpuBackend::align_labels(const CtcPlan& plan) { gpu::align_labels(*this, plan); }

void GpuBackend::attend(const AttentionPlan& plan) { gpu::attend(*this, plan); }

void GpuBackend::update_parameters(const UpdatePlan& plan) { gpu::update_parameters(*this, plan); }

}  // namespace rushlight::gpu
