#include "autograd/history.h"

#include "autograd/relayout.h"
#include "core/changing.h"
#include "core/fail.h"
#include "core/shapes.h"
#include "core/sparse_parts.h"
#include "core/tensors.h"

namespace rushlight::autograd {
namespace {

/// Where a leaf's gradient ends. The engine does the collecting, as for any tensor that retains it.
class LeafNode : public GraphNode {
 public:
  LeafNode() : GraphNode({}) {}
  std::string name() const override { return "AccumulateGrad"; }
  tensor_list apply(tensor_list& /*gradients*/, const std::vector<bool>& /*wanted*/,
                    TakeSoFar /*take_so_far*/) override {
    return {};
  }
};

thread_local const detail::Packer* current_packer = nullptr;

/// What tells how much memory a kernel may read.
struct Form {
  explicit Form(const Tensor& tensor)
      : sizes(tensor.sizes()),
        dtype(tensor.dtype()),
        device(tensor.device()),
        layout(tensor.layout()),
        stored(layout == kStrided ? IntArrayRef() : parts_of(tensor).values.sizes()) {}

  bool is_like(const Form& other) const {
    return IntArrayRef(sizes) == other.sizes && dtype == other.dtype && device == other.device &&
           layout == other.layout && IntArrayRef(stored) == other.stored;
  }

  std::string describe() const {
    const std::string entries = layout == kStrided ? "" : text(" with values of shape {}", stored);
    return text("a {} {} tensor of shape {}{} on {}", layout, dtype, sizes, entries, device);
  }

  DimVector sizes;
  ScalarType dtype;
  Device device;
  Layout layout;
  /// The shape of a sparse tensor's values.
  DimVector stored;
};

/// Kernels of a backward pass rely on the form and the order in memory that the forward pass gave
/// their arguments, but a packer may give back any tensor.
class CheckedPack final : public detail::PackedTensor {
 public:
  CheckedPack(const detail::Packer& packer, const Tensor& values)
      : form_(values), had_lazy_flag_(has_lazy_flag(values)) {
    if (form_.layout == kStrided) {
      strides_ = values.strides();
      dense_strides_ = strides_like(values);
    }
    packed_ = packer.pack(values);
  }

  detail::Unpacked unpack() const override {
    detail::Unpacked unpacked = packed_->unpack();
    if (const Form given(unpacked.values); !given.is_like(form_)) {
      fail("unpack_hook gave {}; expected {}", given.describe(), form_.describe());
    }
    if (form_.layout != kStrided || lies_as_before(unpacked.values)) return unpacked;
    const Tensor copy = allocate_tensor(form_.sizes, dense_strides_, form_.dtype, form_.device);
    copy_elements(copy, unpacked.values);
    return {copy, unpacked.is_intact};
  }

 private:
  bool lies_as_before(const Tensor& values) const {
    return (had_lazy_flag_ || !has_lazy_flag(values)) &&
           (equivalent_strides(form_.sizes, values.strides(), strides_) ||
            equivalent_strides(form_.sizes, values.strides(), dense_strides_));
  }

