// Matrix products in which a factor or the result is sparse.

#include "core/fail.h"
#include "generated/linear_algebra_parts.h"
#include "generated/sparse_parts.h"
#include "ops/matrix_batches.h"
#include "ops/matrix_products.h"
#include "ops/operands.h"
#include "ops/sparse/multiply.h"
#include "ops/sparse/structure.h"
#include "ops/sparse/values.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

void check_has_numbers(Named matrix) {
  if (is_strided(matrix.tensor)) return;
  check_min_rank(matrix, 2);
  if (matrix.tensor.dense_dim() > 0) {
    fail<NotImplementedError>("{} has {} dense dimensions; expected one number in each entry",
                              matrix.name, matrix.tensor.dense_dim());
  }
}

void check_factors(Named first, Named second) {
  for (const Named factor : {first, second}) {
    check_min_rank(factor, 1);
    check_has_numbers(factor);
  }
  check_same_dtype_and_device(second, first);
  if (first.tensor.dtype() == kBool)
    fail<DTypeError>("{} has dtype bool; expected numbers", first.name);
  check_inner_size(first, second);
}

void check_factors(Named first, std::int64_t first_rank, Named second, std::int64_t second_rank) {
  check_rank(first, first_rank);
  check_rank(second, second_rank);
  check_factors(first, second);
}

Tensor widened(const Tensor& tensor) {
  const ScalarType dtype = sparse_compute_dtype(tensor.dtype());
  return dtype == tensor.dtype() ? tensor : tensor.to(dtype);
}

Tensor narrowed(const Tensor& result, const Tensor& factor) {
  return result.dtype() == factor.dtype() ? result : result.to(factor.dtype());
}

/// The matrices broadcast to a batch that a sparse tensor has, and which cannot grow.
Tensor in_batch(const Tensor& dense, IntArrayRef batch) {
  const DimVector shape = joined(batch, {dense.size(-2), dense.size(-1)});
  if (!broadcasts_to(dense.sizes(), shape)) {
    fail<ShapeError>("a dense factor has shape {}; expected a batch that broadcasts to {}",
                     dense.sizes(), batch);
  }
  return dense.expand(shape);
}

Tensor sparse_times_dense(const Tensor& matrix, const Tensor& dense) {
  const bool is_masked = needs_only_stored_gradient(matrix);
  if (dense.dim() == 1) return sparse_times_dense(matrix, dense.unsqueeze(1)).squeeze(-1);
  if (matrix.dim() > 2) {
    return _sparse_product(matrix, in_batch(dense, leading_sizes(matrix, 2)), is_masked);
  }
  if (dense.dim() == 2) return _sparse_product(matrix, dense, is_masked);
  // The members of the batch become further columns.
  const Tensor rows_first = dense.movedim(-2, 0);
  DimVector shape = rows_first.sizes();
  shape[0] = matrix.size(0);
  return _sparse_product(matrix, rows_first.flatten(1), is_masked)
      .view(shape)
      .movedim(0, -2)
      .contiguous();
}

/// Forms every term, and lets `coalesce` add those with the same place.
Tensor sparse_times_sparse(const Tensor& first, const Tensor& second) {
  if (first.dim() != 2 || second.dim() != 2) {
    fail<NotImplementedError>("two sparse factors have shapes {} and {}; expected no batch",
                              first.sizes(), second.sizes());
  }
  const Tensor a = first.to_sparse().coalesce();
  const Tensor b = second.to_sparse().coalesce();
  const Tensor a_places = parts_of(as_coo(a)).indices;
  const Tensor b_places = parts_of(as_coo(b)).indices;
  const Tensor begins = searchsorted(b_places[0], a_places[1]);
  const Tensor ends = searchsorted(b_places[0], a_places[1], /*out_int32=*/false, /*right=*/true);
  const Tensor counts = ends - begins;
  const Tensor in_a = repeat_interleave(counts);
  const Tensor in_b =
      (ends - counts.cumsum(0)).index_select(0, in_a).add_(arange(in_a.numel(), in_a.options()));

  const Tensor places =
      stack({a_places[0].index_select(0, in_a), b_places[1].index_select(0, in_b)});
  const Tensor terms = a.values().index_select(0, in_a) * b.values().index_select(0, in_b);
  const DimVector shape = {a.size(0), b.size(1)};
  checked_numel(shape);
  const Tensor product = _with_values(assemble_coo(shape, places, terms, false), terms).coalesce();
  return first.is_sparse() ? product : product.to_sparse_csr();
}

