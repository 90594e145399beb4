#include "compile/outside.h"

#include <algorithm>
#include <tuple>

#include "autograd/history.h"
#include "compile/obstacle.h"
#include "core/overlap.h"
#include "core/tensors.h"

namespace rushlight::tracing {
namespace {

/// A buffer starts at a multiple of this, so that its offsets count whole elements of any dtype.
constexpr std::int64_t kLargestElement = 16;

void copy_history(const Tensor& to, const Tensor& from) {
  TensorImpl::of(to).requires_grad = TensorImpl::of(from).requires_grad;
  TensorImpl::of(to).autograd_state = TensorImpl::of(from).autograd_state;
}

/// Keeps whether the view follows its base.
void rebase(const Tensor& view, const Tensor& base, bool follows_base) {
  TensorImpl::of(view).set_base(base);
  TensorImpl::of(view).follows_base = follows_base;
}

Tensor stand_in_for(const Tensor& tensor) {
  Tensor stand_in = alias(tensor);
  if (tensor.is_view()) rebase(stand_in, tensor, TensorImpl::of(tensor).follows_base);
  copy_history(stand_in, tensor);
  return stand_in;
}

struct Span {
  auto key() const { return std::tuple(device.type(), device.index(), begin); }

  Device device;
  std::int64_t begin;
  std::int64_t end;
  BufferId buffer = 0;
};

/// Sorted, with those that overlap joined.
std::vector<Span> joined(std::vector<Span> spans) {
  std::ranges::sort(spans, {}, &Span::key);
  std::vector<Span> regions;
  for (const Span& span : spans) {
    if (!regions.empty() && regions.back().device == span.device &&
        span.begin < regions.back().end) {
      regions.back().end = std::max(regions.back().end, span.end);
    } else {
      regions.push_back(span);
    }
  }
  return regions;
}

std::int64_t origin_of(const Span& region) {
  return region.begin / kLargestElement * kLargestElement;
}

Place place_among(const std::vector<Span>& regions, const Span& span) {
  const auto after = std::ranges::upper_bound(regions, span.key(), {}, &Span::key);
  if (after == regions.begin() || after[-1].device != span.device || after[-1].end < span.end) {
    throw Obstacle{"uses memory that belongs to none of its tensors, as from NumPy or as_strided"};
  }
  return {after[-1].buffer, span.begin - origin_of(after[-1])};
}

std::optional<Span> span_of(const Outside::Seen& seen) {
  if (!seen.input.form || seen.address == 0) return std::nullopt;
  const auto begin = static_cast<std::int64_t>(seen.address);
  return Span{seen.tensor.device(), begin, begin + seen.input.form->geometry.bytes()};
}

}  // namespace

Outside::Outside(TensorList arguments) : argument_count_(arguments.size()) {
  std::unordered_map<const TensorImpl*, std::size_t> firsts;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::size_t twin = firsts.try_emplace(&TensorImpl::of(arguments[i]), i).first->second;
    add({.source = Input::Source::Argument, .index = i, .twin = twin}, arguments[i]);
    seen_[i].stand_in = twin == i ? stand_in_for(arguments[i]) : seen_[twin].stand_in;
    by_handle_.emplace(&TensorImpl::of(seen_[i].stand_in), twin);
  }
}

std::size_t Outside::add(Input input, const Tensor& tensor) {
  Seen seen{tensor, {}, std::move(input)};
  if (tensor.defined()) {
    seen.input.form.emplace(tensor);
    seen.input.offset = byte_offset(tensor);
    seen.edge = autograd::edge_of(tensor);
    seen.address = seen.latest_address = address_number(tensor);
    seen.storage = TensorImpl::of(tensor).storage();
    seen.version = tensor._version();
  }
  const std::optional<Span> span = span_of(seen);
  for (std::size_t earlier = 0; span && earlier < seen_.size(); ++earlier) {
    const Seen& other = seen_[earlier];
    // Most end here, before their sizes are multiplied out.
    if (!other.storage || &**other.storage != &**seen.storage) continue;
    if (const auto theirs = span_of(other);
        theirs && theirs->begin < span->end && span->begin < theirs->end)
      seen.input.neighbours.emplace_back(earlier, kinship_of(tensor, other.tensor));
  }
  seen_.push_back(std::move(seen));
  return seen_.size() - 1;
}

std::vector<Tensor> Outside::stand_ins() const {
  std::vector<Tensor> tensors;
  tensors.reserve(argument_count_);
  for (std::size_t i = 0; i < argument_count_; ++i) tensors.push_back(seen_[i].stand_in);
  return tensors;
}

