// Leads each kernel family to the CPU's function or to a GPU's member. The linker drops a family of
// the CPU, in all instruction sets, from a program that reaches no operator which uses it.

#include <type_traits>

#include "cpu/assemble.h"
#include "cpu/attention.h"
#include "cpu/class_losses.h"
#include "cpu/compact.h"
#include "cpu/convolution.h"
#include "cpu/fft.h"
#include "cpu/fused.h"
#include "cpu/indexed.h"
#include "cpu/lu.h"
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
#include "gpu/backend.h"

namespace rushlight {
namespace {

using gpu::GpuBackend;

/// The type of `on_gpu` refuses a member that `GpuBackend` merely inherits, which would lead back
/// here.
template <class Self, class OnCpu, class OnGpu, class... Arguments>
auto route(Self& backend, const OnCpu& on_cpu, OnGpu GpuBackend::* on_gpu,
           const Arguments&... arguments) {
  using Gpu = std::conditional_t<std::is_const_v<Self>, const GpuBackend, GpuBackend>;
  if (backend.device().is_cpu()) return on_cpu(arguments...);
  return (static_cast<Gpu&>(backend).*on_gpu)(arguments...);
}

}  // namespace

bool Backend::can_fuse(const FusedPlan& plan) const {
  return route(*this, cpu::can_fuse, &GpuBackend::can_fuse, plan);
}

std::unique_ptr<FusedKernel> Backend::fuse(const FusedPlan& plan) {
  return route(*this, cpu::fuse, &GpuBackend::fuse, plan);
}

void Backend::map(MapFunction function, const MapPlan& plan) {
  route(*this, cpu::map, &GpuBackend::map, function, plan);
}

void Backend::assemble(const AssemblyPlan& plan) {
  route(*this, cpu::assemble, &GpuBackend::assemble, plan);
}

void Backend::random(const RandomPlan& plan) {
  route(*this, cpu::random, &GpuBackend::random, plan);
}

void Backend::reduce(Reduction reduction, const ReducePlan& plan) {
  route(*this, cpu::reduce, &GpuBackend::reduce, reduction, plan);
}

void Backend::scan(const ScanPlan& plan) { route(*this, cpu::scan, &GpuBackend::scan, plan); }

void Backend::normalize_rows(const RowPlan& plan) {
  route(*this, cpu::normalize_rows, &GpuBackend::normalize_rows, plan);
}

void Backend::gather(const GatherPlan& plan) {
  route(*this, cpu::gather, &GpuBackend::gather, plan);
}

void Backend::scatter(const ScatterPlan& plan) {
  route(*this, cpu::scatter, &GpuBackend::scatter, plan);
}

void Backend::compact(const CompactPlan& plan) {
  route(*this, cpu::compact, &GpuBackend::compact, plan);
}

void Backend::number_runs(const RunPlan& plan) {
  route(*this, cpu::number_runs, &GpuBackend::number_runs, plan);
}

void Backend::sort(const SortPlan& plan) { route(*this, cpu::sort, &GpuBackend::sort, plan); }

void Backend::search(const SearchPlan& plan) {
  route(*this, cpu::search, &GpuBackend::search, plan);
}

void Backend::matrix_product(const MatrixProduct& product) {
  route(*this, cpu::matrix_product, &GpuBackend::matrix_product, product);
}

bool Backend::factor_lu(const LuPlan& plan) {
  return route(*this, cpu::factor_lu, &GpuBackend::factor_lu, plan);
}

bool Backend::factor_cholesky(const CholeskyPlan& plan) {
  return route(*this, cpu::factor_cholesky, &GpuBackend::factor_cholesky, plan);
}

void Backend::order_rows(const RowOrder& order) {
  route(*this, cpu::order_rows, &GpuBackend::order_rows, order);
}

void Backend::solve_triangular(const TriangularSystems& systems) {
  route(*this, cpu::solve_triangular, &GpuBackend::solve_triangular, systems);
}

void Backend::factor_qr(const QrPlan& plan) {
  route(*this, cpu::factor_qr, &GpuBackend::factor_qr, plan);
}

void Backend::apply_reflectors(const ReflectorPlan& plan) {
  route(*this, cpu::apply_reflectors, &GpuBackend::apply_reflectors, plan);
}

void Backend::eigh(const EighPlan& plan) { route(*this, cpu::eigh, &GpuBackend::eigh, plan); }

void Backend::svd(const SvdPlan& plan) { route(*this, cpu::svd, &GpuBackend::svd, plan); }

void Backend::fft(const FftPlan& plan) {
  const auto on_cpu = [this](const FftPlan& planned) { cpu::fft(*this, planned); };
  route(*this, on_cpu, &GpuBackend::fft, plan);
}

void Backend::sparse_product(const SparseProduct& product) {
  route(*this, cpu::sparse_product, &GpuBackend::sparse_product, product);
}

void Backend::sampled_product(const SampledProduct& product) {
  route(*this, cpu::sampled_product, &GpuBackend::sampled_product, product);
}

void Backend::convolve(const ConvolutionPlan& plan) {
  route(*this, cpu::convolve, &GpuBackend::convolve, plan);
}

void Backend::resample(const ResamplePlan& plan) {
  const auto on_cpu = [this](const ResamplePlan& planned) { cpu::resample(*this, planned); };
  route(*this, on_cpu, &GpuBackend::resample, plan);
}

void Backend::sample_grid(const GridPlan& plan) {
  route(*this, cpu::sample_grid, &GpuBackend::sample_grid, plan);
}

void Backend::standardize(const NormPlan& plan) {
  route(*this, cpu::standardize, &GpuBackend::standardize, plan);
}

void Backend::cross_entropy(const CrossEntropyPlan& plan) {
  route(*this, cpu::cross_entropy, &GpuBackend::cross_entropy, plan);
}

void Backend::align_labels(const CtcPlan& plan) {
  route(*this, cpu::align_labels, &GpuBackend::align_labels, plan);
}

void Backend::attend(const AttentionPlan& plan) {
  route(*this, cpu::attend, &GpuBackend::attend, plan);
}

void Backend::update_parameters(const UpdatePlan& plan) {
  route(*this, cpu::update_parameters, &GpuBackend::update_parameters, plan);
}

}  // namespace rushlight
