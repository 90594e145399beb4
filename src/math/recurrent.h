#pragma once

// The element-wise ends of recurrent cells. Each takes its gates before their functions.

#include "math/exponential.h"

namespace rushlight::math {

template <RealLanes V>
RUSHLIGHT_INLINE V lstm_memory(const V& input, const V& forget, const V& candidate,
                               const V& previous) {
  return multiply_add(sigmoid(forget), previous, sigmoid(input) * tanh(candidate));
}

template <RealLanes V>
RUSHLIGHT_INLINE V lstm_hidden(const V& output, const V& memory) {
  return sigmoid(output) * tanh(memory);
}

template <RealLanes V>
RUSHLIGHT_INLINE V gru_hidden(const V& reset, const V& update, const V& recalled, const V& offered,
                              const V& previous) {
  const V candidate = tanh(multiply_add(sigmoid(reset), recalled, offered));
  return multiply_add(sigmoid(update), previous - candidate, candidate);
}

}  // namespace rushlight::math
