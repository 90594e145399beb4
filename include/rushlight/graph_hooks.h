#pragma once

// How a binding to another language hooks into the graph. It may change in any release.

#include <functional>
#include <memory>
#include <optional>

#include "rushlight/autograd.h"

namespace rushlight::detail {

/// Any thread may call it at any time, also twice or once the graph is gone.
using RemoveHook = std::function<void()>;

/// `Tensor::register_hook`. One that `follows_collection` runs once `grad()` is up to date, and is
/// given no gradient.
RUSHLIGHT_API RemoveHook add_gradient_hook(const Tensor& tensor, autograd::Hook hook,
                                           bool follows_collection);

/// May replace the gradients `shown`: before a node those that it takes, and after it those that it
/// gave. `incoming` are the former.
using NodeHook = std::function<std::optional<autograd::tensor_list>(
    const autograd::tensor_list& shown, const autograd::tensor_list& incoming)>;

RUSHLIGHT_API RemoveHook add_node_hook(autograd::Node& node, NodeHook hook, bool after);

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