/// The product of checked factors, in the dtype that it is computed in.
Tensor wide_product(const Tensor& first, const Tensor& second) {
  const Tensor a = widened(first);
  const Tensor b = widened(second);
  if (is_strided(b)) return is_strided(a) ? matmul(a, b) : sparse_times_dense(a, b);
  if (!is_strided(a)) return sparse_times_sparse(a, b);
  if (a.dim() == 1) return sparse_times_dense(b.mT(), a);
  return sparse_times_dense(b.mT(), a.mT()).mT().contiguous();
}

Tensor product(const Tensor& first, const Tensor& second) {
  return narrowed(wide_product(first, second), first);
}

/// As for dense products, a fraction is cut off for integers.
Scalar factor_in(const char* name, const Scalar& factor, ScalarType dtype) {
  if (!factor.fits(dtype))
    fail<DTypeError>("{} is {}; expected a number that {} holds", name, factor, dtype);
  return factor_for(factor, dtype);
}

/// `beta * bias + alpha * wide`. If `beta` is zero, NaN in the bias does not spread.
Tensor with_bias(const Tensor& wide, const Tensor& bias, const Scalar& beta, const Scalar& alpha) {
  const Scalar of_bias = factor_in("beta", beta, wide.dtype());
  const Scalar of_product = factor_in("alpha", alpha, wide.dtype());
  const auto zeroed = [](const Tensor& values) { return fill(values, 0); };
  Tensor term = widened(bias);
  if (of_bias == 0) {
    term = is_strided(term) ? zeroed(term) : map_values(term, zeroed);
  } else if (of_bias != 1) {
    term = term * of_bias;
  }
  const bool may_overwrite = is_strided(wide) && !wide.requires_grad() && !term.requires_grad();
  if (!may_overwrite) return narrowed(add(term, wide, of_product), bias);
  return narrowed(add_out(wide, term, wide, of_product), bias);
}

Tensor biased_product(const Tensor& bias, Named first, const Tensor& second, const Scalar& beta,
                      const Scalar& alpha) {
  check_same_dtype_and_device({"input", bias}, first);
  const Tensor wide = wide_product(first.tensor, second);
  check_broadcasts_to({"input", bias}, wide.sizes());
  return with_bias(wide, bias, beta, alpha);
}

/// The greatest or least of each row's terms, and zero for a row without entries.
Tensor extreme_terms(const Tensor& coo, const Tensor& dense, std::string_view reduce) {
  const Tensor places = parts_of(as_coo(coo)).indices;
  const Tensor terms = coo.values().unsqueeze(1) * dense.index_select(0, places[1]);
  const Tensor rows = places[0].unsqueeze(1).expand(terms.sizes());
  const DimVector shape = {coo.size(0), dense.size(1)};
  Tensor extremes = zeros(shape, terms.options())
                        .scatter_reduce_(0, rows, terms.detach(), reduce, /*include_self=*/false);
  if (!terms.requires_grad()) return extremes;
  // Among equal terms the first gets all of the gradient. A row without any picks a padded zero.
  const std::int64_t none = coo._nnz();
  const Tensor is_extreme = terms.eq(extremes.gather(0, rows)).logical_or_(terms.isnan());
  const Tensor candidates = where(is_extreme, arange(none, rows.options()).unsqueeze(1), none);
  const Tensor firsts =
      full(shape, none, rows.options()).scatter_reduce_(0, rows, candidates, "amin");
  return constant_pad_nd(terms, {0, 0, 0, 1}).gather(0, firsts);
}

Tensor reduced_product(const Tensor& matrix, const Tensor& dense, std::string_view reduce) {
  if (is_strided(matrix) || !is_strided(dense)) {
    fail<NotImplementedError>(
        "the layouts are {} and {}; expected a sparse and a strided one with reduce",
        matrix.layout(), dense.layout());
  }
  if (reduce == "sum") return product(matrix, dense);
  check_dtype("mat1", matrix.dtype(), kFloatingDTypes);
  const Tensor coo = matrix.to_sparse().coalesce();
  if (reduce == "mean") {
    const Tensor counts = starts_of(parts_of(coo).indices[0], coo.size(0)).diff();
    return narrowed(wide_product(coo, dense) / counts.clamp_min(1).unsqueeze(1), dense);
  }
  if (reduce == "amax" || reduce == "max") return extreme_terms(coo, dense, "amax");
  if (reduce == "amin" || reduce == "min") return extreme_terms(coo, dense, "amin");
  fail("reduce is '{}'; expected 'sum', 'mean', 'amax' or 'amin'", reduce);
}