bool Outside::is_argument(const Tensor& tensor) const {
  return std::ranges::any_of(std::span(seen_).first(argument_count_),
                             [&](const Seen& each) { return each.tensor.is_same(tensor); });
}

std::optional<std::size_t> Outside::find(const Tensor& tensor) const {
  const auto entry = by_handle_.find(&TensorImpl::of(tensor));
  return entry != by_handle_.end() ? std::optional(entry->second) : std::nullopt;
}

std::optional<std::size_t> Outside::find(const autograd::Edge& edge) const {
  const auto seen = std::ranges::find_if(seen_, [&](const Seen& each) {
    return each.edge.function == edge.function && each.edge.input_nr == edge.input_nr;
  });
  return seen != seen_.end() ? std::optional(seen - seen_.begin()) : std::nullopt;
}

std::optional<std::size_t> Outside::find(const autograd::TensorState& state) const {
  const auto seen = std::ranges::find_if(seen_, [&](const Seen& each) {
    return each.tensor.defined() && autograd::state_if_any(each.used()) == &state;
  });
  return seen != seen_.end() ? std::optional(seen - seen_.begin()) : std::nullopt;
}

std::size_t Outside::anchor_of(const Tensor& tensor) const {
  const std::int64_t begin = byte_offset(tensor);
  const std::int64_t end = begin + Geometry(tensor).bytes();
  const auto anchor = std::ranges::find_if(seen_, [&](const Seen& each) {
    const Input& input = each.input;
    return input.form && each.address == each.latest_address &&
           shares_storage(each.tensor, tensor) && input.offset <= begin &&
           end <= input.offset + input.form->geometry.bytes();
  });
  if (anchor == seen_.end()) throw Obstacle{"gives out memory that belongs to none of its tensors"};
  return anchor - seen_.begin();
}

std::size_t Outside::capture(const Tensor& tensor) {
  if (const auto known = find(tensor)) return *known;
  const auto twin =
      std::ranges::find_if(seen_, [&](const Seen& each) { return each.tensor.is_same(tensor); });
  const std::size_t input = add({.source = Input::Source::Captured,
                                 .captured = share_captured(tensor),
                                 .twin = static_cast<std::size_t>(twin - seen_.begin())},
                                tensor);
  by_handle_.emplace(&TensorImpl::of(tensor), input);
  return input;
}

void Outside::watch_gradient(std::size_t owner) {
  owner = seen_[owner].input.twin;
  const std::shared_ptr<Tensor> gradient = autograd::stored_grad(seen_[owner].used());
  if (!gradients_.try_emplace(owner, gradient).second) return;
  if (gradient != nullptr && gradient->layout() != kStrided)
    throw Obstacle{"uses a sparse gradient"};
  const std::size_t input =
      add({.source = Input::Source::Gradient, .index = owner, .twin = seen_.size()},
          gradient != nullptr ? *gradient : Tensor());
  if (gradient != nullptr) by_handle_.emplace(&TensorImpl::of(*gradient), input);
}

std::vector<Tensor> Outside::watched_gradients() const {
  std::vector<Tensor> tensors;
  for (const auto& [owner, before] : gradients_) {
    if (const std::shared_ptr<Tensor> now = autograd::stored_grad(seen_[owner].used()))
      tensors.push_back(*now);
  }
  return tensors;
}

std::vector<std::pair<std::size_t, Tensor>> Outside::replaced_gradients() {
  std::vector<std::pair<std::size_t, Tensor>> replaced;
  for (auto& [owner, before] : gradients_) {
    const std::shared_ptr<Tensor> now = autograd::stored_grad(seen_[owner].used());
    if (!before.owner_before(now) && !now.owner_before(before)) continue;
    replaced.emplace_back(owner, now != nullptr ? *now : Tensor());
    before = now;
  }
  return replaced;
}

void Outside::share_histories() {
  for (std::size_t i = 0; i < argument_count_; ++i) {
    const Seen& seen = seen_[i];
    if (!seen.stand_in.defined()) continue;
    const bool has_gained = TensorImpl::of(seen.stand_in).requires_grad;
    if (has_gained == TensorImpl::of(seen.tensor).requires_grad || seen.edge.function != nullptr)
      continue;
    copy_history(has_gained ? seen.tensor : seen.stand_in,
                 has_gained ? seen.stand_in : seen.tensor);
  }
}

