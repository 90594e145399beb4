#pragma once

#include "rushlight/interpreter.h"

namespace rushlight {

/// Spans a change to what a tensor is, which a binding must not let its other threads see half
/// made. It may wait, and another thread may change the tensor meanwhile, so it comes first.
class Changing {
 public:
  Changing(const Tensor& tensor, detail::Change change);
  Changing(const Changing&) = delete;
  Changing& operator=(const Changing&) = delete;
  ~Changing();

 private:
  int begun_ = 0;
};

}  // namespace rushlight
