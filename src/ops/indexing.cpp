// `x[...]` for both languages. As in PyTorch, and unlike in NumPy, integers are applied first along
// with the slices, and so take no part in where the tensors' shape goes.

#include "rushlight/indexing.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "core/fail.h"
#include "generated/indexing_parts.h"
#include "ops/indexed.h"
#include "rushlight/binding.h"
#include "rushlight/operators.h"

namespace rushlight {
namespace {

using indexing::TensorIndex;

bool is_mask(const Tensor& index) { return index.dtype() == kBool || index.dtype() == kByte; }

std::int64_t dims_taken_by(const TensorIndex& index) {
  if (index.is_tensor()) return is_mask(index.tensor()) ? index.tensor().dim() : 1;
  return index.is_integer() || index.is_slice() ? 1 : 0;
}

/// As in NumPy, values may have extra leading dimensions of size 1.
Tensor without_leading_ones(Tensor values, std::int64_t rank) {
  while (values.dim() > rank && values.size(0) == 1) values = values.select(0, 0);
  return values;
}

/// Applies indices from the left: to a view where it can, and keeps the tensors among them.
class Indexer {
 public:
  /// Whether a 0-d tensor of integers is one integer, at the cost of a wait for its device.
  enum class ZeroDim : bool { Tensor, Integer };

  Indexer(const Tensor& self, ArrayRef<TensorIndex> indices, ZeroDim zero_dim)
      : self_(self), zero_dim_(zero_dim) {
    std::int64_t taken = 0;
    for (const TensorIndex& index : indices) taken += dims_taken_by(index);
    if (taken > self.dim()) {
      fail<IndexError>("too many indices for a tensor of dimension {}; got {}", self.dim(), taken);
    }
    ellipsis_length_ = self.dim() - taken;
    for (const TensorIndex& index : indices) apply(index);
  }

  Tensor read() && {
    // A new tensor, even if it selects everything.
    if (tensors_.empty()) return view_.defined() ? std::move(view_) : self_.expand(self_.sizes());
    if (has_only_a_mask() && tensors_[0].dim() == view().dim() && !self_.is_meta()) {
      return view().masked_select(mask_on_device());
    }
    resolve_tensors();
    return _take_at(view(), tensors_, dims_);
  }

  void write(const Operand& values, bool accumulate) && {
    // What `select` gives of a sparse tensor is a copy.
    if (self_.layout() != kStrided) {
      fail<NotImplementedError>("input has layout {}; expected strided, as to_dense() gives",
                                self_.layout());
    }
    if (tensors_.empty()) return write_view(values);
    const bool is_one_value = !values.is_tensor() || values.tensor().numel() == 1;
    if (has_only_a_mask() && is_one_value && !accumulate) return fill_masked(values);
    // Neither the count of elements is known, nor is there one to change.
    if (std::ranges::any_of(tensors_, [](auto& x) { return x.is_meta() && is_mask(x); })) return;
    resolve_tensors();
    if (!values.is_tensor()) {
      _put_at_(view(), tensors_, dims_, values, accumulate);
      return;
    }
    const Tensor given = without_leading_ones(values.tensor(), 0);
    _put_at_(view(), tensors_, dims_, given.is_cpu() ? given.to(self_.device()) : given,
             accumulate);
  }

 private:
  const Tensor& view() const { return view_.defined() ? view_ : self_; }

  void apply(const TensorIndex& index) {
    if (index.is_integer()) {
      apply_position(index.integer());
    } else if (index.is_slice()) {
      const indexing::Slice& slice = index.slice();
      if (slice.step() <= 0)
        fail<ValueError>("a slice's step must be positive; got {}", slice.step());
      if (slice != indexing::Slice()) {
        view_ = view().slice(dim_, slice.start(), slice.stop(), slice.step());
      }
      skip(1);
    } else if (index.is_none()) {
      view_ = view().unsqueeze(dim_++);
    } else if (index.is_ellipsis()) {
      skip(std::exchange(ellipsis_length_, 0));
    } else if (index.is_boolean()) {
      apply_truth(full({1}, index.boolean(), TensorOptions(kBool).device(kCPU)));
    } else {
      apply_tensor(index.tensor());
    }
  }

  void skip(std::int64_t count) {
    dim_ += count;
    source_dim_ += count;
  }

  void apply_position(std::int64_t position) {
    const std::int64_t size = view().size(dim_);
    if (position < -size || position >= size) {
      fail<IndexError>("index {} is out of bounds for dimension {} with size {}", position,
                       source_dim_, size);
    }
    view_ = view().select(dim_, position);
    ++source_dim_;
  }

  /// A lone truth value is a mask for a new dimension.
  void apply_truth(Tensor mask) {
    view_ = view().unsqueeze(dim_);
    keep(std::move(mask));
    ++dim_;
  }

