// Attention for few queries, which is bound by reading the keys and values. A group takes one
// query, and each of its teams a share of the keys with a running softmax of its own.

#include <algorithm>

#include "gpu/kernels/attention_parts.h"
#include "gpu/kernels/teams.h"

namespace rushlight::gpu {
namespace {

/// The threads that exchange values without shared memory.
int cluster_size(const Limits& limits, int team) {
  return limits.subgroup_shuffle ? std::max(team, limits.subgroup_size) : team;
}

/// Part of a key.
struct DecodeShape {
  static constexpr int kVectorsInFlight = 16;

  int run() const { return kVectorBytes / static_cast<int>(element_size(dtype)); }
  int group_size() const { return team * teams; }
  int keys_in_flight() const { return std::max(kVectorsInFlight / (key_runs + value_runs), 1); }
  int keys_per_step() const { return teams * keys_in_flight(); }
  /// A cluster's sums, and then its total weight.
  int summary_length() const { return (value_runs * team + 1) * run(); }

  ScalarType dtype;
  std::uint8_t team;
  std::uint8_t teams;
  /// The vectors of a row that each thread takes.
  std::uint8_t key_runs;
  std::uint8_t value_runs;
};

template <class T>
class Decoder {
  using V = Value<T>;

 public:
  Decoder(DecodeShape shape, MaskForm mask, const ScoreArguments& arguments)
      : shape_(shape),
        mask_(mask),
        arguments_(arguments),
        head_(arguments.heads.head_at(group_index(0))),
        sums_(shape.value_runs * shape.run()) {}

  void add_keys() {
    const U32 begin = part_ * arguments_.part_length();
    const I32 visible = larger(I32::from_bits(query_) + arguments_.diagonal() + 1, 0);
    U32 end = smaller(smaller(begin + arguments_.part_length(), arguments_.keys()),
                      U32::from_bits(visible));
    Reals<T> query =
        load_row(arguments_.query.of(head_), query_, shape_.key_runs, arguments_.head_size());
    if (mask_.is_present) end = end_of_unmasked(begin, end);
    for (int i = 0; i < std::ssize(query); ++i) {
      query[i] = select(column_of(i / shape_.run()) < arguments_.head_size(), query[i], T{0});
    }
    loop(begin, end, shape_.keys_per_step(),
         [&](U32 first) { add_step(query, first + thread_index() / shape_.team, end); });
  }

  void store(ScalarType output) const {
    const V peak = Team{shape_.group_size(), shape_.group_size()}.largest(peak_.get());
    const int cluster = cluster_size(device_limits(), shape_.team);
    const int clusters = shape_.group_size() / cluster;
    const int length = shape_.summary_length();
    const Shared<V> summaries(clusters * length);
    summarize(summaries, weight_at(peak_ - peak), cluster);
    barrier();

    const auto sum_over_clusters = [&](U32 place) {
      V sum = summaries.load(place);
      for (int i = 1; i < clusters; ++i) sum = sum + summaries.load(place + i * length);
      return sum;
    };
    const Head head = arguments_.heads.in_part(head_, part_);
    loop(thread_index(), arguments_.value_size(), shape_.group_size(), [&](U32 column) {
      const V total = sum_over_clusters(length - shape_.run());
      store_reals<T>(output, arguments_.out.of(head).at(output, query_, column),
                     std::array{sum_over_clusters(column) * share_of(total)});
      when((column == 0) & (arguments_.has_statistics() != 0), [&] {
        store_reals<T>(dtype_of<T>, arguments_.statistics.of(head).at(dtype_of<T>, query_),
                       std::array{peak, total});
      });
    });
  }

 private:
  U32 column_of(int run) const { return (rank_ + run * shape_.team) * shape_.run(); }

  /// What the mask adds to the key's score.
  V bias_of(U32 key) const {
    return mask_.apply(V(0), arguments_.mask.of(head_).address(query_) +
                                 cast<std::uint64_t>(key) * arguments_.mask_column_stride());
  }

