// Attention in blocks, with a running softmax, after Dao and others, "FlashAttention" (2022). A
// task copies a block of keys and values into cache once, and passes strips of queries over it.

#include "cpu/attention.h"

#include <limits>

#include "core/divisions.h"
#include "cpu/attention_blocks.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

constexpr std::int64_t kForwardKeys = 256;
/// Few enough that a product reads a strip's transposed weights without copying them.
constexpr std::int64_t kBackwardKeys = 128;
constexpr std::int64_t kMostQueriesInTask = 8 * kStrip;
/// Up to this many queries do not repay a copy of the keys.
constexpr std::int64_t kFewQueries = 3;

template <class T>
class Forward {
  using Blocks = AttentionBlocks<T>;
  using Block = typename Blocks::Block;

 public:
  Forward(const AttentionPlan& plan, std::int64_t most_queries)
      : plan_(plan),
        is_decoding_(plan.queries <= kFewQueries && plan.statistics.data == nullptr),
        most_keys_(std::min(kForwardKeys, pad_lanes(plan.keys))),
        blocks_(plan, most_keys_),
        scores_(blocks_.allocate_by_key(std::min(kStrip, plan.queries))),
        sums_(blocks_.allocate(most_queries, plan.value_size)),
        statistics_(most_queries) {
    const bool converts = plan.dtype != dtype_of<T>;
    if (converts) query_buffer_ = blocks_.allocate(kStrip, plan.head_size);
    if (converts) key_buffer_ = blocks_.allocate(most_keys_, plan.head_size);
    if (converts || !is_decoding_) value_buffer_ = blocks_.allocate(most_keys_, plan.value_size);
    if (!is_decoding_) keys_transposed_ = blocks_.allocate_by_key(plan.head_size);
  }

  void run(std::int64_t head, Span queries) {
    blocks_.select_head(head);
    sums_.clear(queries.count);
    std::ranges::fill(statistics_, SoftmaxStatistics<T>{std::numeric_limits<T>::lowest(), 0});
    const Span all = blocks_.visible({0, plan_.keys}, queries.end() - 1);
    for (std::int64_t first = 0; first < all.count; first += most_keys_) {
      Span keys = all.from(first, most_keys_);
      // The mask of a cache of fixed size hides all that is not filled yet, which is then not read.
      if (plan_.statistics.data == nullptr && !plan_.dropout.applies())
        keys = blocks_.unmasked(keys, queries);
      if (keys.count == 0) continue;
      is_decoding_ ? add_in_place(queries, keys) : add_by_products(queries, keys);
    }
    finish(queries);
  }

 private:
  T scale() const { return static_cast<T>(plan_.scale); }

  void weigh(std::int64_t row, std::int64_t query, std::int64_t place, Span keys) {
    kernel_.weigh(blocks_.score_row(scores_.row(row), query, keys), statistics_[place],
                  sums_.row(place), plan_.value_size);
  }

  void add_in_place(Span queries, Span keys) {
    const Block query = blocks_.view(query_buffer_, plan_.query, queries, plan_.head_size);
    const Block key = blocks_.view(key_buffer_, plan_.key, keys, plan_.head_size);
    const Block value = blocks_.view(value_buffer_, plan_.value, keys, plan_.value_size);
    for (std::int64_t i = 0; i < queries.count; ++i) {
      kernel_.dot_rows(scores_.row(i), query.row(i), {key.data, key.pitch}, keys.count,
                       plan_.head_size, scale());
      weigh(i, queries.first + i, i, keys);
      kernel_.add_rows(sums_.row(i), scores_.row(i), {value.data, value.pitch}, keys.count,
                       plan_.value_size);
    }
  }

  void add_by_products(Span queries, Span all_keys) {
    blocks_.transpose(keys_transposed_,
                      blocks_.view(key_buffer_, plan_.key, all_keys, plan_.head_size),
                      all_keys.count, plan_.head_size);
    blocks_.pack(value_buffer_, plan_.value, all_keys, plan_.value_size);
    for (std::int64_t place = 0; place < queries.count; place += kStrip) {
      const Span strip = queries.from(queries.first + place, kStrip);
      const Span keys = blocks_.visible(all_keys, strip.end() - 1);
      if (keys.count == 0) continue;
      const Block query = blocks_.view(query_buffer_, plan_.query, strip, plan_.head_size);
      blocks_.multiply(scores_, Blocks::Result::Replaces, scale(),
                       query.matrix(strip.count, plan_.head_size), keys_transposed_, keys.count);
      for (std::int64_t i = 0; i < strip.count; ++i) weigh(i, strip.first + i, place + i, keys);
      blocks_.multiply({sums_.row(place), sums_.pitch}, Blocks::Result::Adds, 1,
                       scores_.matrix(strip.count, keys.count), value_buffer_, plan_.value_size);
    }
  }

