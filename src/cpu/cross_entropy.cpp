// The exponentials are left to the loops of softmax, which work down the rows of a tile. Short or
// strided lines lie side by side in its lanes; a long contiguous one is folded into rows.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/dtypes.h"
#include "cpu/class_losses.h"
#include "cpu/line_tiles.h"
#include "cpu/row_kernel.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

constexpr std::int64_t kGrain = 1 << 14;
constexpr std::int64_t kShortestFolded = 128;
/// The classes of a folded tile, which bound its chains of additions.
constexpr std::int64_t kLongestFold = 1 << 16;
constexpr std::int64_t kMostLanes = 256;

/// Neighbouring lines, of which a folded one is alone.
struct Batch {
  std::int64_t first;
  std::int64_t count;
  /// That of the first line's first class.
  std::int64_t offset;

  std::int64_t end() const { return first + count; }
};

/// A tile of a batch, and where its elements belong.
struct Patch {
  Tile tile;
  std::int64_t first_class = 0;
  bool is_folded = false;

  /// Among the batch's lines.
  std::int64_t member(std::int64_t lane) const { return is_folded ? 0 : lane; }
  std::int64_t class_at(std::int64_t row, std::int64_t lane) const {
    return is_folded ? first_class + row * kLaneUnit + lane : row;
  }
};

/// As in math::LogSoftmax, the scores at the peak are counted apart from the sum of the others.
template <class T>
struct Summary {
  T peak = std::numeric_limits<T>::lowest();
  double others = 0;
  double at_peak = 0;

  /// The other's peak is no higher.
  void add(const Summary& other) {
    const double level = other.peak == peak ? other.at_peak : 0;
    at_peak += level;
    others += (other.others + (other.at_peak - level)) * std::exp(other.peak - peak);
  }
  /// NaN if all scores are minus infinity.
  T excess() const { return at_peak > 0 ? static_cast<T>(others + (at_peak - 1)) : NAN; }
};

/// The summaries of `RowKernel` for the lanes of a tile.
template <class T>
struct LaneStates {
  alignas(64) T words[RowKernel::kWords][kMostLanes];

  LaneRows rows() { return {reinterpret_cast<std::byte*>(words), sizeof(words[0])}; }
  Summary<T> summary(std::int64_t lane) const {
    return {words[0][lane], words[1][lane], words[2][lane]};
  }
  Summary<T> merged_with(const Summary<T>& earlier, std::int64_t lanes) const {
    Summary<T> total = {std::max(earlier.peak, *std::max_element(words[0], words[0] + lanes))};
    total.add(earlier);
    for (std::int64_t lane = 0; lane < lanes; ++lane) total.add(summary(lane));
    return total;
  }
};

template <class T>
class Driver {
 public:
  explicit Driver(const CrossEntropyPlan& plan)
      : plan_(plan),
        classes_(plan.lines.length),
        size_(element_size(plan.scores.dtype)),
        is_folded_(plan.lines.inner == 1 && classes_ >= kShortestFolded),
        geometry_(is_folded_ ? Lines{1, 1, kLaneUnit} : plan.lines, classes_),
        kernel_(RUSHLIGHT_CHOSEN(find_row_kernel)(
            plan.slopes != nullptr ? RowFunction::Softmax : RowFunction::LogSoftmax, dtype_of<T>)),
        widen_(find_converter(plan.scores.dtype, dtype_of<T>)),
        narrow_(find_converter(dtype_of<T>, plan.scores.dtype)),
        keep_(static_cast<T>(1 - plan.smoothing)),
        spread_(static_cast<T>(plan.smoothing / static_cast<double>(classes_))),
        normalizers_(static_cast<T*>(plan.normalizers)) {}

  void run() const {
    const std::int64_t inner = plan_.lines.inner;
    const std::int64_t grain = plan_.normalizes ? kGrain / classes_ : kGrain;
    const auto visit = [&](std::int64_t line, std::int64_t end) {
      while (line < end) {
        std::int64_t count = std::min(end - line, is_folded_ ? 1 : kMostLanes);
        if (inner > 1) count = std::min(count, inner - line % inner);
        const Batch batch = {line, count, line / inner * classes_ * inner + line % inner};
        plan_.slopes != nullptr ? find_slopes(batch) : find_losses(batch);
        line += count;
      }
    };
    parallel_for(plan_.lines.outer * inner, is_folded_ ? grain : pad_lanes(grain + 1), visit);
  }

 private:
  using Block = FunctionRef<void(const RowBlock& block, std::int64_t first_row)>;

