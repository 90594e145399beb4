#pragma once

#include <algorithm>
#include <vector>

#include "gpu/builder.h"

namespace rushlight::gpu {

/// Words that branches and loops can change.
class WordVariables {
 public:
  explicit WordVariables(const Words& initial) : words_(initial.begin(), initial.end()) {}

  Words get() const { return {words_.begin(), words_.end()}; }
  void set(const Words& words) { std::ranges::copy(words, words_.begin()); }

 private:
  std::vector<Variable<U32>> words_;
};

}  // namespace rushlight::gpu
