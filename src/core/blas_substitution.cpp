#include "core/blas_substitution.h"

#include <optional>
#include <utility>

#include "core/fail.h"
#include "core/matrices.h"

namespace rushlight {
namespace {

constexpr int kLargest = std::numeric_limits<int>::max();

/// How a BLAS, whose matrices are column-major, sees a batch.
struct Stored {
  bool transposed;
  int leading;
};

std::optional<Stored> storage_of(const Tensor& matrices) {
  if (const auto pitch = leading_dimension(matrices, kRowDim, kColumnDim, kLargest))
    return Stored{false, *pitch};
  if (const auto pitch = leading_dimension(matrices, kColumnDim, kRowDim, kLargest))
    return Stored{true, *pitch};
  return std::nullopt;
}

}  // namespace

void substitute_with_blas(const TriangularSystems& systems,
                          FunctionRef<void(const BlasSubstitution&)> trsm) {
  const Tensor& x = systems.x;
  const auto n = static_cast<int>(x.size(kRowDim));
  const std::int64_t k = x.size(kColumnDim);
  const std::optional<Stored> of_x = storage_of(x);
  if (!of_x || k > kLargest)
    fail<NotImplementedError>("there are {} right-hand sides; the BLAS takes fewer than 2^31", k);
  if (systems.b.data_ptr() != x.data_ptr()) copy_elements(x, systems.b);

  Tensor a = systems.a;
  std::optional<Stored> of_a = storage_of(a);
  // A BLAS conjugates only what it also transposes.
  if (!of_a || (a.is_conj() && of_a->transposed == of_x->transposed)) {
    a = column_major_copy(a);
    of_a = Stored{false, n};
  }
  // A transposed x takes the transposed equation.
  const BlasOp turn = a.is_conj() ? BlasOp::Adjoint : BlasOp::Transpose;
  trsm({.from_right = of_x->transposed,
        .upper = systems.upper != of_a->transposed,
        .unitriangular = systems.unitriangular,
        .rows = of_x->transposed ? static_cast<int>(k) : n,
        .columns = of_x->transposed ? n : static_cast<int>(k),
        .a = {elements_of(a).data, of_a->transposed == of_x->transposed ? BlasOp::Plain : turn,
              of_a->leading, a.stride(kBatchDim)},
        .x = {elements_of(x).data, BlasOp::Plain, of_x->leading, x.stride(kBatchDim)}});
}

}  // namespace rushlight