  void find_losses(const Batch& batch) const {
    LaneStates<T> settled;
    double smoothed[kMostLanes];
    std::fill_n(smoothed, batch.count, 0);
    if (needs_sweep(batch)) {
      find_normalizers(batch, settled);
      if (plan_.smoothing > 0) add_smoothed(batch, settled, smoothed);
    }
    for (std::int64_t line = batch.first; line < batch.end(); ++line) {
      T share = 0;
      T loss = 0;
      if (counts(line)) {
        share = weight(plan_.labels[line]);
        loss =
            static_cast<T>(spread_ * smoothed[line - batch.first]) -
            keep_ * share * log_probability(settled, line - batch.first, label_score(batch, line));
      }
      static_cast<T*>(plan_.shares)[line] = share;
      static_cast<T*>(plan_.losses)[line] = loss;
    }
  }

  /// Also leaves each line's peak and the logarithm of its sum in the first two words of a lane.
  void find_normalizers(const Batch& batch, LaneStates<T>& states) const {
    T* const pairs = normalizers_ + 2 * batch.first;
    Summary<T> folded;
    for_each_patch(batch, [&](const Patch& patch) {
      kernel_.reset(states.rows(), patch.tile.lanes());
      sweep(patch, nullptr, [&](const RowBlock& block, std::int64_t /*first_row*/) {
        kernel_.summarize(states.rows(), block);
      });
      if (is_folded_) folded = states.merged_with(folded, patch.tile.lanes());
    });
    for (std::int64_t i = 0; i < batch.count; ++i) {
      const Summary<T> summary = is_folded_ ? folded : states.summary(i);
      pairs[2 * i] = states.words[0][i] = summary.peak;
      pairs[2 * i + 1] = states.words[1][i] = summary.excess();
      states.words[2][i] = 1;
    }
    kernel_.settle(states.rows(), batch.count);
  }

  /// Adds the weighted losses that each line would have with every label.
  void add_smoothed(const Batch& batch, const LaneStates<T>& settled, double* totals) const {
    for_each_patch(batch, [&](const Patch& patch) {
      sweep(patch, nullptr, [&](const RowBlock& block, std::int64_t first_row) {
        for (std::int64_t lane = 0; lane < block.length; ++lane) {
          const std::int64_t member = patch.member(lane);
          double total = totals[member];
          for (std::int64_t row = 0; row < block.rows; ++row) {
            total -= weight(patch.class_at(first_row + row, lane)) *
                     log_probability(settled, member, row_of(block.input, row)[lane]);
          }
          totals[member] = total;
        }
      });
    });
  }

  void find_slopes(const Batch& batch) const {
    if (needs_sweep(batch)) spread_slopes(batch);
    for (std::int64_t line = batch.first; line < batch.end(); ++line) {
      if (counts(line)) {
        const T slope = gradient(line) * label_slope(batch, line);
        std::byte* place = plan_.slopes + offset(batch, line, plan_.labels[line]);
        converts() ? narrow_(place, &slope, 1) : void(std::memcpy(place, &slope, sizeof(T)));
      } else if (plan_.normalizes) {
        clear_slopes(batch, line);
      }
    }
  }

  /// Writes the slopes as if no class were the label.
  void spread_slopes(const Batch& batch) const {
    LaneStates<T> states;
    T* const peaks = states.words[0];
    T* const factors = states.words[1];
    T* const spreads = states.words[2];
    const std::int64_t lanes = is_folded_ ? kLaneUnit : batch.count;
    kernel_.reset(states.rows(), lanes);
    for (std::int64_t i = 0, line = batch.first; line < batch.end(); ++i, ++line) {
      if (!counts(line)) continue;
      const T mass = keep_ * weight(plan_.labels[line]) + spread_ * weight_sum();
      peaks[i] = normalizers_[2 * line];
      factors[i] = gradient(line) * mass / (1 + normalizers_[2 * line + 1]);
      spreads[i] = gradient(line) * spread_;
    }
    for (T* word : states.words) std::fill(word + batch.count, word + lanes, word[0]);

    for_each_patch(batch, [&](const Patch& patch) {
      sweep(patch, plan_.slopes, [&](const RowBlock& block, std::int64_t first_row) {
        kernel_.apply(states.rows(), block);
        for (std::int64_t row = 0; plan_.smoothing > 0 && row < block.rows; ++row) {
          for (std::int64_t lane = 0; lane < block.length; ++lane) {
            row_of(block.output, row)[lane] -=
                spreads[lane] * weight(patch.class_at(first_row + row, lane));
          }
        }
      });
    });
  }

  T label_slope(const Batch& batch, std::int64_t line) const {
    const T share = weight(plan_.labels[line]);
    if (!plan_.normalizes) return -share;
    const T power = std::exp(label_score(batch, line) - normalizers_[2 * line]);
    const T excess = normalizers_[2 * line + 1];
    return (keep_ * share * ((power - 1) - excess) + spread_ * weight_sum() * power) /
               (1 + excess) -
           spread_ * share;
  }