  void apply_tensor(const Tensor& index) {
    if (is_mask(index))
      return index.dim() == 0 ? apply_truth(index.unsqueeze(0)) : apply_mask(index);
    const bool is_number = index.dim() == 0 && zero_dim_ == ZeroDim::Integer && !index.is_meta();
    if (is_number && kind_of(index.dtype()) == NumberKind::Integer) {
      return apply_position(index.item<std::int64_t>());
    }
    if (index.dtype() != kLong && index.dtype() != kInt) {
      fail<IndexError>("an index has dtype {}; expected int64, int32, bool or uint8",
                       index.dtype());
    }
    keep(index);
    skip(1);
  }

  void apply_mask(const Tensor& mask) {
    const IntArrayRef covered = view().sizes().slice(dim_, mask.dim());
    if (mask.sizes() != covered) {
      fail<IndexError>("a mask has shape {}; expected {}, the sizes from dimension {} on",
                       mask.sizes(), covered, source_dim_);
    }
    keep(mask);
    skip(mask.dim());
  }

  void keep(Tensor index) {
    if (!index.is_cpu() && index.device() != self_.device()) {
      fail<DeviceError>("an index is on {}; expected the CPU or the device of the tensor, {}",
                        index.device(), self_.device());
    }
    tensors_.push_back(std::move(index));
    dims_.push_back(dim_);
  }

  bool has_only_a_mask() const { return tensors_.size() == 1 && is_mask(tensors_[0]); }
  Tensor mask_on_device() const { return tensors_[0].to(self_.device(), kBool); }

  /// Leaves one tensor of positions on the device for each indexed dimension.
  void resolve_tensors() {
    const DimVector first_dims = std::exchange(dims_, {});
    const std::vector<Tensor> given = std::exchange(tensors_, {});
    for (std::size_t i = 0; i < given.size(); ++i) {
      std::int64_t dim = first_dims[i];
      const auto add = [&](const Tensor& positions) {
        tensors_.push_back(positions.is_cpu() ? positions.to(self_.device()) : positions);
        dims_.push_back(dim++);
      };
      if (is_mask(given[i])) {
        for (const Tensor& column : nonzero_numpy(given[i])) add(column);
      } else {
        add(given[i]);
      }
    }
  }

  void write_view(const Operand& values) const {
    if (values.is_tensor()) {
      view().copy_(without_leading_ones(values.tensor(), view().dim()));
    } else {
      view().fill_(values);
    }
  }

  /// Needs no count, and so no wait.
  void fill_masked(const Operand& value) const {
    Tensor mask = mask_on_device();
    while (dims_[0] + mask.dim() < view().dim()) mask = mask.unsqueeze(-1);
    const Tensor only = value.is_tensor() ? without_leading_ones(value.tensor(), 0) : Tensor();
    view().masked_fill_(ops::safe_from(view(), mask),
                        value.is_tensor() ? ops::safe_from(view(), only) : value);
  }

  const Tensor& self_;
  ZeroDim zero_dim_;
  Tensor view_;
  std::int64_t ellipsis_length_ = 0;
  /// The next dimension to index, in the view and in the original tensor.
  std::int64_t dim_ = 0;
  std::int64_t source_dim_ = 0;
  /// Each with the first dimension of the view that it indexes.
  std::vector<Tensor> tensors_;
  DimVector dims_;
};

}  // namespace

TensorIndex::TensorIndex(const char* ellipsis) : kind_(Kind::Dots) {
  if (ellipsis == nullptr || std::string_view(ellipsis) != "...") {
    fail<IndexError>("an index is a string; expected none but \"...\"");
  }
}

Tensor Tensor::index(ArrayRef<TensorIndex> indices) const {
  const detail::ErrorContext context("index");
  return Indexer(*this, indices, Indexer::ZeroDim::Integer).read();
}

Tensor Tensor::index(std::initializer_list<TensorIndex> indices) const {
  return index(ArrayRef<TensorIndex>(indices));
}

const Tensor& Tensor::index_put_(ArrayRef<TensorIndex> indices, const Operand& values) const {
  const detail::ErrorContext context("index_put_");
  Indexer(*this, indices, Indexer::ZeroDim::Integer).write(values, /*accumulate=*/false);
  return *this;
}

const Tensor& Tensor::index_put_(std::initializer_list<TensorIndex> indices,
                                 const Tensor& values) const {
  return index_put_(ArrayRef<TensorIndex>(indices), Operand(values));
}

const Tensor& Tensor::index_put_(std::initializer_list<TensorIndex> indices,
                                 const Scalar& value) const {
  return index_put_(ArrayRef<TensorIndex>(indices), Operand(value));
}

namespace ops {

void index_put_inplace_composite(const Tensor& self, TensorList indices, const Tensor& values,
                                 bool accumulate) {
  if (indices.empty()) fail("indices is empty; expected at least one tensor");
  const std::vector<TensorIndex> items(indices.begin(), indices.end());
  Indexer(self, items, Indexer::ZeroDim::Tensor).write(values, accumulate);
}

Tensor index_put_composite(const Tensor& self, TensorList indices, const Tensor& values,
                           bool accumulate) {
  return self.clone().index_put_(indices, values, accumulate);
}

}  // namespace ops
}  // namespace rushlight
