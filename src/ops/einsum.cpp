// Operands are contracted two at a time, each pair by one batched matrix product. Dimensions of
// size 1 are dropped first and put back last, so that nothing in between has to broadcast.

#include <algorithm>
#include <array>

#include "core/fail.h"
#include "generated/contractions_parts.h"
#include "ops/checks.h"
#include "ops/einsum_equation.h"
#include "rushlight/generated/functions.h"

namespace rushlight::ops {
namespace {

using LabelSizes = std::array<std::int64_t, kLabelCount>;

LabelSet set_of(IntArrayRef labels) {
  LabelSet set;
  for (const std::int64_t label : labels) set[label] = true;
  return set;
}

DimVector joined(std::initializer_list<IntArrayRef> lists) {
  DimVector all;
  for (const IntArrayRef list : lists) all.append(list);
  return all;
}

/// A tensor with a label for each dimension.
struct Labelled {
  /// Those of its labels that are in `set`, in its own order.
  DimVector among(const LabelSet& set) const {
    DimVector found;
    for (const std::int64_t label : labels) {
      if (set[label]) found.push_back(label);
    }
    return found;
  }

  DimVector dims_of(IntArrayRef wanted) const {
    DimVector dims;
    for (const std::int64_t label : wanted) {
      dims.push_back(std::ranges::find(labels, label) - labels.begin());
    }
    return dims;
  }

  /// `order` has each of its labels.
  Tensor in_order(IntArrayRef order) const {
    return order == labels ? tensor : tensor.permute(dims_of(order));
  }

  /// Replaces dimensions that share a label with their diagonal.
  void merge_repeats() {
    for (std::size_t dim = 1; dim < labels.size(); ++dim) {
      const std::int64_t label = labels[dim];
      const std::int64_t first = dims_of(label)[0];
      if (std::cmp_equal(first, dim)) continue;
      if (tensor.size(first) != tensor.sizes()[dim]) {
        fail<ShapeError>("{} is repeated for sizes {} and {} of one operand; expected equal sizes",
                         describe_label(label), tensor.size(first), tensor.sizes()[dim]);
      }
      tensor = tensor.diagonal(0, first, static_cast<std::int64_t>(dim)).movedim(-1, first);
      labels.erase(dim--);
    }
  }

  void drop_unit_dims() {
    const std::size_t rank = labels.size();
    for (std::size_t dim = rank; dim-- > 0;) {
      if (tensor.sizes()[dim] == 1) labels.erase(dim);
    }
    if (labels.size() < rank) tensor = tensor.squeeze();
  }

  void sum_all_but(const LabelSet& kept) {
    const DimVector summed = among(~kept);
    if (summed.empty()) return;
    tensor = tensor.sum(dims_of(summed));
    labels = among(kept);
  }

  Tensor tensor;
  DimVector labels;
};

class Contraction {
 public:
  Contraction(const Equation& equation, TensorList tensors) : result_(equation.result) {
    sizes_.fill(1);
    operands_.reserve(tensors.size());
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      operands_.push_back({tensors[i], equation.operands[i]});
      Labelled& operand = operands_.back();
      operand.merge_repeats();
      if (tensors.size() > 1) operand.drop_unit_dims();
      learn_sizes(operand, i);
    }
  }

  Tensor run() {
    for (std::size_t i = 0; i < operands_.size(); ++i)
      operands_[i].sum_all_but(needed_beyond(i, i));
    while (operands_.size() > 1) {
      const auto [first, second] = cheapest_pair();
      operands_[first] =
          contract(operands_[first], operands_[second], needed_beyond(first, second));
      operands_.erase(operands_.begin() + static_cast<std::ptrdiff_t>(second));
    }
    const Labelled& last = operands_[0];
    const DimVector order = Labelled{{}, result_}.among(set_of(last.labels));
    const Tensor ordered = last.in_order(order);
    return order.size() == result_.size() ? ordered : ordered.view(sizes_of(result_));
  }