  void clear_slopes(const Batch& batch, std::int64_t line) const {
    const std::int64_t run = plan_.lines.inner == 1 ? classes_ : 1;
    for (std::int64_t first = 0; first < classes_; first += run) {
      std::memset(plan_.slopes + offset(batch, line, first), 0, run * size_);
    }
  }

  /// A line that is alone and ignored is not read.
  bool needs_sweep(const Batch& batch) const {
    return plan_.normalizes && (batch.count > 1 || counts(batch.first));
  }

  void for_each_patch(const Batch& batch, FunctionRef<void(const Patch&)> visit) const {
    Patch patch = {{.offset = batch.offset, .steps = classes_}, 0, is_folded_};
    Tile& tile = patch.tile;
    if (!is_folded_) {
      (plan_.lines.inner > 1 ? tile.columns : tile.slabs) = batch.count;
      tile.slab_pitch = classes_;
      tile.column_pitch = tile.slabs > 1 ? pad_lanes(batch.count) : 1;
      return visit(patch);
    }
    while (patch.first_class < classes_) {
      const std::int64_t most = std::min(classes_ - patch.first_class, kLongestFold);
      tile.columns = std::min(most, kLaneUnit);
      tile.steps = most / tile.columns;
      visit(patch);
      patch.first_class += tile.steps * tile.columns;
      tile.offset += tile.steps * tile.columns;
    }
  }

  /// Shows the scores a block at a time, with room for those of `destination`, if there is one.
  void sweep(const Patch& patch, std::byte* destination, Block visit) const {
    const Tile& tile = patch.tile;
    Stage input(geometry_, tile, plan_.scores, dtype_of<T>);
    Stage output(geometry_, tile, {destination, plan_.scores.dtype}, dtype_of<T>);
    // Blocks are whole chains, so that the width of the tile changes no sum.
    const std::int64_t most = input.capacity() < tile.steps
                                  ? input.capacity() - input.capacity() % RowKernel::kChainAcross
                                  : std::min(tile.steps, kGrain / kLaneUnit);
    for (std::int64_t first = 0; first < tile.steps; first += most) {
      const std::int64_t rows = std::min(most, tile.steps - first);
      visit({tile.lanes(), rows, input.read(first, rows), {}, output.place(first)}, first);
      output.write(first, rows);
    }
  }

  static T* row_of(LaneRows rows, std::int64_t row) {
    return reinterpret_cast<T*>(rows.data + row * rows.pitch);
  }

  /// In bytes.
  std::int64_t offset(const Batch& batch, std::int64_t line, std::int64_t label) const {
    const std::int64_t inner = plan_.lines.inner;
    const std::int64_t pitch = inner == 1 ? classes_ : 1;
    return (batch.offset + (line - batch.first) * pitch + label * inner) * size_;
  }

  bool counts(std::int64_t line) const { return plan_.labels[line] != plan_.ignore_index; }
  bool converts() const { return size_ != sizeof(T); }

  T label_score(const Batch& batch, std::int64_t line) const {
    const std::byte* place = plan_.scores.data + offset(batch, line, plan_.labels[line]);
    T score = 0;
    converts() ? widen_(&score, place, 1) : void(std::memcpy(&score, place, sizeof(T)));
    return score;
  }

  T log_probability(const LaneStates<T>& settled, std::int64_t member, T score) const {
    return plan_.normalizes ? (score - settled.words[0][member]) - settled.words[1][member] : score;
  }

  T weight(std::int64_t label) const {
    return plan_.weights != nullptr ? static_cast<const T*>(plan_.weights)[label] : 1;
  }
  T weight_sum() const {
    const auto* given = static_cast<const T*>(plan_.weight_sum);
    return given != nullptr ? *given : static_cast<T>(classes_);
  }
  T gradient(std::int64_t line) const {
    return static_cast<const T*>(plan_.gradient)[line * plan_.gradient_stride];
  }

  const CrossEntropyPlan& plan_;
  std::int64_t classes_;
  std::int64_t size_;
  bool is_folded_;
  /// Tells a stage the distance between a tile's rows.
  LineTiles geometry_;
  RowKernel kernel_;
  Converter widen_;
  Converter narrow_;
  /// The parts of a smoothed target that stay with the label, and that go to each class.
  T keep_;
  T spread_;
  T* normalizers_;
};

}  // namespace

void cross_entropy(const CrossEntropyPlan& plan) {
  const auto [outer, classes, inner] = plan.lines;
  for (std::int64_t line = 0; line < outer * inner; ++line) {
    const std::int64_t label = plan.labels[line];
    if ((label < 0 || label >= classes) && label != plan.ignore_index) {
      complain_of_label({label, classes});
    }
  }
  plan.scores.dtype == kDouble ? Driver<double>(plan).run() : Driver<float>(plan).run();
}

}  // namespace rushlight::cpu
