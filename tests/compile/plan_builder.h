#pragma once

// Builds a `FusedPlan` by hand, and beside each node the tensor that eager operators give for it.

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "core/backend.h"
#include "core/plans/fused.h"
#include "core/tensor_impl.h"
#include "core/tensors.h"
#include "generated/map_function.h"
#include "rushlight/rushlight.h"

namespace rushlight::testing {

using Sizes = std::vector<std::int64_t>;

class PlanBuilder;

struct Value {
  PlanBuilder* builder;
  FusedPlan::NodeId node;
  /// It broadcasts to the space. A constant has none.
  Tensor eager;
};

/// Sizes, strides and dimensions are in the order of a tensor's.
class PlanBuilder {
 public:
  PlanBuilder(Device device, Sizes sizes, Sizes reduced = {})
      : device_(device), sizes_(std::move(sizes)), reduced_(std::move(reduced)) {}

  const Sizes& sizes() const { return sizes_; }
  const Sizes& reduced() const { return reduced_; }
  /// The space's, with ones along the reduced dimensions.
  Sizes row_sizes() const {
    Sizes sizes = sizes_;
    for (const std::int64_t dim : reduced_) sizes[dim] = 1;
    return sizes;
  }

  /// Contiguous, on the device, with magnitudes of up to about 4, or 40 for integers.
  Tensor random(const Sizes& sizes, ScalarType dtype = kFloat) const {
    if (is_complex(dtype)) return randn(sizes, dtype).to(device_);
    const Tensor numbers = randn(sizes);
    if (dtype == kBool) return (numbers > 0).to(device_);
    return (is_floating_point(dtype) ? numbers : (numbers * 10).to(kLong)).to(dtype).to(device_);
  }

  Value load(const Tensor& tensor) {
    const std::size_t operand = add_operand(tensor.expand(sizes_));
    return add(
        {.dtype = tensor.scalar_type(), .is_per_row = is_per_row(operand), .operand = operand},
        tensor);
  }
  Value load_random(ScalarType dtype = kFloat) { return load(random(sizes_, dtype)); }

  /// The offsets of this view's elements from its first.
  Value position(const Tensor& view) {
    const Tensor spread = view.expand(sizes_);
    const std::size_t operand = add_operand(spread);
    plan_.operands[operand].dtype = kLong;
    addresses_[operand] = nullptr;
    const Tensor offsets = arange(span_of(sizes_, spread.strides()), device_);
    return add({FusedPlan::Kind::Position, kLong, is_per_row(operand), operand},
               offsets.as_strided(sizes_, spread.strides()));
  }

  Value constant(const Scalar& number, ScalarType dtype) {
    return add({FusedPlan::Kind::Constant, dtype, true, 0, number}, {});
  }

  Value apply(MapFunction function, ScalarType compute, const std::vector<Value>& inputs,
              const Tensor& eager) {
    FusedPlan::Node node{.kind = FusedPlan::Kind::Apply,
                         .dtype = eager.scalar_type(),
                         .is_per_row = true,
                         .compute = compute,
                         .function = function};
    for (const Value& input : inputs) {
      node.inputs.push_back(input.node);
      node.is_per_row &= plan_.nodes[input.node].is_per_row;
    }
    return add(node, eager);
  }

  /// `eager` is given the terms, spread over the space.
  template <class Eager>
  Value reduce(Reduction reduction, std::uint8_t result, double parameter, ScalarType compute,
               const Value& terms, const Eager& eager) {
    const Tensor reduced = eager(terms.eager.expand(sizes_));
    is_exact_ = false;
    return add({.kind = FusedPlan::Kind::Reduce,
                .dtype = reduced.scalar_type(),
                .is_per_row = true,
                .inputs = {terms.node},
                .compute = compute,
                .reduction = reduction,
                .result = result,
                .parameter = parameter},
               reduced);
  }

  /// To new memory, laid out as `like`, whose gaps and surroundings must stay as they are.
  Tensor store(const Value& value, const Tensor& like) {
    constexpr std::int64_t kMargin = 16;
    const std::int64_t length = span_of(like.sizes(), like.strides()) + 2 * kMargin;
    const Tensor memory = random({length}, value.eager.scalar_type());
    const Tensor expected = memory.clone();
    expected.as_strided(like.sizes(), like.strides(), kMargin).copy_(value.eager);
    Tensor destination = memory.as_strided(like.sizes(), like.strides(), kMargin);
    add_store(value, destination, memory, expected);
    return destination;
  }
  Tensor store(const Value& value) { return store(value, empty(sizes_, Device(kMeta))); }
  Tensor store_per_row(const Value& value) {
    return store(value, empty(row_sizes(), Device(kMeta)));
  }
  void overwrite(const Value& loaded, const Value& value) {
    add_store(value, loaded.eager, loaded.eager, value.eager.expand_as(loaded.eager).clone());
  }

