#pragma once

// How a binding to another language hooks into the graph. It may change in any release.

#include <functional>
#include <memory>
#include <optional>

#include "rushlight/autograd.h"

namespace rushlight::detail {

/// May replace the gradients `shown`: before a node those that it takes, and after it those that it
/// gave. `incoming` are the former. A hook is removed by emptying it.
using NodeHook = std::function<std::optional<autograd::tensor_list>(
    const autograd::tensor_list& shown, const autograd::tensor_list& incoming)>;

RUSHLIGHT_API std::weak_ptr<NodeHook> add_node_hook(autograd::Node& node, NodeHook hook,
                                                    bool after);

struct Unpacked {
  Tensor values;
  /// False if they have been overwritten since they were packed.
  bool is_intact;
};

/// What the graph keeps in place of a tensor that a backward pass needs.
struct RUSHLIGHT_API PackedTensor {
  virtual ~PackedTensor() = default;
  virtual Unpacked unpack() const = 0;
};

struct RUSHLIGHT_API Packer {
  virtual ~Packer() = default;
  virtual std::shared_ptr<PackedTensor> pack(const Tensor& values) const = 0;
};

/// Hands the packer all that the calling thread saves from now on. Null keeps tensors as they are.
RUSHLIGHT_API void set_packer(const Packer* packer);

}  // namespace rushlight::detail
