// Products of tensors of any rank.

#include <algorithm>
#include <vector>

#include "core/backend.h"
#include "core/fail.h"
#include "core/iteration.h"
#include "generated/contractions_parts.h"
#include "generated/map_function.h"
#include "ops/checks.h"
#include "ops/operands.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

/// The size along a dimension of a shape of `rank` that the tensor broadcasts to.
std::int64_t broadcast_size(const Tensor& tensor, std::int64_t rank, std::int64_t dim) {
  return dim < rank - tensor.dim() ? 1 : tensor.size(dim - rank);
}

/// One operand of `tensordot`: its dimensions, sorted into those that are summed and the others.
struct Factor {
  Factor(const Tensor& operand, IntArrayRef summed_dims) : tensor(operand), summed(summed_dims) {
    const DimSet is_summed = wrap_dims(summed_dims, operand.dim());
    for (std::int64_t dim = 0; dim < operand.dim(); ++dim) {
      if (is_summed[dim]) continue;
      kept.push_back(dim);
      kept_sizes.push_back(operand.size(dim));
    }
  }

  /// A row for each position along the kept dimensions.
  Tensor rows() const {
    DimVector order = kept;
    order.append(summed);
    DimVector summed_sizes;
    for (const std::int64_t dim : summed) summed_sizes.push_back(tensor.size(dim));
    return tensor.permute(order).reshape({checked_numel(kept_sizes), checked_numel(summed_sizes)});
  }

  Tensor tensor;
  DimVector kept;
  DimVector kept_sizes;
  DimVector summed;
};

/// Finds where to split each run of a chain of matrices, by dynamic programming.
class MatrixChain {
 public:
  explicit MatrixChain(TensorList matrices)
      : matrices_(matrices), best_(matrices.size() * matrices.size()) {
    for (std::size_t last = 1; last < matrices.size(); ++last) {
      for (std::size_t first = last; first-- > 0;) plan(first, last);
    }
  }

  Tensor product(std::size_t first, std::size_t last) const {
    if (first == last) return matrices_[first];
    const std::size_t split = best_[index(first, last)].split;
    return mm(product(first, split), product(split + 1, last));
  }

 private:
  struct Choice {
    double multiplications = 0;
    std::size_t split = 0;
  };

  std::size_t index(std::size_t first, std::size_t last) const {
    return first * matrices_.size() + last;
  }

  void plan(std::size_t first, std::size_t last) {
    const double elements = 1.0 * matrices_[first].size(0) * matrices_[last].size(1);
    Choice& best = best_[index(first, last)];
    for (std::size_t split = first; split < last; ++split) {
      const double cost = best_[index(first, split)].multiplications +
                          best_[index(split + 1, last)].multiplications +
                          elements * matrices_[split].size(1);
      if (split == first || cost < best.multiplications) best = {cost, split};
    }
  }

  TensorList matrices_;
  std::vector<Choice> best_;
};

/// The powers of each element from 0 on, along a new last dimension.
Tensor powers_below(const Tensor& x, std::int64_t count) {
  DimVector shape = x.sizes();
  shape.push_back(count);
  const Tensor factors = x.unsqueeze(-1).expand(shape);
  // The last column makes way for one of ones.
  return (count > 0 ? constant_pad_nd(factors, {1, -1}, 1) : factors).cumprod(-1);
}

}  // namespace

Tensor outer_composite(const Tensor& self, const Tensor& vec2) {
  check_rank({"input", self}, 1);
  check_rank({"vec2", vec2}, 1);
  return mul(self.unsqueeze(1), vec2);
}

Tensor addr_composite(const Tensor& self, const Tensor& vec1, const Tensor& vec2,
                      const Scalar& beta, const Scalar& alpha) {
  check_rank({"vec1", vec1}, 1);
  check_rank({"vec2", vec2}, 1);
  check_broadcasts_to({"input", self}, {vec1.numel(), vec2.numel()});
  check_same_device({"input", self}, {"vec1", vec1});
  // Even a 0-d input counts fully in promotion.
  const ScalarType dtype = promote_types(self.dtype(), promote_types(vec1.dtype(), vec2.dtype()));
  const Tensor column = vec1.unsqueeze(1).to(dtype);
  return _add_scaled_product(beta == 0 ? Operand(false) : Operand(self), column, vec2, beta, alpha);
}

Tensor kron_composite(const Tensor& self, const Tensor& other) {
  const std::int64_t rank = std::max(self.dim(), other.dim());
  if (rank == 0) return mul(self, other);
  // Each dimension is split into the first operand's and the second's, unless that has size 1.
  DimVector outside{1};
  DimVector inside{1};
  DimVector shape;
  for (std::int64_t dim = 0; dim < rank; ++dim) {
    const std::int64_t blocks = broadcast_size(self, rank, dim);
    const std::int64_t block = broadcast_size(other, rank, dim);
    shape.push_back(checked_numel({blocks, block}));
    for (const auto& [first, second] : {std::array<std::int64_t, 2>{blocks, 1}, {1, block}}) {
      if (first == second) continue;
      outside.push_back(first);
      inside.push_back(second);
    }
  }
  return mul(self.contiguous().view(outside), other.contiguous().view(inside)).reshape(shape);
}

TensorSpec linalg_cross_meta(const Tensor& self, const Tensor& other, std::int64_t dim) {
  check_rank({"other", other}, self.dim());
  check_same_dtype_and_device({"other", other}, {"input", self});
  DimVector shape = self.sizes();
  if (self.size(dim) != 3 || other.size(dim) != 3 || !broadcast_into(shape, other.sizes())) {
    fail<ShapeError>(
        "input and other have shapes {} and {}; expected them to broadcast, with size 3 in "
        "dimension {}",
        self.sizes(), other.sizes(), dim);
  }
  return {shape, self.dtype(), self.device()};
}