void Outside::dismiss_stand_ins(std::vector<Tensor>& results) {
  const auto original_of = [&](const Tensor& tensor) {
    const std::optional<std::size_t> input = tensor.defined() ? find(tensor) : std::nullopt;
    return input && *input < argument_count_ ? seen_[*input].tensor : Tensor();
  };
  for (Tensor& result : results) {
    if (const Tensor original = original_of(result); original.defined()) {
      result = original;
    } else if (const Tensor base = result.defined() ? original_of(result._base()) : Tensor();
               base.defined()) {
      rebase(result, base, TensorImpl::of(result).follows_base);
    }
  }
  for (std::size_t i = 0; i < argument_count_; ++i) {
    const Tensor stand_in = std::exchange(seen_[i].stand_in, Tensor());
    const Tensor& tensor = seen_[i].tensor;
    if (!stand_in.defined() || seen_[i].input.twin != i) continue;
    by_handle_.erase(&TensorImpl::of(stand_in));
    const std::optional<Form>& form = seen_[i].input.form;
    if (!form->geometry.describes(stand_in) || address_number(stand_in) != seen_[i].address) {
      const Tensor& base = stand_in._base();
      TensorImpl::of(tensor).take_elements_of(stand_in);
      if (base.defined()) rebase(tensor, base, TensorImpl::of(stand_in).follows_base);
    }
    if (tensor.is_view() && !stand_in.is_view()) TensorImpl::of(tensor).forget_base();
    // The argument keeps what it has gained where the function has captured it too.
    if (autograd::state_if_any(stand_in) != nullptr) copy_history(tensor, stand_in);
  }
}

void Outside::check_unmoved() const {
  for (const Seen& seen : seen_) {
    const std::optional<Form>& form = seen.input.form;
    if (form && (!form->geometry.describes(seen.used()) ||
                 address_number(seen.used()) != seen.latest_address)) {
      throw Obstacle{"changes the shape or the memory of a tensor from outside", true};
    }
  }
}

bool Outside::accept_moves() {
  bool has_moved = false;
  for (Seen& seen : seen_) {
    if (seen.input.captured != nullptr) seen.latest_address = address_number(seen.tensor);
    has_moved |= seen.latest_address != seen.address;
  }
  return has_moved;
}

void Outside::accept_changes() {
  check_unmoved();
  for (Seen& seen : seen_) {
    Input& input = seen.input;
    if (!input.form) continue;
    const Tensor& used = seen.used();
    const bool has_new_history =
        !used.is_leaf() && autograd::edge_of(used).function != seen.edge.function;
    if (has_new_history && (used.is_view() || input.source != Input::Source::Argument)) {
      throw Obstacle{
          "writes values that require grad to a view or to a tensor that it has captured"};
    }
    if (has_new_history) continue;
    input.becomes_leaf = used.requires_grad() && !input.form->requires_grad &&
                         input.source == Input::Source::Argument;
    if (!input.becomes_leaf && (used.requires_grad() != input.form->requires_grad ||
                                used.is_leaf() != input.form->is_leaf)) {
      throw Obstacle{"changes requires_grad of a tensor from outside", true};
    }
    // A leaf that was frozen for a while has a new one too.
    seen.edge = autograd::edge_of(used);
  }
}

std::vector<Input> Outside::divide_memory(Program& program) const {
  std::vector<Span> regions;
  for (const Seen& seen : seen_) {
    if (const auto span = span_of(seen)) regions.push_back(*span);
  }
  regions = joined(std::move(regions));
  for (Span& region : regions) {
    region.buffer = static_cast<BufferId>(program.buffers.size());
    program.buffers.push_back(
        {region.device, region.end - origin_of(region), Buffer::Role::Outside});
  }
  Accesses writes;
  for (Step& step : program.steps) {
    move_places(step, [&](const Access& access) {
      const Buffer& buffer = program.buffers[access.place.buffer];
      if (buffer.role != Buffer::Role::Outside) return access.place;
      return place_among(regions,
                         {buffer.device, access.place.offset, access.place.offset + access.bytes});
    });
    for (const Access& access : accesses_of(step)) {
      if (access.writes && program.buffers[access.place.buffer].role == Buffer::Role::Outside)
        writes.push_back(access);
    }
  }
  std::vector<Input> inputs;
  for (const Seen& seen : seen_) {
    Input& input = inputs.emplace_back(seen.input);
    input.is_written = seen.tensor.defined() && seen.tensor._version() != seen.version;
    const std::optional<Span> span = span_of(seen);
    if (!span) continue;
    input.place = place_among(regions, *span);
    // A version is that of a storage, which the inputs of another call need not share.
    const Access whole{*input.place, span->end - span->begin, false};
    input.is_written = input.is_written && std::ranges::any_of(writes, [&](const Access& write) {
                         return write.overlaps(whole);
                       });
  }
  return inputs;
}

}  // namespace rushlight::tracing