  void finish(Span queries) {
    for (std::int64_t i = 0; i < queries.count; ++i) {
      const T total = statistics_[i].total;
      kernel_.scale_row(sums_.row(i), plan_.value_size, total == 0 ? 0 : 1 / total);
      if (plan_.statistics.data == nullptr) continue;
      std::memcpy(blocks_.address(plan_.statistics, queries.first + i), &statistics_[i],
                  sizeof(statistics_[i]));
    }
    blocks_.unpack(plan_.out, queries, sums_, plan_.value_size);
  }

  const AttentionPlan& plan_;
  bool is_decoding_;
  std::int64_t most_keys_;
  AttentionKernel<T> kernel_ = RUSHLIGHT_CHOSEN(attention_kernel<T>)();
  Blocks blocks_;
  Block scores_;
  Block sums_;
  std::vector<SoftmaxStatistics<T>> statistics_;
  Block query_buffer_;
  Block key_buffer_;
  Block value_buffer_;
  Block keys_transposed_;
};

template <class T>
class Backward {
  using Blocks = AttentionBlocks<T>;
  using Block = typename Blocks::Block;

 public:
  /// A part of a head's scores. It gives the gradients of its queries if it has all keys, and those
  /// of its keys if it has all queries. Each sum has the same order however a head is cut.
  struct Task {
    Span queries;
    Span keys;
    bool gives_queries;
    bool gives_keys;
  };

  Backward(const AttentionPlan& plan, std::int64_t most_queries)
      : plan_(plan), query_sums_(blocks_.allocate(most_queries, plan.head_size)) {}

  void run(std::int64_t head, const Task& task) {
    blocks_.select_head(head);
    if (task.gives_queries) query_sums_.clear(task.queries.count);
    const Span all =
        task.gives_keys ? task.keys : blocks_.visible(task.keys, task.queries.end() - 1);
    for (std::int64_t first = all.first; first < all.end(); first += most_keys_) {
      add_block(task, all.from(first, most_keys_));
    }
    if (task.gives_queries) {
      blocks_.unpack(plan_.query_gradient, task.queries, query_sums_, plan_.head_size);
    }
  }

 private:
  void add_block(const Task& task, Span all_keys) {
    blocks_.pack(key_, plan_.key, all_keys, plan_.head_size);
    blocks_.transpose(keys_transposed_, key_, all_keys.count, plan_.head_size);
    // Until its sums begin, their memory can hold the converted values.
    blocks_.transpose(values_transposed_,
                      blocks_.view(value_sums_, plan_.value, all_keys, plan_.value_size),
                      all_keys.count, plan_.value_size);
    key_sums_.clear(all_keys.count);
    value_sums_.clear(all_keys.count);
    for (std::int64_t place = 0; place < task.queries.count; place += kStrip) {
      const Span strip = task.queries.from(task.queries.first + place, kStrip);
      const Span keys = blocks_.visible(all_keys, strip.end() - 1);
      if (keys.count == 0) continue;
      differentiate(strip, keys);
      if (task.gives_keys) add_to_keys(strip, keys);
      if (!task.gives_queries) continue;
      blocks_.multiply({query_sums_.row(place), query_sums_.pitch}, Blocks::Result::Adds, scale(),
                       slopes_.matrix(strip.count, keys.count), key_, plan_.head_size);
    }
    if (!task.gives_keys) return;
    blocks_.unpack(plan_.key_gradient, all_keys, key_sums_, plan_.head_size);
    blocks_.unpack(plan_.value_gradient, all_keys, value_sums_, plan_.value_size);
  }

  /// Finds the weights, and the gradient of the scores.
  void differentiate(Span strip, Span keys) {
    blocks_.pack(query_, plan_.query, strip, plan_.head_size);
    blocks_.pack(gradient_, plan_.gradient, strip, plan_.value_size);
    const Block out = blocks_.view(out_buffer_, plan_.out, strip, plan_.value_size);
    blocks_.multiply(weights_, Blocks::Result::Replaces, scale(),
                     query_.matrix(strip.count, plan_.head_size), keys_transposed_, keys.count);
    blocks_.multiply(slopes_, Blocks::Result::Replaces, 1,
                     gradient_.matrix(strip.count, plan_.value_size), values_transposed_,
                     keys.count);
    for (std::int64_t i = 0; i < strip.count; ++i) {
      T mean_slope;
      kernel_.dot_rows(&mean_slope, gradient_.row(i), {out.row(i), out.pitch}, 1, plan_.value_size,
                       1);
      SoftmaxStatistics<T> statistics;
      std::memcpy(&statistics, blocks_.address(plan_.statistics, strip.first + i),
                  sizeof(statistics));
      kernel_.differentiate(blocks_.score_row(weights_.row(i), strip.first + i, keys), statistics,
                            slopes_.row(i), mean_slope);
    }
  }