void linalg_cross_kernel(const Tensor& out, const Tensor& self, const Tensor& other,
                         std::int64_t dim) {
  dim = wrap_dim(dim, out.dim());
  DimVector axis_strides(out.dim(), 0);
  axis_strides[dim] = 1;
  const Tensor axis = restride(out, out.sizes(), axis_strides, 0);
  std::array<Tensor, 6> components;
  MapPlanner planner(out, compute_dtype(out.dtype()), 1 + components.size());
  planner.add(axis);
  for (std::int64_t i = 0; i < std::ssize(components); ++i) {
    const Tensor& vectors = i < 3 ? self : other;
    DimVector sizes = vectors.sizes();
    sizes[dim] = 1;
    components[i] = restride(vectors, sizes, vectors.strides(),
                             vectors.storage_offset() + i % 3 * vectors.stride(dim));
    planner.add(components[i]);
  }
  MapPlan& plan = planner.finish();
  // With the strides of `axis`, an element's offset is its coordinate along `dim`.
  plan.operands[1] = {{.dtype = kLong}, MapOperand::Source::Position};
  run_map(out, MapFunction::CrossComponent, plan);
}

Tensor cross_composite(const Tensor& self, const Tensor& other, std::optional<std::int64_t> dim) {
  if (dim) return linalg::cross(self, other, *dim);
  const std::int64_t* three = std::ranges::find(self.sizes().begin(), self.sizes().end(), 3);
  if (three == self.sizes().end()) {
    fail<ShapeError>("input has shape {}; expected a dimension of size 3", self.sizes());
  }
  return linalg::cross(self, other, three - self.sizes().begin());
}

Tensor inner_composite(const Tensor& self, const Tensor& other) {
  check_same_device({"other", other}, {"input", self});
  if (self.dim() == 0 || other.dim() == 0) return mul(self, other);
  if (self.size(-1) != other.size(-1)) {
    fail<ShapeError>("other has shape {}; expected the last size of input, which has shape {}",
                     other.sizes(), self.sizes());
  }
  if (self.dim() == 1 && other.dim() == 1) return dot(self, other);
  return tensordot(self, other, -1, -1);
}

Tensor tensordot_composite(const Tensor& self, const Tensor& other, IntArrayRef dims_self,
                           IntArrayRef dims_other) {
  check_same_dtype_and_device({"other", other}, {"input", self});
  if (dims_self.size() != dims_other.size()) {
    fail("the dimensions to sum over are {} and {}; expected as many of each tensor", dims_self,
         dims_other);
  }
  Factor left(self, dims_self);
  Factor right(other, dims_other);
  for (std::size_t i = 0; i < dims_self.size(); ++i) {
    const std::int64_t size = self.size(dims_self[i]);
    if (size == other.size(dims_other[i])) continue;
    if (size != 1 && other.size(dims_other[i]) != 1) {
      fail<ShapeError>("dimension {} of shape {} is paired with {} of {}; expected equal sizes",
                       dims_self[i], self.sizes(), dims_other[i], other.sizes());
    }
    // A factor that is broadcast comes out of the sum.
    Factor& longer = size == 1 ? right : left;
    longer.tensor = longer.tensor.sum(longer.summed[i], /*keepdim=*/true, self.dtype());
  }
  DimVector shape = left.kept_sizes;
  shape.append(right.kept_sizes);
  return mm(left.rows(), right.rows().t()).view(shape);
}

Tensor vander_composite(const Tensor& x, std::optional<std::int64_t> N, bool increasing) {
  check_rank({"x", x}, 1);
  const std::int64_t columns = N.value_or(x.numel());
  if (columns < 0) fail("N is {}; expected at least 0", columns);
  const Tensor powers = powers_below(x, columns);
  return increasing ? powers : powers.flip(1);
}

Tensor linalg_vander_composite(const Tensor& x, std::optional<std::int64_t> N) {
  if (x.dtype() == kBool) fail<DTypeError>("x has dtype bool; expected numbers");
  const Tensor vectors = x.dim() == 0 ? x.unsqueeze(0) : x;
  const std::int64_t columns = N.value_or(vectors.size(-1));
  if (columns < 2) fail("N is {}; expected at least 2", columns);
  return powers_below(vectors, columns);
}

Tensor linalg_vecdot_composite(const Tensor& x, const Tensor& y, std::int64_t dim) {
  check_dtype("x", x.dtype(), kInexactDTypes);
  check_same_dtype({"y", y}, {"x", x});
  const DimVector shape = common_shape({"x", x}, {"y", y});
  const std::int64_t along = wrap_dim(dim, std::ssize(shape));
  if (x.dim() == 1 && y.dim() == 1) return vdot(x, y);
  if (shape.empty() || x.element_size() > 2) return (x.conj() * y).sum(along);
  // A matrix product does not round its terms to a half type, in which they might overflow.
  const auto vectors = [&](const Tensor& side) { return side.expand(shape).movedim(along, -1); };
  return vectors(x).unsqueeze(-2).matmul(vectors(y).unsqueeze(-1)).squeeze(-1).squeeze(-1);
}

Tensor chain_matmul_composite(TensorList matrices) {
  if (matrices.empty()) fail("matrices is empty; expected at least one");
  for (const Tensor& matrix : matrices) check_rank({"one of the matrices", matrix}, 2);
  if (matrices.size() == 1) return matrices[0].clone();
  return MatrixChain(matrices).product(0, matrices.size() - 1);
}

}  // namespace rushlight::ops
