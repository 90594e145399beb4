#pragma once

// What the C interface's handles hold, and how a function gives them out.

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "rushlight/c_types.h"
#include "rushlight/generator.h"
#include "rushlight/tensor.h"

struct RushlightTensor {
  /// Undefined if the handle stands for the number.
  rushlight::Tensor tensor;
  rushlight::Scalar number;
};

struct RushlightTensorList {
  std::vector<rushlight::Tensor> tensors;
  /// Empty, or one for each tensor.
  std::vector<std::string> names;
};

struct RushlightGenerator {
  rushlight::Generator generator;
};

namespace rushlight::c_api {

/// A handle to be given to the caller. It is allocated first, so that a call cannot fail once its
/// work is done.
template <class Handle>
class Result {
 public:
  explicit Result(Handle*& place) : place_(place), handle_(std::make_unique<Handle>()) {}

  /// An undefined tensor gives null.
  Result& operator=(Tensor tensor) noexcept {
    handle_->tensor = std::move(tensor);
    place_ = handle_->tensor.defined() ? handle_.release() : nullptr;
    return *this;
  }

  Result& operator=(std::vector<Tensor> tensors) noexcept {
    handle_->tensors = std::move(tensors);
    place_ = handle_.release();
    return *this;
  }

 private:
  Handle*& place_;
  std::unique_ptr<Handle> handle_;
};

}  // namespace rushlight::c_api
