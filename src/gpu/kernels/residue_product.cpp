#include "gpu/kernels/residue_product.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "core/shapes.h"
#include "gpu/kernels/residue_kernels.h"
#include "rushlight/error.h"

namespace rushlight::gpu {
namespace {

using residues::CombinePlanes;
using residues::Lines;
using residues::MeasureLines;
using residues::SplitLines;

/// Longer lines would lose more by rounding, and leave room for few in the workspace.
constexpr std::int64_t kMostTerms = 6144;

/// Halves the product until the pieces are single members with short enough lines.
void cut(const MatrixProduct& product, std::vector<MatrixProduct>& pieces) {
  const bool is_batch = product.out.size(kBatchDim) > 1;
  if (!is_batch && product.a.size(kColumnDim) <= kMostTerms) return pieces.push_back(product);
  for (const MatrixProduct& half :
       halves(product, is_batch ? ProductDim::Batch : ProductDim::Inner)) {
    cut(half, pieces);
  }
}

/// A multiple of `unit`, at most `most` if it can be, that covers `count` in equal steps.
std::int64_t step_for(std::int64_t count, std::int64_t most, std::int64_t unit) {
  const std::int64_t units = divide_up(count, unit);
  return divide_up(units, divide_up(units, std::max<std::int64_t>(most / unit, 1))) * unit;
}

/// Room for the residues of one block of the output. Columns get the larger share, since they are
/// split once and the rows once for each block of columns.
struct Workspace {
  Workspace(const Tensor& out, std::int64_t terms, std::int64_t most_bytes) {
    const std::int64_t planes = ResidueSystem(out.dtype()).planes();
    const std::int64_t room = most_bytes / planes;
    terms = round_up(terms, kResidueSlice);
    columns = step_for(out.size(kColumnDim), room * 3 / 5 / terms, kResidueColumns);
    rows = step_for(out.size(kRowDim), (room - columns * terms) / (terms + columns), kResidueRows);
    const auto bytes = [&](IntArrayRef sizes) {
      return allocate_tensor(sizes, kInt8, out.device());
    };
    a = bytes({planes * rows * terms});
    b = bytes({planes * columns * terms});
    sums = bytes({planes * rows * columns});
    row_scales = allocate_tensor({1, out.size(kRowDim), 1}, kDouble, out.device());
    column_scales = allocate_tensor({1, out.size(kColumnDim), 1}, kDouble, out.device());
    refused = allocate_tensor({}, kInt, out.device());
  }

  std::int64_t rows;
  std::int64_t columns;
  Tensor a;
  Tensor b;
  Tensor sums;
  Tensor row_scales;
  Tensor column_scales;
  Tensor refused;
};

Tensor shaped(const Tensor& bytes, IntArrayRef sizes) {
  return restride(bytes, sizes, contiguous_strides(sizes), 0);
}

/// Some lines of an operand, and their residues.
struct Block {
  std::int64_t begin;
  std::int64_t end;
  Lines lines;
  Tensor planes;
};

class ResidueMultiplier {
 public:
  ResidueMultiplier(GpuBackend& backend, ResidueEngine& engine, const Workspace& workspace,
                    ScalarType dtype)
      : backend_(backend), engine_(engine), workspace_(workspace), system_(dtype) {}

  void multiply(const MatrixProduct& product) const {
    const Workspace& w = workspace_;
    const Tensor b_transposed = transposed(product.b);
    fill_elements(w.refused, 0);
    measure(product.a, w.row_scales);
    measure(b_transposed, w.column_scales);
    for (std::int64_t j = 0; j < product.out.size(kColumnDim); j += w.columns) {
      const Block columns =
          split(b_transposed, w.column_scales, j, w.columns, kResidueColumns, w.b);
      for (std::int64_t i = 0; i < product.out.size(kRowDim); i += w.rows) {
        finish(product, split(product.a, w.row_scales, i, w.rows, kResidueRows, w.a), columns);
      }
    }
    engine_.multiply_if(w.refused, product);
  }

 private:
  void measure(const Tensor& operand, const Tensor& scales) const {
    backend_.launch(MeasureLines{system_.dtype()},
                    {divide_up(operand.size(kRowDim), MeasureLines::kLines)},
                    {.lines = {operand, scales},
                     .along_lines = operand.stride(kColumnDim) <= operand.stride(kRowDim),
                     .refused = workspace_.refused.data_ptr()});
  }

  Block split(const Tensor& operand, const Tensor& scales, std::int64_t begin, std::int64_t most,
              std::int64_t unit, const Tensor& room) const {
    const std::int64_t end = std::min(begin + most, operand.size(kRowDim));
    const std::int64_t padded = divide_up(end - begin, unit) * unit;
    const std::int64_t slices = divide_up(operand.size(kColumnDim), kResidueSlice);
    Block block{
        .begin = begin,
        .end = end,
        .lines = {section(operand, kRowDim, begin, end), section(scales, kRowDim, begin, end)},
        .planes = shaped(room, {system_.planes(), slices, padded, kResidueSlice})};
    backend_.launch(SplitLines{system_.dtype()}, {padded / SplitLines::kLines, slices},
                    {.lines = block.lines,
                     .planes = room.data_ptr(),
                     .plane_bytes = block.planes.stride(0),
                     .padded_lines = padded,
                     .refused = workspace_.refused.data_ptr()});
    return block;
  }

  void finish(const MatrixProduct& product, const Block& rows, const Block& columns) const {
    const auto within = [&](const Tensor& whole) {
      if (!whole.defined()) return whole;
      return section(section(whole, kRowDim, rows.begin, rows.end), kColumnDim, columns.begin,
                     columns.end);
    };
    const Tensor sums =
        shaped(workspace_.sums, {system_.planes(), rows.planes.size(2), columns.planes.size(2)});
    engine_.multiply_unless(workspace_.refused, {rows.planes, columns.planes, sums, system_});
    backend_.launch(CombinePlanes{system_.dtype(), product.bias.defined()},
                    {sums.size(kColumnDim) / CombinePlanes::group_size(),
                     sums.size(kRowDim) / CombinePlanes::kRows},
                    {.out = within(product.out),
                     .bias = within(product.bias),
                     .alpha = product.alpha.toComplexDouble(),
                     .beta = product.beta.toComplexDouble(),
                     .rows = rows.lines,
                     .columns = columns.lines,
                     .planes = sums.data_ptr(),
                     .plane_bytes = sums.stride(0),
                     .padded_columns = sums.size(kColumnDim),
                     .refused = workspace_.refused.data_ptr()});
  }

  GpuBackend& backend_;
  ResidueEngine& engine_;
  const Workspace& workspace_;
  ResidueSystem system_;
};

}  // namespace

bool multiply_by_residues(GpuBackend& backend, ResidueEngine& engine, const MatrixProduct& product,
                          std::int64_t most_elements) {
  std::vector<MatrixProduct> pieces;
  cut(product, pieces);
  std::int64_t terms = 0;
  for (const MatrixProduct& piece : pieces) terms = std::max(terms, piece.a.size(kColumnDim));
  std::optional<Workspace> workspace;
  try {
    workspace.emplace(product.out, terms, most_elements * product.out.element_size());
  } catch (const OutOfMemoryError&) {
    return false;
  }
  const ResidueMultiplier multiplier(backend, engine, *workspace, product.out.dtype());
  for (const MatrixProduct& piece : pieces) multiplier.multiply(piece);
  return true;
}

}  // namespace rushlight::gpu
