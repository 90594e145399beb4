#include "autograd/relayout.h"

#include <algorithm>
#include <limits>

#include "autograd/accumulate.h"
#include "autograd/formulas.h"
#include "autograd/history.h"
#include "core/overlap.h"
#include "core/shapes.h"
#include "core/tensors.h"
#include "rushlight/operators.h"

namespace rushlight::autograd {
namespace {

/// Zeroed memory that stands in for the part of a storage that two layouts reach.
class Scratch {
 public:
  Scratch(const MemoryLayout& first, const MemoryLayout& second, Device device) {
    std::int64_t end = 0;
    for (const MemoryLayout* layout : {&first, &second}) {
      if (checked_numel(layout->sizes) == 0) continue;
      // Rounded down, so that complex elements stay aligned.
      start_ = std::min(start_, layout->offset * element_size(layout->dtype) / kWidest * kWidest);
      end = std::max(end, checked_storage_bytes(layout->sizes, layout->strides, layout->offset,
                                                layout->dtype));
    }
    start_ = std::min(start_, end);
    const ScalarType real = to_real(first.dtype);
    numbers_ = zeros({(end - start_) / element_size(real)}, TensorOptions(real).device(device));
  }

  /// All of it, as real numbers.
  const Tensor& numbers() const { return numbers_; }

  Tensor at(const MemoryLayout& layout) const {
    const std::int64_t offset =
        std::max<std::int64_t>(layout.offset - start_ / element_size(layout.dtype), 0);
    Tensor view = restride(numbers_, layout.sizes, layout.strides, offset);
    TensorImpl& impl = TensorImpl::of(view);
    impl.dtype = layout.dtype;
    impl.conj = layout.conj;
    impl.neg = layout.neg;
    return view;
  }

 private:
  static constexpr std::int64_t kWidest = element_size(kComplexDouble);

  /// In bytes from the storage's start.
  std::int64_t start_ = std::numeric_limits<std::int64_t>::max();
  Tensor numbers_;
};

/// `target += values`, where elements of `target` may share a place, which then gets all of theirs.
void add_overlapping(const Tensor& target, const Tensor& values) {
  if (target.is_meta()) return;
  if (!may_overlap_itself(target)) {
    target.add_(values);
    return;
  }
  // A repeated dimension is summed at once. Otherwise the shortest is taken a slice at a time.
  const auto cost = [&](std::int64_t dim) {
    if (target.size(dim) == 1) return std::numeric_limits<std::int64_t>::max();
    return target.stride(dim) == 0 ? 0 : target.size(dim);
  };
  std::int64_t dim = 0;
  for (std::int64_t other = 1; other < target.dim(); ++other) {
    if (cost(other) < cost(dim)) dim = other;
  }
  if (target.stride(dim) == 0) {
    add_overlapping(target.select(dim, 0), values.sum(dim));
    return;
  }
  for (std::int64_t i = 0; i < target.size(dim); ++i) {
    add_overlapping(target.select(dim, i), values.select(dim, i));
  }
}

/// A linear map between the gradients of a view and its base.
struct Relayout {
  enum class Kind : std::uint8_t {
    ViewToBase,
    BaseToView,
    /// From the base to itself, with zeros where the view lies.
    EraseView,
  };

  Kind kind;
  MemoryLayout view;
  MemoryLayout base;

  Relayout adjoint() const {
    if (kind == Kind::EraseView) return *this;
    return {kind == Kind::ViewToBase ? Kind::BaseToView : Kind::ViewToBase, view, base};
  }

  Tensor compute(const Tensor& gradient) const {
    const NoGradGuard unrecorded;
    const Scratch scratch(view, base, gradient.device());
    add_overlapping(scratch.at(kind == Kind::ViewToBase ? view : base), gradient);
    if (kind == Kind::EraseView) scratch.at(view).zero_();
    if (may_overlap_itself(scratch.at(base))) scratch.numbers().div_(sharers(gradient.device()));
    const Tensor result = scratch.at(kind == Kind::BaseToView ? view : base);
    // A small view is copied, so that it does not keep all of the scratch memory.
    return is_dense(result) && result.nbytes() == scratch.numbers().nbytes() ? result
                                                                             : result.clone();
  }

  /// How many elements of the base lie at each place, and so share its gradient; at least 1.
  Tensor sharers(Device device) const {
    const Scratch counts(view, base, device);
    MemoryLayout plain = base;
    plain.conj = plain.neg = false;
    const Tensor places = counts.at(plain);
    const Scalar one = places.is_complex() ? Scalar(std::complex(1.0, 1.0)) : Scalar(1);
    add_overlapping(places, full(places.sizes(), one, places.options()));
    return counts.numbers() + (counts.numbers() == 0);
  }