  void add_to_keys(Span strip, Span keys) {
    blocks_.multiply(value_sums_, Blocks::Result::Adds, 1,
                     weights_.transposed(strip.count, keys.count), gradient_, plan_.value_size);
    blocks_.multiply(key_sums_, Blocks::Result::Adds, scale(),
                     slopes_.transposed(strip.count, keys.count), query_, plan_.head_size);
    const HeadMatrices& of_mask = plan_.mask_gradient;
    for (std::int64_t i = 0; of_mask.data != nullptr && i < strip.count; ++i) {
      T* row = reinterpret_cast<T*>(blocks_.address(of_mask, strip.first + i)) + keys.first;
      const bool adds = of_mask.row_stride == 0 && strip.first + i > 0;
      for (std::int64_t j = 0; j < keys.count; ++j)
        row[j] = (adds ? row[j] : 0) + slopes_.row(i)[j];
    }
  }

  T scale() const { return static_cast<T>(plan_.scale); }

  const AttentionPlan& plan_;
  std::int64_t most_keys_ = std::min(kBackwardKeys, pad_lanes(plan_.keys));
  AttentionKernel<T> kernel_ = RUSHLIGHT_CHOSEN(attention_kernel<T>)();
  Blocks blocks_{plan_, most_keys_};
  Block query_ = blocks_.allocate(kStrip, plan_.head_size);
  Block gradient_ = blocks_.allocate(kStrip, plan_.value_size);
  Block out_buffer_ = blocks_.allocate(kStrip, plan_.value_size);
  Block key_ = blocks_.allocate(most_keys_, plan_.head_size);
  Block keys_transposed_ = blocks_.allocate_by_key(plan_.head_size);
  Block values_transposed_ = blocks_.allocate_by_key(plan_.value_size);
  Block weights_ = blocks_.allocate_by_key(kStrip);
  Block slopes_ = blocks_.allocate_by_key(kStrip);
  Block key_sums_ = blocks_.allocate(most_keys_, plan_.head_size);
  Block value_sums_ = blocks_.allocate(most_keys_, plan_.value_size);
  Block query_sums_;
};

/// As many as leave each thread a few tasks.
std::int64_t queries_per_task(const AttentionPlan& plan) {
  constexpr std::int64_t kTasksPerThread = 4;
  const std::int64_t wanted = divide_up(kTasksPerThread * thread_count(), plan.head_count());
  const std::int64_t tasks = std::max(wanted, divide_up(plan.queries, kMostQueriesInTask));
  return std::min(divide_up(plan.queries, tasks * kStrip) * kStrip, plan.queries);
}

/// The tasks that take some ten microseconds, if a head has that many.
std::int64_t grain_of(const AttentionPlan& plan, std::int64_t tasks_per_head) {
  constexpr double kMultiplications = 3e5;
  // Reading a key costs as much as multiplying it by several queries.
  constexpr double kQueriesPerRead = 8;
  const double cost =
      (plan.queries + kQueriesPerRead) * plan.keys * (plan.head_size + plan.value_size + kLaneUnit);
  return static_cast<std::int64_t>(kMultiplications * tasks_per_head / cost) + 1;
}

template <class T>
void forward(const AttentionPlan& plan) {
  const std::int64_t length = queries_per_task(plan);
  const std::int64_t per_head = divide_up(plan.queries, length);
  const auto work = [&](std::int64_t begin, std::int64_t end) {
    Forward<T> worker(plan, length);
    for (std::int64_t task = begin; task < end; ++task) {
      // Later queries may see more keys, so they go first.
      const std::int64_t first = (per_head - 1 - task % per_head) * length;
      worker.run(task / per_head, Span{0, plan.queries}.from(first, length));
    }
  };
  parallel_for(plan.head_count() * per_head, grain_of(plan, per_head), work);
}

/// A whole head takes five products. Cut into tasks, it takes seven.
bool cuts_heads(const AttentionPlan& plan) {
  const std::int64_t threads = thread_count();
  return plan.keys > kBackwardKeys &&
         7 * plan.head_count() < 5 * round_up(plan.head_count(), threads);
}

template <class T>
void backward(const AttentionPlan& plan) {
  const bool is_cut = cuts_heads(plan);
  const std::int64_t length = is_cut ? queries_per_task(plan) : plan.queries;
  const std::int64_t of_keys = is_cut ? divide_up(plan.keys, kBackwardKeys) : 0;
  const std::int64_t per_head = of_keys + divide_up(plan.queries, length);
  const Span queries{0, plan.queries};
  const Span keys{0, plan.keys};
  const auto task_at = [&](std::int64_t i) -> typename Backward<T>::Task {
    if (i < of_keys) return {queries, keys.from(i * kBackwardKeys, kBackwardKeys), false, true};
    return {queries.from((per_head - 1 - i) * length, length), keys, true, !is_cut};
  };
  const auto work = [&](std::int64_t begin, std::int64_t end) {
    Backward<T> worker(plan, length);
    for (std::int64_t i = begin; i < end; ++i) worker.run(i / per_head, task_at(i % per_head));
  };
  parallel_for(plan.head_count() * per_head, grain_of(plan, per_head), work);
}

}  // namespace

void attend(const AttentionPlan& plan) {
  if (plan.is_backward()) return (plan.dtype == kDouble ? backward<double> : backward<float>)(plan);
  (plan.dtype == kDouble ? forward<double> : forward<float>)(plan);
}

}  // namespace rushlight::cpu