  /// The mask of a cache of fixed size hides all that is not filled yet, which is then not read.
  U32 end_of_unmasked(U32 begin, U32 end) const {
    constexpr int kAtOnce = 4;
    const int threads = shape_.group_size();
    Variable<U32> own_end;
    loop(begin + thread_index(), end, kAtOnce * threads, [&](U32 first) {
      for (int i = 0; i < kAtOnce; ++i) {
        const U32 key = smaller(first + i * threads, end - 1);
        own_end = select(bias_of(key) == kHiddenScore<T>, own_end.get(), key + 1);
      }
    });
    return Team{threads, threads}.largest(own_end.get());
  }

  /// The last vector of a row stands in for those beyond it.
  Reals<T> load_row(const HeadRows& rows, U32 row, int runs, U32 width) const {
    Reals<T> reals;
    for (int i = 0; i < runs; ++i) {
      const U32 column = smaller(column_of(i), width - shape_.run());
      const Reals<T> run =
          load_reals<T>(shape_.dtype, rows.at(shape_.dtype, row, column), shape_.run());
      reals.insert(reals.end(), run.begin(), run.end());
    }
    return reals;
  }

  V score_of(const Reals<T>& query, const Reals<T>& key) const {
    V dot = query[0] * key[0];
    for (std::size_t i = 1; i < key.size(); ++i) dot = multiply_add(query[i], key[i], dot);
    return Team{shape_.team, shape_.group_size()}.sum(dot) * arguments_.scale.get<T>();
  }

  void add_step(const Reals<T>& query, U32 first, U32 end) {
    const auto key_at = [&](int i) { return first + i * shape_.teams; };
    std::vector<Reals<T>> keys;
    std::vector<Reals<T>> values;
    Reals<T> biases;
    for (int i = 0; i < shape_.keys_in_flight(); ++i) {
      const U32 key = smaller(key_at(i), end - 1);
      keys.push_back(
          load_row(arguments_.key.of(head_), key, shape_.key_runs, arguments_.head_size()));
      values.push_back(
          load_row(arguments_.value.of(head_), key, shape_.value_runs, arguments_.value_size()));
      biases.push_back(select(key_at(i) < end, bias_of(key), kHiddenScore<T>));
    }

    Reals<T> scores;
    V peak = peak_;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      const V score = score_of(query, keys[i]) + biases[i];
      scores.push_back(select(biases[i] == kHiddenScore<T>, biases[i], score));
      peak = larger(peak, scores[i]);
    }
    const V decay = weight_at(peak_ - peak);
    peak_ = peak;
    total_ = total_ * decay;
    for (Variable<V>& sum : sums_) sum = sum * decay;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      const V weight = weight_at(scores[i] - peak);
      total_ += weight;
      for (std::size_t j = 0; j < sums_.size(); ++j) {
        sums_[j] = multiply_add(weight, values[i][j], sums_[j]);
      }
    }
  }

  /// Adds up the teams of each cluster, after bringing them to the group's peak.
  void summarize(const Shared<V>& summaries, V decay, int cluster) const {
    const auto over_teams = [&](V value) {
      value = value * decay;
      for (int mask = shape_.team; mask < cluster; mask *= 2) {
        value = value + shuffle_xor(value, mask, cluster);
      }
      return value;
    };
    Reals<T> sums;
    for (const Variable<V>& sum : sums_) sums.push_back(over_teams(sum));
    const V total = over_teams(total_);
    const int run = shape_.run();
    const U32 start = thread_index() / cluster * shape_.summary_length();
    when(thread_index() % cluster < shape_.team, [&] {
      for (int i = 0; i < shape_.value_runs; ++i) {
        summaries.store_run(start + column_of(i), std::span(sums).subspan(i * run, run));
      }
      when(rank_ == 0, [&] { summaries.store(start + (shape_.summary_length() - run), total); });
    });
  }

