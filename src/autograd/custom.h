#pragma once

#include "autograd/history.h"
#include "rushlight/function.h"

namespace rushlight::autograd {

/// A call of a user's function. It has an edge for each argument and an output for each result.
class CustomNode : public GraphNode {
 public:
  struct Saved {
    std::vector<SavedTensor> tensors;
    /// For each output, whether a missing gradient becomes zeros.
    std::vector<bool> materialized;
  };

  CustomNode(std::string name, std::vector<Edge> next_edges, std::shared_ptr<Saved> saved,
             detail::CustomBackward backward)
      : GraphNode(std::move(next_edges)),
        name_(std::move(name)),
        saved_(std::move(saved)),
        backward_(std::move(backward)) {}

  std::string name() const override { return name_; }
  tensor_list apply(tensor_list& gradients, const std::vector<bool>& wanted,
                    TakeSoFar take_so_far) override;
  void release_saved() override;
  std::shared_ptr<GraphNode> copy(std::vector<Edge> next_edges, Resave resave) const override;

  const detail::CustomBackward& backward() const { return backward_; }

 private:
  std::string name_;
  SharedSlot<Saved> saved_;
  detail::CustomBackward backward_;
};

}  // namespace rushlight::autograd
