#pragma once

#include <string>

#include "rushlight/profiler.h"

namespace rushlight::profiler {

/// For instance "[[2, 3], []]", which is JSON too.
inline std::string shapes_text(const Entry& entry) {
  std::string list;
  for (const auto& shape : entry.input_shapes) {
    list += (list.empty() ? "" : ", ") + to_string(IntArrayRef(shape));
  }
  return '[' + list + ']';
}

}  // namespace rushlight::profiler