  /// With its dimensions ordered and merged, as back ends expect.
  FusedPlan plan() const {
    FusedPlan plan = plan_;
    for (FusedPlan::Operand& operand : plan.operands) operand.strides.clear();
    for (const std::size_t dim : ordered_dims()) {
      const bool reduced = std::ranges::count(reduced_, dim) > 0;
      bool merges = !plan.dims.empty() && plan.dims.back().reduced == reduced;
      for (std::size_t i = 0; merges && i < plan.operands.size(); ++i) {
        merges = stride(i, dim) == plan.operands[i].strides.back() * plan.dims.back().size;
      }
      if (merges) {
        plan.dims.back().size *= sizes_[dim];
        continue;
      }
      plan.dims.push_back({sizes_[dim], reduced});
      for (std::size_t i = 0; i < plan.operands.size(); ++i) {
        plan.operands[i].strides.push_back(stride(i, dim));
      }
    }
    return plan;
  }

  /// False if the device declines a plan that it may decline.
  bool run() const {
    Backend& backend = backend_of(checks_[0].memory);
    const FusedPlan fused = plan();
    if (!is_exact_ && !backend.can_fuse(fused)) return false;
    backend.fuse(fused)->run(addresses_);
    return true;
  }

  /// Maps must give the very bits of eager operators; a reduction may order its terms otherwise.
  bool run_and_compare(double tolerance = 2e-5) const {
    if (!run()) return false;
    for (std::size_t i = 0; i < checks_.size(); ++i) {
      const Tensor actual = checks_[i].memory.cpu();
      const Tensor expected = checks_[i].expected.cpu();
      const double allowed = is_exact_ ? 0 : tolerance;
      const Tensor is_wrong = ~isclose(actual, expected, allowed, allowed, /*equal_nan=*/true);
      EXPECT_EQ(is_wrong.sum().item<std::int64_t>(), 0)
          << "store " << i << " over " << IntArrayRef(sizes_) << " along " << IntArrayRef(reduced_)
          << " on " << device_ << " gave " << actual.masked_select(is_wrong).slice(0, 0, 3)
          << "; expected " << expected.masked_select(is_wrong).slice(0, 0, 3);
    }
    return true;
  }

 private:
  struct Check {
    Tensor memory;
    Tensor expected;
  };

  static std::int64_t span_of(IntArrayRef sizes, IntArrayRef strides) {
    std::int64_t span = 1;
    for (std::size_t dim = 0; dim < sizes.size(); ++dim) span += (sizes[dim] - 1) * strides[dim];
    return span;
  }

  std::int64_t stride(std::size_t operand, std::size_t dim) const {
    return plan_.operands[operand].strides[dim];
  }

  bool is_per_row(std::size_t operand) const {
    return std::ranges::all_of(
        reduced_, [&](std::int64_t dim) { return sizes_[dim] == 1 || stride(operand, dim) == 0; });
  }

  std::vector<std::size_t> ordered_dims() const {
    std::vector<std::size_t> dims;
    for (std::size_t dim = sizes_.size(); dim-- > 0;) {
      if (sizes_[dim] > 1) dims.push_back(dim);
    }
    for (std::size_t i = 0; i < plan_.operands.size(); ++i) {
      const auto stride_along = [&](std::size_t dim) { return stride(i, dim); };
      if (std::ranges::count(dims, 0, stride_along) > 0) continue;
      std::ranges::stable_sort(dims, {}, stride_along);
      break;
    }
    if (dims.empty()) dims.push_back(0);
    return dims;
  }

  Value add(const FusedPlan::Node& node, const Tensor& eager) {
    plan_.nodes.push_back(node);
    return {this, static_cast<FusedPlan::NodeId>(plan_.nodes.size() - 1), eager};
  }

  std::size_t add_operand(const Tensor& spread) {
    const TensorImpl& impl = TensorImpl::of(spread);
    plan_.operands.push_back({impl.dtype, impl.conj, impl.neg, spread.strides()});
    addresses_.push_back(impl.data());
    held_.push_back(spread);
    return addresses_.size() - 1;
  }

  void add_store(const Value& value, const Tensor& destination, const Tensor& memory,
                 const Tensor& expected) {
    plan_.stores.push_back({value.node, add_operand(destination.expand(sizes_))});
    checks_.push_back({memory, expected});
  }