 private:
  void learn_sizes(const Labelled& operand, std::size_t position) {
    for (std::size_t dim = 0; dim < operand.labels.size(); ++dim) {
      const std::int64_t size = operand.tensor.sizes()[dim];
      const std::int64_t before = std::exchange(sizes_[operand.labels[dim]], size);
      if (before == 1 || before == size) continue;
      fail<ShapeError>("{} has size {} in operand {}; expected {}, as in an earlier one, or 1",
                       describe_label(operand.labels[dim]), size, position, before);
    }
  }

  DimVector sizes_of(IntArrayRef labels) const {
    DimVector sizes;
    for (const std::int64_t label : labels) sizes.push_back(sizes_[label]);
    return sizes;
  }

  std::int64_t count_of(IntArrayRef labels) const { return checked_numel(sizes_of(labels)); }

  double volume_of(const LabelSet& set) const {
    double volume = 1;
    for (std::size_t label = 0; label < set.size(); ++label) {
      if (set[label]) volume *= static_cast<double>(sizes_[label]);
    }
    return volume;
  }

  /// The labels of the result, and of all operands but these.
  LabelSet needed_beyond(std::size_t first, std::size_t second) const {
    LabelSet needed = set_of(result_);
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      if (i != first && i != second) needed |= set_of(operands_[i].labels);
    }
    return needed;
  }

  /// Greedy: the pair with the fewest multiplications, among those that share a label if any do.
  /// With very many operands, only the first one's partner is chosen.
  std::pair<std::size_t, std::size_t> cheapest_pair() const {
    constexpr std::size_t kMostFullyCompared = 128;
    const std::size_t candidates = operands_.size() > kMostFullyCompared ? 1 : operands_.size();
    std::pair<std::size_t, std::size_t> best{0, 1};
    std::optional<std::pair<bool, double>> least;
    for (std::size_t second = 1; second < operands_.size() && operands_.size() > 2; ++second) {
      const LabelSet other = set_of(operands_[second].labels);
      for (std::size_t first = 0; first < std::min(second, candidates); ++first) {
        const LabelSet one = set_of(operands_[first].labels);
        const std::pair cost((one & other).none(), volume_of(one | other));
        if (least && cost >= *least) continue;
        least = cost;
        best = {first, second};
      }
    }
    return best;
  }

  /// A label that is not needed later belongs to both operands.
  Labelled contract(const Labelled& left, const Labelled& right, const LabelSet& needed) const {
    const LabelSet shared = set_of(left.labels) & set_of(right.labels);
    const DimVector batch = left.among(shared & needed);
    const DimVector rows = left.among(~shared);
    const DimVector inner = left.among(shared & ~needed);
    const DimVector columns = right.among(~shared);
    const DimVector labels = joined({batch, rows, columns});
    const Tensor a = left.in_order(joined({batch, rows, inner}));
    const Tensor b = right.in_order(joined({batch, inner, columns}));
    if (inner.empty()) {
      const DimVector a_shape = joined({a.sizes(), DimVector(columns.size(), 1)});
      const DimVector b_shape =
          joined({sizes_of(batch), DimVector(rows.size(), 1), sizes_of(columns)});
      return {mul(a.view(a_shape), b.view(b_shape)), labels};
    }
    const ScalarType dtype = promote_types(a.dtype(), b.dtype());
    const auto matrices = [&](const Tensor& tensor, IntArrayRef down, IntArrayRef across) {
      return tensor.to(dtype).reshape({count_of(batch), count_of(down), count_of(across)});
    };
    return {bmm(matrices(a, rows, inner), matrices(b, inner, columns)).view(sizes_of(labels)),
            labels};
  }

  DimVector result_;
  LabelSizes sizes_;
  std::vector<Labelled> operands_;
};

}  // namespace

Tensor einsum_composite(std::string_view equation, TensorList tensors) {
  if (tensors.empty()) fail("there is no operand; expected at least one tensor");
  // A tensor that is neither moved nor summed comes back as a view, like any other.
  Tensor result = Contraction(Equation(equation, tensors), tensors).run();
  return result.is_same(tensors[0]) ? result.expand(result.sizes()) : result;
}

}  // namespace rushlight::ops
