#pragma once

#include <utility>

#include "core/modes.h"

namespace rushlight {

/// Makes errors name another operator than the running one, or none.
class BlamedOperator {
 public:
  explicit BlamedOperator(const char* name)
      : running_(std::exchange(thread_modes.running_operator, name)) {}
  BlamedOperator(const BlamedOperator&) = delete;
  BlamedOperator& operator=(const BlamedOperator&) = delete;
  ~BlamedOperator() { thread_modes.running_operator = running_; }

 private:
  const char* running_;
};

}  // namespace rushlight
