#pragma once

// The tensors that a function gives to other code, and how a replay makes them again.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "compile/allocations.h"
#include "compile/gradient_graph.h"
#include "compile/outside.h"

namespace rushlight::tracing {

/// How to make one tensor.
struct Recipe {
  enum class Source : std::uint8_t {
    /// It is the input itself.
    Input,
    /// It lies `offset` bytes behind the input's first element.
    InputMemory,
    /// It lies that far into a lasting buffer.
    Buffer,
    /// It has no memory.
    Nothing,
  };

  Geometry geometry;
  Source source = Source::Nothing;
  std::size_t index = 0;
  std::int64_t offset = 0;
  bool counts_writes = true;
  /// An earlier recipe, which it is a view of.
  std::optional<std::size_t> base = std::nullopt;
  bool follows_base = false;
};

/// None stands for an undefined tensor.
using RecipeId = std::optional<std::size_t>;

/// What is handed over at a pause, or at the end.
struct Delivery {
  std::vector<RecipeId> tensors;
  /// Inputs, each with its new `grad`.
  std::vector<std::pair<std::size_t, RecipeId>> gradients;
  /// What a pause calls.
  std::function<void(TensorList)> work = nullptr;
  ThreadModes modes = {};
};

struct Deliveries {
  std::vector<Recipe> recipes;
  /// One for each pause, and the last for the end.
  std::vector<Delivery> stops;

  /// Null if no result requires grad.
  std::shared_ptr<GradientGraph> graph;
  /// The recipes of the graph's results, each after its base, and of the tensors that it saves.
  std::vector<std::size_t> differentiable;
  std::vector<std::size_t> saved;
};

/// Writes the deliveries of a function that is being traced.
class Handover {
 public:
  Handover(Program& program, Allocations& allocations, Outside& outside)
      : program_(program), allocations_(allocations), outside_(outside) {}

  void pause(const std::function<void(TensorList)>& work, TensorList tensors);
  void end(TensorList results, std::uint64_t first_node);
  /// Whether the end explains why this tensor is still alive.
  bool accounts_for(const TensorImpl* handle) const { return accounted_.contains(handle); }
  Deliveries take() { return std::move(deliveries_); }

 private:
  Delivery deliver(TensorList tensors, bool with_history);
  RecipeId recipe_of(const Tensor& tensor, bool with_history);
  RecipeId recipe_of_base(const Tensor& view);
  Recipe locate(const Tensor& tensor);
  std::size_t add(Recipe recipe);
  std::size_t save(const Tensor& tensor);

  Program& program_;
  Allocations& allocations_;
  Outside& outside_;
  Deliveries deliveries_;

  // Within one delivery.
  std::unordered_map<const TensorImpl*, std::size_t> known_;
  /// For each tensor that is no view, how many of those delivered are it or its views.
  std::unordered_map<const TensorImpl*, int> family_sizes_;

  std::vector<autograd::Edge> edges_;
  /// The numbers of saved tensors, by where and how they lie.
  std::unordered_map<std::string, std::size_t> saved_;
  std::unordered_set<const TensorImpl*> accounted_;
};

}  // namespace rushlight::tracing