  DecodeShape shape_;
  MaskForm mask_;
  const ScoreArguments& arguments_;
  Head head_;
  U32 query_ = group_index(1);
  U32 part_ = group_index(2);
  U32 rank_ = thread_index() % shape_.team;
  Variable<V> peak_{std::numeric_limits<T>::lowest()};
  Variable<V> total_;
  std::vector<Variable<V>> sums_;
};

struct DecodeKernel {
  using Arguments = ScoreArguments;

  DecodeShape shape;
  MaskForm mask;
  ScalarType output;

  int group_size() const { return shape.group_size(); }
  void trace(const Arguments& arguments) const {
    shape.dtype == kDouble ? trace_in<double>(arguments) : trace_in<float>(arguments);
  }

  template <class T>
  void trace_in(const Arguments& arguments) const {
    Decoder<T> decoder(shape, mask, arguments);
    decoder.add_keys();
    decoder.store(output);
  }
};

/// None if the rows are too long for registers or for shared memory.
std::optional<DecodeShape> shape_for(const Limits& limits, const AttentionPlan& plan) {
  constexpr std::int64_t kRowBytesPerThread = 64;
  constexpr int kClusters = 16;
  constexpr int kMostThreads = 512;
  const std::int64_t wide_bytes = element_size(compute_dtype(plan.dtype));
  const std::int64_t row_bytes = std::max(plan.head_size, plan.value_size) * wide_bytes;
  const int team = row_bytes <= 8 * kRowBytesPerThread ? 8 : 16;
  if (row_bytes > team * kRowBytesPerThread) return std::nullopt;

  const int cluster = cluster_size(limits, team);
  const auto most = static_cast<unsigned>(std::min(kMostThreads, limits.max_group_size));
  const int threads = std::min(kClusters * cluster, static_cast<int>(std::bit_floor(most)));
  const auto runs = [&](std::int64_t width) {
    return static_cast<std::uint8_t>(
        divide_up(width * element_size(plan.dtype), team * kVectorBytes));
  };
  const DecodeShape shape{plan.dtype, static_cast<std::uint8_t>(team),
                          static_cast<std::uint8_t>(threads / team), runs(plan.head_size),
                          runs(plan.value_size)};
  // The exchanges take at most a number for each thread, and a few for each cluster.
  const std::int64_t shared =
      (threads / cluster * (shape.summary_length() + 4) + threads) * wide_bytes;
  return shared <= limits.max_shared_bytes ? std::optional(shape) : std::nullopt;
}

}  // namespace

bool decode_attention(GpuBackend& backend, const AttentionPlan& plan) {
  constexpr std::int64_t kFewQueries = 8;
  // A multiprocessor reads this much in about the time of a second launch.
  constexpr std::int64_t kBytesWorthCutting = 384 << 10;
  constexpr std::int64_t kLeastBytesInPart = 64 << 10;

  const Limits& limits = backend.limits();
  const std::int64_t groups = plan.head_count() * plan.queries;
  const bool is_few =
      plan.queries == 1 || (plan.queries <= kFewQueries && groups <= 2 * limits.compute_units);
  if (!is_few || plan.statistics.data != nullptr || plan.dropout.applies()) return false;
  const std::optional<DecodeShape> shape = shape_for(limits, plan);
  if (!shape || !has_vector_rows(plan)) return false;

  const std::int64_t bytes =
      plan.keys * (plan.head_size + plan.value_size) * element_size(plan.dtype);
  const std::int64_t parts = std::max(
      bytes > kBytesWorthCutting ? parts_to_fill(limits, groups, bytes, kLeastBytesInPart) : 1,
      divide_up(plan.keys, kMaxIterationsPerThread / 4 * shape->keys_per_step()));
  run_in_parts(backend, plan, parts,
               {{&AttentionPlan::out, plan.queries, plan.value_size, plan.dtype}},
               [&](const AttentionPlan& part, ScalarType output) {
                 backend.launch(DecodeKernel{*shape, MaskForm::of(plan), output},
                                {plan.head_count(), plan.queries, parts},
                                {part, divide_up(plan.keys, parts)});
               });
  return true;
}

}  // namespace rushlight::gpu