  Form form_;
  bool had_lazy_flag_;
  DimVector strides_;
  DimVector dense_strides_;
  std::shared_ptr<detail::PackedTensor> packed_;
};

void check_not_stale(const Tensor& tensor) {
  const TensorState* state = state_if_any(tensor);
  if (state != nullptr && state->frozen_version && *state->frozen_version != tensor._version()) {
    fail(
        "an output of {} shares memory with its input, which has been modified by an inplace "
        "operation; expected the function to return a clone()",
        state->edge.function->name());
  }
}

Edge edge_of_view(const Tensor& view) {
  const Tensor& base = view._base();
  const Edge base_edge = edge_of(base);
  // Destroying a node may run a hook's destructor, so the old edge outlives the lock.
  Edge outdated;
  // Threads that only read a view may both find its edge out of date.
  const auto lock = lock_view_edges();
  const TensorState& state = *state_of(view);
  if (state.edge.function == nullptr || state.base_epoch != state_if_any(base)->epoch) {
    outdated = state.edge;
    set_history(view, record_view(view, base, base_edge));
  }
  return state.edge;
}

}  // namespace

const std::shared_ptr<TensorState>& state_of(const Tensor& tensor) {
  std::shared_ptr<TensorState>& state = TensorImpl::of(tensor).autograd_state;
  if (state == nullptr) state = std::make_shared<TensorState>();
  return state;
}

Edge edge_of(const Tensor& tensor) {
  const TensorImpl& impl = TensorImpl::of(tensor);
  if (impl.inherits_grad()) return edge_of_view(tensor);
  if (!impl.requires_grad) return {};
  check_not_stale(tensor);
  return impl.autograd_state->edge;
}

void set_history(const Tensor& tensor, Edge edge) {
  const std::shared_ptr<TensorState>& state = state_of(tensor);
  if (state->collects) {
    if (state->edge.function != nullptr) output_of(state->edge).collector.set({});
    output_of(edge).collector.set(state);
  }
  state->edge = std::move(edge);
  state->is_leaf = false;
  ++state->epoch;
  const TensorState* base = tensor.is_view() ? state_if_any(tensor._base()) : nullptr;
  if (base != nullptr) state->base_epoch = base->epoch;
  TensorImpl::of(tensor).requires_grad = true;
}

void make_leaf(const Tensor& tensor) {
  // Its own views must find it as their base, or a write through them would go unnoticed.
  TensorImpl::of(tensor).forget_base();
  const std::shared_ptr<TensorState>& state = state_of(tensor);
  Edge edge = make_node<LeafNode>()->add_output(tensor);
  if (state->is_leaf) {
    const GraphNode::Output& old = output_of(state->edge);
    output_of(edge).hooks.share(old.hooks);
    output_of(edge).hooks_after_collection.share(old.hooks_after_collection);
  }
  output_of(edge).collector.set(state);
  state->edge = std::move(edge);
  state->is_leaf = true;
  state->collects = true;
  if (tensor.layout() == kStrided) state->grad_strides.set(strides_like(tensor));
  ++state->epoch;
  TensorImpl::of(tensor).requires_grad = true;
}

void check_overwritable(const Tensor& tensor) {
  const TensorImpl& impl = TensorImpl::of(tensor);
  const Tensor& owner = tensor.is_view() ? tensor._base() : tensor;
  if (tensor.is_view() && !impl.follows_base) {
    fail(
        "input is a view that was made in no_grad mode and is being modified inplace with grad "
        "mode enabled; expected both in the same mode");
  }
  if (!TensorImpl::of(owner).requires_grad) return;
  const TensorState& state = *state_if_any(owner);
  if (state.is_leaf) {
    fail(
        "{} leaf Variable that requires grad is being used in an in-place operation; expected "
        "no_grad mode, or a clone()",
        tensor.is_view() ? "a view of a" : "a");
  }
  if (state.frozen_version) {
    fail(
        "input is an output of {} that shares memory with its input and is being modified inplace; "
        "expected its clone()",
        state.edge.function->name());
  }
}

void rewrite_history(const Tensor& tensor, Edge edge) {
  const Changing changing(tensor, detail::Change::History);
  if (!tensor.is_view()) {
    set_history(tensor, std::move(edge));
    return;
  }
  const Tensor& base = tensor._base();
  set_history(base, record_write_through_view(tensor, base, edge_of(base), std::move(edge)));
}

SavedTensor::SavedTensor(const Tensor& tensor, Edge edge)
    : values_(alias(tensor)), version_(tensor._version()), edge_(std::move(edge)) {
  // Writes through `data()` go unnoticed only as long as that tensor is not itself needed.
  if (!TensorImpl::of(tensor).counts_writes) TensorImpl::of(tensor).counts_writes = true;
  if (current_packer == nullptr) return;
  const NoGradGuard unrecorded;
  packed_ = std::make_shared<CheckedPack>(*current_packer, std::exchange(values_, Tensor()));
}

SavedTensor::SavedTensor(const Tensor& tensor, std::uint32_t output)
    : SavedTensor(tensor, Edge{nullptr, output}) {
  is_output_ = true;
}

SavedTensor SavedTensor::with(const Tensor& values, Edge edge, std::int64_t writes) const {
  SavedTensor other;
  other.values_ = values;
  other.version_ = values._version() - (values_._version() - version_) - writes;
  other.edge_ = std::move(edge);
  if (is_output_) other.edge_ = edge_;
  other.is_output_ = is_output_;
  return other;
}

Tensor SavedTensor::unpack(GraphNode& keeper, bool with_history) const {
  if (!values_.defined() && packed_ == nullptr) return {};
  const auto [values, is_unchanged] =
      packed_ != nullptr ? packed_->unpack() : detail::Unpacked{values_, is_intact()};
  if (!is_unchanged) {
    fail(
        "{}: a {} tensor of shape {} that is needed for the gradient has been modified by an "
        "inplace operation; it is at version {}, expected version {}",
        keeper.name(), values.dtype(), values.sizes(), values._version(), version_);
  }
  const bool has_edge = is_output_ || edge_.function != nullptr;
  if (!with_history || !has_edge) return packed_ != nullptr ? alias(values) : values;
  Tensor tensor = alias(values);
  set_history(tensor, is_output_ ? Edge{keeper.shared_from_this(), edge_.input_nr} : edge_);
  return tensor;
}

bool has_packer() { return current_packer != nullptr; }

void throw_already_released(const Node& node) {
  fail(
      "{}: trying to backward through the graph a second time, after its saved tensors were freed; "
      "expected retain_graph=True in the first pass",
      node.name());
}

}  // namespace rushlight::autograd

void rushlight::detail::set_packer(const Packer* packer) { autograd::current_packer = packer; }