  /// The view's part of a gradient of the base, if that lies in memory as the base does.
  Tensor part_of(const Tensor& whole) const {
    const std::int64_t offset = view.offset - base.offset;
    const bool reads_alike =
        view.dtype == base.dtype && view.conj == base.conj && view.neg == base.neg;
    if (!reads_alike || offset < 0 ||
        !equivalent_strides(base.sizes, base.strides, whole.strides()) ||
        checked_storage_bytes(view.sizes, view.strides, offset, whole.dtype()) > whole.nbytes()) {
      return {};
    }
    return restride(whole, view.sizes, view.strides, offset);
  }

  /// `compute`, recorded if the gradient is to be differentiated.
  Tensor operator()(const Tensor& gradient) const;
};

/// Has one `Relayout` for each next edge.
class RelayoutNode : public GraphNode {
 public:
  RelayoutNode(const char* name, std::vector<Edge> next_edges, std::vector<Relayout> maps)
      : GraphNode(std::move(next_edges)), name_(name), maps_(std::move(maps)) {}

  std::string name() const override { return name_; }

  tensor_list apply(tensor_list& gradients, const std::vector<bool>& wanted,
                    TakeSoFar take_so_far) override {
    if (maps_[0].kind == Relayout::Kind::ViewToBase)
      return {add_to_base(take_so_far(0), gradients[0])};
    tensor_list results(maps_.size());
    if (maps_.size() == 2 && split_in_place(gradients[0], results)) return results;
    for (std::size_t i = 0; i < maps_.size(); ++i) {
      if (wanted[i]) results[i] = maps_[i](gradients[0]);
    }
    return results;
  }

  std::shared_ptr<GraphNode> copy(std::vector<Edge> next_edges, Resave /*resave*/) const override {
    return make_node<RelayoutNode>(name_, std::move(next_edges), maps_);
  }

 private:
  // These two keep the cost of a loop over the parts of a tensor to that of the parts.

  Tensor add_to_base(Tensor so_far, const Tensor& gradient) const {
    const Tensor part = so_far.defined() ? maps_[0].part_of(so_far) : Tensor();
    if (part.defined()) {
      add_overlapping(part, gradient);
    } else {
      add_to(so_far, maps_[0](gradient));
    }
    return so_far;
  }

  /// Gives what a write kept and what it replaced, if nothing else uses the gradient.
  bool split_in_place(Tensor& gradient, tensor_list& results) {
    Tensor whole = hooks(/*after=*/true).empty() ? take_if_exclusive(gradient) : Tensor();
    if (!whole.defined()) return false;
    const Tensor part = maps_[0].part_of(whole);
    if (!part.defined()) {
      gradient = std::move(whole);
      return false;
    }
    results = {std::move(whole), part.clone()};
    part.zero_();
    return true;
  }

  const char* name_;
  std::vector<Relayout> maps_;
};

/// The base may have got data of another precision since the view was made, as in a module's
/// `half()`. Its elements then still correspond by their positions, but not by their bytes.
MemoryLayout layout_of_base(const Tensor& base, const Tensor& view) {
  MemoryLayout layout(base);
  if (to_real(layout.dtype) != to_real(view.dtype())) {
    layout.dtype = view.dtype();
    layout.conj = layout.conj && view.is_complex();
  }
  return layout;
}

Edge record(const Tensor& output, Edge input, const Relayout& backward) {
  return make_node<RelayoutNode>("AsStridedBackward0", std::vector{std::move(input)},
                                 std::vector{backward})
      ->add_output(output);
}

Tensor Relayout::operator()(const Tensor& gradient) const {
  Tensor result = compute(gradient);
  if (GradMode::is_enabled() && gradient.requires_grad()) {
    set_history(result, record(result, edge_of(gradient), adjoint()));
  }
  return result;
}

}  // namespace

Tensor gradient_of_base(const Tensor& gradient, const MemoryLayout& view,
                        const MemoryLayout& base) {
  return Relayout{Relayout::Kind::ViewToBase, view, base}(gradient);
}

Edge record_view(const Tensor& view, const Tensor& base, Edge base_edge) {
  return record(view, std::move(base_edge),
                {Relayout::Kind::ViewToBase, MemoryLayout(view), layout_of_base(base, view)});
}

Edge record_write_through_view(const Tensor& view, const Tensor& base, Edge old_base,
                               Edge written) {
  const Relayout kept{Relayout::Kind::EraseView, MemoryLayout(view), layout_of_base(base, view)};
  const Relayout replaced{Relayout::Kind::BaseToView, kept.view, kept.base};
  return make_node<RelayoutNode>("CopySlices", std::vector{std::move(old_base), std::move(written)},
                                 std::vector{kept, replaced})
      ->add_output(base);
}

}  // namespace rushlight::autograd
