#pragma once

#include <algorithm>

#include "gpu/builder.h"

namespace rushlight::gpu {

template <class V>
struct GroupSum {
  /// Of the values in earlier threads.
  V before;
  V total;
};

/// Sums integers over the threads of a group. A loop needs a barrier between one such sum and the
/// next.
template <class V>
GroupSum<V> sum_over_group(const V& value, int threads) {
  const int width = std::clamp(device_limits().subgroup_size, 8, 32);
  const U32 lane = thread_index() % width;
  V running = value;
  for (int distance = 1; distance < width; distance *= 2) {
    const V earlier = shuffle(running, (lane - distance) % width, width);
    running = running + select(lane >= distance, earlier, 0);
  }
  const Shared<V> subtotals(threads / width);
  when(lane == width - 1, [&] { subtotals.store(thread_index() / width, running); });
  barrier();

  GroupSum<V> sum = {running - value, 0};
  int first_thread = 0;
  for (const V& subtotal : subtotals.load_run(0, threads / width)) {
    first_thread += width;
    sum = {sum.before + select(thread_index() >= first_thread, subtotal, 0), sum.total + subtotal};
  }
  return sum;
}

}  // namespace rushlight::gpu
