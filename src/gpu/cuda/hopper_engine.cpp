#include "gpu/cuda/hopper_engine.h"

#include <algorithm>

#include "core/matrices.h"
#include "core/queued_work.h"
#include "gpu/cuda/compiler.h"

namespace rushlight::gpu::cuda {
namespace {

WideArguments::Matrix matrix_of(const Tensor& matrices) {
  if (!matrices.defined()) return {};
  return {matrices.data_ptr(), matrices.stride(kRowDim), matrices.stride(kColumnDim),
          matrices.is_conj()};
}

std::int32_t narrow(std::int64_t count) { return static_cast<std::int32_t>(count); }

}  // namespace

bool HopperEngine::suits(const MatrixProduct& product) const {
  const ScalarType dtype = product.out.dtype();
  if (runtime_.compute_capability() != kHopper || (dtype != kFloat && !is_complex(dtype))) {
    return false;
  }
  const std::int64_t shortest = std::min(
      {product.out.size(kRowDim), product.out.size(kColumnDim), product.a.size(kColumnDim)});
  return shortest >= (dtype == kComplexFloat ? 1024 : 2048);
}

template <class Arguments>
void HopperEngine::launch(ScalarType dtype, FunctionRef<HopperSource()> source,
                          const Arguments& arguments) {
  const LoadedKernel& loaded = kernels_.get(this, to_string(dtype), [&] {
    const HopperSource made = source();
    return LoadedKernel{
        runtime_.load_image(compile(made.text, kHopper, Instructions::OfThisGpuOnly),
                            made.group_size, made.shared_bytes),
        {}};
  });
  const auto groups = static_cast<std::uint32_t>(backend_.limits().compute_units);
  const QueuedWork queued(backend_.device(), "kernel");
  runtime_.launch(*loaded.kernel, {groups, 1, 1}, std::as_bytes(std::span(&arguments, 1)),
                  backend_.stream());
}

void HopperEngine::multiply_unless(const Tensor& refused, const PlaneProducts& planes) {
  PlaneArguments arguments{.a = planes.a.data_ptr(),
                           .b = planes.b.data_ptr(),
                           .out = planes.out.data_ptr(),
                           .refused = refused.data_ptr(),
                           .row_tiles = narrow(planes.out.size(kRowDim) / kResidueRows),
                           .column_tiles = narrow(planes.out.size(kColumnDim) / kResidueColumns),
                           .slices = narrow(planes.a.size(1)),
                           .planes = planes.system.planes(),
                           .moduli = {}};
  for (int i = 0; i < arguments.planes; ++i)
    arguments.moduli[i] = planes.system.modulus_of_plane(i);
  launch(kInt8, [] { return plane_product_source(); }, arguments);
}

void HopperEngine::multiply_if(const Tensor& refused, const MatrixProduct& product) {
  const ScalarType dtype = product.out.dtype();
  launch(
      dtype, [&] { return wide_product_source(dtype); },
      WideArguments{.out = matrix_of(product.out),
                    .a = matrix_of(product.a),
                    .b_transposed = matrix_of(transposed(product.b)),
                    .bias = matrix_of(product.bias),
                    .alpha = product.alpha.toComplexDouble(),
                    .beta = product.beta.toComplexDouble(),
                    .wanted = refused.data_ptr(),
                    .rows = narrow(product.out.size(kRowDim)),
                    .columns = narrow(product.out.size(kColumnDim)),
                    .inner = narrow(product.a.size(kColumnDim))});
}

}  // namespace rushlight::gpu::cuda