  Device device_;
  Sizes sizes_;
  Sizes reduced_;
  /// Its operands' strides are along the dimensions of `sizes_`.
  FusedPlan plan_;
  std::vector<std::byte*> addresses_;
  std::vector<Tensor> held_;
  std::vector<Check> checks_;
  bool is_exact_ = true;
};

inline ScalarType compute_of(const Tensor& tensor) { return compute_dtype(tensor.scalar_type()); }

/// A function of values and then numbers, which computes in the dtype of its result.
inline Value mapped(MapFunction function, const Tensor& eager, std::vector<Value> inputs,
                    const std::vector<Scalar>& numbers = {}) {
  PlanBuilder& builder = *inputs[0].builder;
  for (const Scalar& number : numbers)
    inputs.push_back(builder.constant(number, compute_of(eager)));
  return builder.apply(function, compute_of(eager), inputs, eager);
}

inline Value operator+(const Value& a, const Value& b) {
  return mapped(MapFunction::Add, a.eager + b.eager, {a, b}, {1});
}
inline Value operator+(const Value& a, const Scalar& b) {
  return mapped(MapFunction::Add, a.eager + b, {a}, {b, 1});
}
inline Value operator-(const Value& a, const Value& b) {
  return mapped(MapFunction::Sub, a.eager - b.eager, {a, b}, {1});
}
inline Value operator*(const Value& a, const Value& b) {
  return mapped(MapFunction::Mul, a.eager * b.eager, {a, b});
}
inline Value operator*(const Value& a, const Scalar& b) {
  return mapped(MapFunction::Mul, a.eager * b, {a}, {b});
}
inline Value operator/(const Value& a, const Value& b) {
  return mapped(MapFunction::Div, a.eager / b.eager, {a, b});
}
inline Value operator&(const Value& a, const Value& b) {
  return mapped(MapFunction::BitwiseAnd, a.eager & b.eager, {a, b});
}
inline Value operator>(const Value& a, const Value& b) {
  return a.builder->apply(MapFunction::Gt, compute_of(a.eager), {a, b}, a.eager > b.eager);
}
inline Value exp(const Value& a) { return mapped(MapFunction::Exp, a.eager.exp(), {a}); }
inline Value rsqrt(const Value& a) { return mapped(MapFunction::Rsqrt, a.eager.rsqrt(), {a}); }
inline Value sigmoid(const Value& a) {
  return mapped(MapFunction::Sigmoid, a.eager.sigmoid(), {a});
}
inline Value where(const Value& condition, const Value& a, const Value& b) {
  return mapped(MapFunction::Choose, rushlight::where(condition.eager, a.eager, b.eager),
                {condition, a, b});
}
inline Value to(const Value& a, ScalarType dtype) {
  return a.builder->apply(kCopyFunction, compute_of(a.eager), {a}, a.eager.to(dtype).clone());
}

inline double terms_of(const Value& a) {
  double terms = 1;
  for (const std::int64_t dim : a.builder->reduced()) terms *= a.builder->sizes()[dim];
  return terms;
}
inline Value sum(const Value& a) {
  const ScalarType dtype = a.eager.scalar_type();
  const bool counts = !is_floating_point(dtype) && !is_complex(dtype);
  return a.builder->reduce(Reduction::Sum, 0, 0, counts ? kLong : compute_dtype(dtype), a,
                           [&](const Tensor& x) { return x.sum(a.builder->reduced(), true); });
}
inline Value mean(const Value& a) {
  return a.builder->reduce(Reduction::Mean, 0, terms_of(a), compute_of(a.eager), a,
                           [&](const Tensor& x) { return x.mean(a.builder->reduced(), true); });
}
inline Value amin(const Value& a) {
  return a.builder->reduce(Reduction::Extremes, 0, 0, compute_of(a.eager), a,
                           [&](const Tensor& x) { return x.amin(a.builder->reduced(), true); });
}
inline Value amax(const Value& a) {
  return a.builder->reduce(Reduction::Extremes, 1, 0, compute_of(a.eager), a,
                           [&](const Tensor& x) { return x.amax(a.builder->reduced(), true); });
}
/// The variance with no correction and the mean, as two results of one reduction.
inline std::pair<Value, Value> var_mean(const Value& a) {
  const Sizes& dims = a.builder->reduced();
  const auto moment = [&](std::uint8_t result, const auto& eager) {
    return a.builder->reduce(Reduction::Moments, result, terms_of(a), compute_of(a.eager), a,
                             eager);
  };
  return {
      moment(0,
             [&](const Tensor& x) { return (x - x.mean(dims, true)).square().mean(dims, true); }),
      moment(2, [&](const Tensor& x) { return x.mean(dims, true); })};
}

}  // namespace rushlight::testing
