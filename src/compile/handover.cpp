#include "compile/handover.h"

#include <algorithm>

#include "autograd/history.h"
#include "compile/obstacle.h"

namespace rushlight::tracing {

void Handover::pause(const std::function<void(TensorList)>& work, TensorList tensors) {
  const std::size_t first = deliveries_.recipes.size();
  Delivery delivery = deliver(tensors, /*with_history=*/false);
  delivery.work = work;
  delivery.modes = thread_modes;
  for (std::size_t i = first; i < deliveries_.recipes.size(); ++i) {
    const Recipe& recipe = deliveries_.recipes[i];
    if (recipe.source == Recipe::Source::Buffer)
      allocations_.mark_written(recipe.index, /*varies=*/true);
  }
  program_.steps.emplace_back(Pause{deliveries_.stops.size()});
  deliveries_.stops.push_back(std::move(delivery));
}

void Handover::end(TensorList results, std::uint64_t first_node) {
  // Arguments that were written come first, since results may be their views.
  for (std::size_t i = 0; i < outside_.all().size(); ++i) {
    const Outside::Seen& seen = outside_.all()[i];
    if (!seen.stand_in.defined() || seen.input.twin != i) continue;
    autograd::Edge edge = autograd::edge_of(seen.stand_in);
    if (edge.function == seen.edge.function) continue;
    deliveries_.differentiable.push_back(add({Geometry(seen.tensor), Recipe::Source::Input, i}));
    edges_.push_back(std::move(edge));
  }
  deliveries_.stops.push_back(deliver(results, /*with_history=*/true));
  for (const Tensor& gradient : outside_.watched_gradients()) {
    accounted_.insert({&TensorImpl::of(gradient), owner_of(gradient)});
  }
  if (edges_.empty()) return;
  deliveries_.graph = std::make_shared<GradientGraph>(
      std::exchange(edges_, {}),
      GradientGraph::Boundary{first_node,
                              [&](const autograd::Edge& edge) { return outside_.find(edge); },
                              [&](const Tensor& tensor) { return save(tensor); }});
}

Delivery Handover::deliver(TensorList tensors, bool with_history) {
  const std::vector<std::pair<std::size_t, Tensor>> gradients = outside_.replaced_gradients();
  known_.clear();
  family_sizes_.clear();
  for (const Tensor& tensor : tensors) {
    if (tensor.defined()) ++family_sizes_[owner_of(tensor)];
  }
  Delivery delivery;
  for (const Tensor& tensor : tensors) delivery.tensors.push_back(recipe_of(tensor, with_history));
  for (const auto& [owner, gradient] : gradients) {
    if (gradient.defined() && gradient.requires_grad() && !with_history) {
      throw Obstacle{"gives a gradient that requires grad to code that is not traced"};
    }
    delivery.gradients.emplace_back(owner, recipe_of(gradient, with_history));
  }
  return delivery;
}

RecipeId Handover::recipe_of(const Tensor& tensor, bool with_history) {
  if (!tensor.defined()) return std::nullopt;
  if (tensor.layout() != kStrided) throw Obstacle{"makes a sparse tensor"};
  const TensorImpl& impl = TensorImpl::of(tensor);
  if (const auto known = known_.find(&impl); known != known_.end()) return known->second;
  if (const auto input = outside_.find(tensor)) {
    return known_[&impl] = add({Geometry(tensor), Recipe::Source::Input, *input});
  }

  Recipe recipe = locate(tensor);
  if (with_history && tensor.is_view()) {
    recipe.base = recipe_of_base(tensor);
    recipe.follows_base = impl.follows_base;
  }
  const std::size_t id = known_[&impl] = add(std::move(recipe));
  if (!with_history) return id;
  accounted_.insert(&impl);
  // A stand-in is replaced by its argument, and must then be gone.
  if (tensor.is_view() && !outside_.find(tensor._base())) accounted_.insert(owner_of(tensor));
  if (tensor.requires_grad()) {
    if (tensor.is_leaf()) throw Obstacle{"returns a new leaf that requires grad"};
    deliveries_.differentiable.push_back(id);
    edges_.push_back(autograd::edge_of(tensor));
  }
  return id;
}

RecipeId Handover::recipe_of_base(const Tensor& view) {
  const Tensor& base = view._base();
  if (outside_.find(base)) return recipe_of(base, true);
  if (!allocations_.buffer_of(view) && view.numel() > 0 && !view.is_meta()) {
    const std::size_t anchor = outside_.anchor_of(view);
    const Tensor& input = outside_.all()[anchor].tensor;
    if (input._base().is_same(base)) return add({Geometry(input), Recipe::Source::Input, anchor});
  }
  // No one could tell a base that only one result leads to.
  return family_sizes_[owner_of(view)] > 1 ? recipe_of(base, true) : std::nullopt;
}

Recipe Handover::locate(const Tensor& tensor) {
  Recipe recipe{.geometry = Geometry(tensor),
                .counts_writes = TensorImpl::of(tensor).counts_writes};
  const std::optional<Place> place = allocations_.view_of(tensor).place;
  if (!place) return recipe;
  Buffer& buffer = program_.buffers[place->buffer];
  if (buffer.role == Buffer::Role::Outside) {
    recipe.source = Recipe::Source::InputMemory;
    recipe.index = outside_.anchor_of(tensor);
    recipe.offset = byte_offset(tensor) - outside_.all()[recipe.index].input.offset;
  } else {
    buffer.role = Buffer::Role::Lasting;
    recipe.source = Recipe::Source::Buffer;
    recipe.index = place->buffer;
    recipe.offset = place->offset;
  }
  return recipe;
}

std::size_t Handover::add(Recipe recipe) {
  deliveries_.recipes.push_back(std::move(recipe));
  return deliveries_.recipes.size() - 1;
}

std::size_t Handover::save(const Tensor& tensor) {
  accounted_.insert(&TensorImpl::of(tensor));
  Recipe recipe = locate(tensor);
  const Geometry& geometry = recipe.geometry;
  Signature signature;
  signature.add(recipe.source, recipe.index, recipe.offset, geometry.device, geometry.dtype,
                geometry.conj, geometry.neg, geometry.sizes, geometry.strides);
  const auto [entry, is_new] = saved_.try_emplace(signature.bytes(), saved_.size());
  if (is_new) deliveries_.saved.push_back(add(std::move(recipe)));
  return entry->second;
}

}  // namespace rushlight::tracing
