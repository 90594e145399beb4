#include "gpu/kernels/matrix_product.h"

#include <algorithm>
#include <optional>

#include "core/dtypes.h"
#include "core/partial_sums.h"
#include "core/widened_product.h"
#include "gpu/kernels/fragment_product.h"
#include "gpu/kernels/packed_product.h"
#include "gpu/kernels/product_sizes.h"
#include "gpu/kernels/row_products.h"
#include "gpu/kernels/tiled_product.h"

namespace rushlight::gpu {
namespace {

/// Into how many parts to cut the inner dimension so that a small output keeps the device busy.
std::int64_t count_parts(const MatrixProduct& product, const Tiling& tiling, const Limits& limits) {
  constexpr std::int64_t kThreadsPerUnit = 512;
  constexpr std::int64_t kShortestPart = 256;
  if (!product.out.is_contiguous()) return 1;
  const std::int64_t threads = tiling.tiles(product.out) * tiling.team_size();
  return std::max<std::int64_t>(std::min(kThreadsPerUnit * limits.compute_units / threads,
                                         product.a.size(kColumnDim) / kShortestPart),
                                1);
}

/// A dimension that keeps the product from being one launch.
std::optional<ProductDim> oversized_dim(const MatrixProduct& product, const Tiling& tiling,
                                        std::int64_t parts) {
  const ProductSizes sizes(product);
  const bool too_many_tiles = tiling.tiles(product.out) >= kIndexLimit;
  if (too_many_tiles && sizes.batch > 1) return ProductDim::Batch;
  if (too_many_tiles || std::max(sizes.rows, sizes.columns) >= kIndexLimit) {
    return sizes.rows > sizes.columns ? ProductDim::Rows : ProductDim::Columns;
  }
  const auto spans_too_much = [](const Tensor& input, int dim, std::int64_t most) {
    return (std::min(input.size(dim), most) - 1) * input.stride(dim) >= kIndexLimit;
  };
  if (spans_too_much(product.a, kRowDim, tiling.rows.lines())) return ProductDim::Rows;
  if (spans_too_much(product.b, kColumnDim, tiling.columns.lines())) return ProductDim::Columns;
  if (spans_too_much(product.a, kColumnDim, tiling.depth) ||
      spans_too_much(product.b, kRowDim, tiling.depth) || sizes.inner >= kIndexLimit ||
      sizes.inner / parts / tiling.depth >= kMaxIterationsPerThread) {
    return ProductDim::Inner;
  }
  return std::nullopt;
}

void launch_tiles(GpuBackend& backend, const MatrixProduct& product, Tiling tiling,
                  std::int64_t parts, const void* gate = nullptr) {
  const ProductSizes sizes(product);
  const ScalarType compute = compute_dtype(tiling.dtype);
  const Tensor out = parts == 1 ? product.out
                                : allocate_tensor({sizes.batch * parts, sizes.rows, sizes.columns},
                                                  compute, product.out.device());
  const Tensor b_transposed = transposed(product.b);
  choose_accesses(tiling, out, product.a, b_transposed);
  const auto run_along = [](const SideTiling& side) { return side.along_lines ? side.run : 1; };
  const std::int64_t run = std::max(run_along(tiling.rows), run_along(tiling.columns));
  const std::int64_t runs_per_part = divide_up(sizes.inner / run, parts);
  const std::int64_t tiles = tiling.tiles(out);
  visit_product_dtype(compute, [&]<class T>(std::type_identity<T>) {
    backend.launch(TiledProduct<T>{tiling, out.dtype(), product.bias.defined(), gate != nullptr},
                   {divide_up(tiles, tiling.teams)},
                   {.out = out,
                    .a = product.a,
                    .b_transposed = b_transposed,
                    .bias = product.bias,
                    .alpha = factor_as<T>(product.alpha),
                    .beta = factor_as<T>(product.beta),
                    .scales = product.alpha != 1,
                    .gate = gate,
                    .rows = sizes.rows,
                    .columns = sizes.columns,
                    .part_length = runs_per_part * run,
                    .long_parts = sizes.inner / run - (runs_per_part - 1) * parts,
                    .shortfall = run,
                    .tiles = tiles,
                    .tiles_across = divide_up(sizes.columns, tiling.columns.lines()),
                    .tiles_down = divide_up(sizes.rows, tiling.rows.lines()),
                    .parts = parts});
  });
  if (parts > 1) add_up_parts(product.out, out, product.out.size(kBatchDim));
}

void multiply_in_tiles(GpuBackend& backend, const MatrixProduct& product) {
  const Tiling tiling = choose_tiling(product, backend.limits());
  const std::int64_t parts = count_parts(product, tiling, backend.limits());
  const std::optional<ProductDim> dim = oversized_dim(product, tiling, parts);
  if (!dim) {
    launch_tiles(backend, product, tiling, parts);
  } else if (dim == ProductDim::Inner && compute_dtype(tiling.dtype) != tiling.dtype) {
    // The sum of the first half must not be rounded.
    multiply_widened(product, [&](const MatrixProduct& wide) { multiply_in_tiles(backend, wide); });
  } else {
    for (const MatrixProduct& half : halves(product, *dim)) matrix_product(backend, half);
  }
}

/// Residues on cooperative matrices, with the tiled kernel for what they refuse.
class FragmentEngine final : public ResidueEngine {
 public:
  explicit FragmentEngine(GpuBackend& backend) : backend_(backend) {}

  /// Real products gain nothing at the rate that cooperative matrices have.
  bool suits(const MatrixProduct& product) const {
    const ProductSizes sizes(product);
    return backend_.limits().int8_fragments && product.out.is_complex() &&
           std::min({sizes.rows, sizes.columns, sizes.inner}) >= 1536 &&
           !oversized_dim(product, choose_tiling(product, backend_.limits()), 1);
  }

  void multiply_unless(const Tensor& refused, const PlaneProducts& planes) override {
    multiply_planes_in_fragments(backend_, refused, planes);
  }

  void multiply_if(const Tensor& refused, const MatrixProduct& product) override {
    launch_tiles(backend_, product, choose_tiling(product, backend_.limits()), 1,
                 refused.data_ptr());
  }

 private:
  GpuBackend& backend_;
};

}  // namespace

void matrix_product(GpuBackend& backend, const MatrixProduct& product) {
  if (suits_row_products(product)) {
    multiply_rows(backend, product);
  } else if (suits_packed_product(product, backend.limits())) {
    multiply_packed(backend, product);
  } else if (suits_fragments(product, backend.limits())) {
    multiply_in_fragments(backend, product);
  } else if (FragmentEngine engine(backend);
             !engine.suits(product) || !multiply_by_residues(backend, engine, product)) {
    multiply_in_tiles(backend, product);
  }
}

}  // namespace rushlight::gpu