/// A compressed matrix repeated over a batch, without its gradient.
Tensor repeated(const Tensor& matrix, IntArrayRef batch) {
  const auto spread = [&](const Tensor& part) { return part.expand(joined(batch, part.sizes())); };
  const SparseParts& parts = parts_of(matrix);
  return assemble(matrix.layout(), joined(batch, matrix.sizes()),
                  {spread(parts.starts).contiguous(), spread(parts.indices).contiguous(),
                   spread(parts.values), is_in_order(parts)});
}

}  // namespace

Tensor mm_sparse(const Tensor& self, const Tensor& mat2) {
  check_factors({"input", self}, 2, {"mat2", mat2}, 2);
  return product(self, mat2);
}

Tensor bmm_sparse(const Tensor& self, const Tensor& mat2) {
  check_factors({"input", self}, 3, {"mat2", mat2}, 3);
  if (mat2.size(0) != self.size(0)) {
    fail<ShapeError>("mat2 has shape {}; expected {} matrices, as in input", mat2.sizes(),
                     self.size(0));
  }
  return product(self, mat2);
}

Tensor mv_sparse(const Tensor& self, const Tensor& vec) {
  check_factors({"input", self}, 2, {"vec", vec}, 1);
  return product(self, vec);
}

Tensor matmul_sparse(const Tensor& self, const Tensor& other) {
  check_factors({"input", self}, {"other", other});
  return product(self, other);
}

Tensor addmm_sparse(const Tensor& self, const Tensor& mat1, const Tensor& mat2, const Scalar& beta,
                    const Scalar& alpha) {
  check_factors({"mat1", mat1}, 2, {"mat2", mat2}, 2);
  return biased_product(self, {"mat1", mat1}, mat2, beta, alpha);
}

Tensor addmv_sparse(const Tensor& self, const Tensor& mat, const Tensor& vec, const Scalar& beta,
                    const Scalar& alpha) {
  check_factors({"mat", mat}, 2, {"vec", vec}, 1);
  return biased_product(self, {"mat", mat}, vec, beta, alpha);
}

Tensor spmm_composite(const Tensor& self, const Tensor& mat2) { return mm(self, mat2); }

Tensor sparse_mm_composite(const Tensor& mat1, const Tensor& mat2,
                           std::optional<std::string_view> reduce) {
  check_factors({"mat1", mat1}, 2, {"mat2", mat2}, 2);
  return reduce ? reduced_product(masked(mat1), mat2, *reduce)
                : product(masked(mat1), masked(mat2));
}

Tensor sparse_addmm_composite(const Tensor& mat, const Tensor& mat1, const Tensor& mat2,
                              const Scalar& beta, const Scalar& alpha) {
  return addmm(masked(mat), masked(mat1), masked(mat2), beta, alpha);
}

Tensor sparse_sampled_addmm_composite(const Tensor& self, const Tensor& mat1, const Tensor& mat2,
                                      const Scalar& beta, const Scalar& alpha) {
  if (is_strided(self) || !is_strided(mat1) || !is_strided(mat2)) {
    fail<NotImplementedError>("the layouts are {}, {} and {}; expected only input to be sparse",
                              self.layout(), mat1.layout(), mat2.layout());
  }
  const Named first{"mat1", mat1};
  check_has_numbers({"input", self});
  check_min_rank(first, 2);
  check_min_rank({"mat2", mat2}, 2);
  check_factors(first, {"mat2", mat2});
  check_same_dtype_and_device({"input", self}, first);
  if (self.size(-2) != mat1.size(-2) || self.size(-1) != mat2.size(-1)) {
    fail<ShapeError>("input has shape {}; expected the {} rows of mat1 and the {} columns of mat2",
                     self.sizes(), mat1.size(-2), mat2.size(-1));
  }
  const Tensor entries = distinct(self);
  const bool gains_batch = self.dim() == 2 && mat1.dim() > 2 && !self.is_sparse();
  const Tensor pattern = gains_batch ? repeated(entries, leading_sizes(mat1, 2)) : entries;
  const IntArrayRef batch = leading_sizes(pattern, 2);
  const Tensor wide = _sampled_product(pattern, in_batch(widened(mat1), batch),
                                       in_batch(widened(mat2), batch).mT());
  return _with_values(pattern, with_bias(wide, entries.values(), beta, alpha));
}

}  // namespace rushlight::ops
