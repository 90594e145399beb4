#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "compile/signature.h"
#include "core/call.h"

namespace rushlight::tracing {

/// A call with its own copies of the arguments, which can be made again with other tensors.
class BoxedCall {
 public:
  explicit BoxedCall(const Call& call);
  BoxedCall(BoxedCall&&) = default;
  BoxedCall& operator=(BoxedCall&&) = default;
  ~BoxedCall() = default;

  const OperatorInfo& info() const { return *info_; }
  /// Those of all arguments, in order. They may be replaced.
  std::span<Tensor> tensors() { return tensors_; }
  /// The operator and all other arguments.
  const Signature& signature() const { return signature_; }

  void invoke(std::vector<Tensor>& results) const {
    info_->invoke({*info_, arguments_.data()}, results);
  }

 private:
  class Copier;

  const OperatorInfo* info_;
  /// Arguments point into it, so it never grows.
  std::vector<Tensor> tensors_;
  std::vector<std::shared_ptr<const void>> owned_;
  std::vector<const void*> arguments_;
  Signature signature_;
};

}  // namespace rushlight::tracing
