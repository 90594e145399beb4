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

/// A tile, and where its elements belong.
struct Patch {
  Tile tile;
  std::int64_t line = 0;
  std::int64_t first_class = 0;
  bool is_folded = false;

  /// Among the lines from `line` on.
  std::int64_t member(std::int64_t lane) const { return is_folded ? 0 : lane; }
  std::int64_t class_at(std::int64_t row, std::int64_t lane) const {
    return is_folded ? first_class + row * kLaneUnit + lane : row;
  }
};

/// As in math::LogSoftmax, the scores at the peak are counted apart from the sum of the others.
template <class T>
struct Summary {
  T peak;
  double others;
  double at_peak;

  void merge(Summary other) {
    if (other.peak > peak) std::swap(*this, other);
    const bool is_level = other.peak == peak;
    at_peak += is_level ? other.at_peak : 0;
    others += (other.others + (is_level ? 0 : other.at_peak)) * std::exp(other.peak - peak);
  }
  T log_sum() const {
    return at_peak > 0 ? std::log1p(static_cast<T>(others + (at_peak - 1))) : NAN;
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
    const std::int64_t most = is_folded_ ? 1 : kMostLanes;
    const auto visit = [&](std::int64_t line, std::int64_t end) {
      while (line < end) {
        const std::int64_t count =
            std::min({end - line, most, inner > 1 ? inner - line % inner : most});
        plan_.slopes != nullptr ? find_slopes(line, count) : find_losses(line, count);
        line += count;
      }
    };
    parallel_for(plan_.lines.outer * inner, is_folded_ ? grain : pad_lanes(grain + 1), visit);
  }

 private:
  using Block = FunctionRef<void(const RowBlock& block, std::int64_t first_row)>;

  /// The state of `RowKernel` for the lanes of a tile.
  struct LaneStates {
    alignas(64) T words[RowKernel::kWords][kMostLanes];
    LaneRows rows() { return {reinterpret_cast<std::byte*>(words), sizeof(words[0])}; }
  };

  void find_losses(std::int64_t first, std::int64_t count) const {
    double smoothed[kMostLanes];
    std::fill_n(smoothed, count, 0);
    if (plan_.normalizes && (count > 1 || counts(first))) {
      find_normalizers(first, count);
      if (plan_.smoothing > 0) add_smoothed(first, count, smoothed);
    }
    for (std::int64_t line = first; line < first + count; ++line) {
      T share = 0;
      T loss = 0;
      if (counts(line)) {
        share = weight(plan_.labels[line]);
        loss = static_cast<T>(spread_ * smoothed[line - first]) -
               keep_ * share * log_probability(line, label_score(line));
      }
      static_cast<T*>(plan_.shares)[line] = share;
      static_cast<T*>(plan_.losses)[line] = loss;
    }
  }

  void find_normalizers(std::int64_t first, std::int64_t count) const {
    const auto keep = [&](std::int64_t line, const Summary<T>& summary) {
      normalizers_[2 * line] = summary.peak;
      normalizers_[2 * line + 1] = summary.log_sum();
    };
    Summary<T> folded = {std::numeric_limits<T>::lowest(), 0, 0};
    for_each_patch(first, count, [&](const Patch& patch) {
      LaneStates states;
      kernel_.reset(states.rows(), patch.tile.lanes());
      sweep(patch, nullptr, [&](const RowBlock& block, std::int64_t /*first_row*/) {
        kernel_.summarize(states.rows(), block);
      });
      for (std::int64_t lane = 0; lane < patch.tile.lanes(); ++lane) {
        const Summary<T> own = {states.words[0][lane], states.words[1][lane],
                                states.words[2][lane]};
        is_folded_ ? folded.merge(own) : keep(first + lane, own);
      }
    });
    if (is_folded_) keep(first, folded);
  }

  /// Adds the weighted losses that each line would have with every label.
  void add_smoothed(std::int64_t first, std::int64_t count, double* totals) const {
    for_each_patch(first, count, [&](const Patch& patch) {
      sweep(patch, nullptr, [&](const RowBlock& block, std::int64_t first_row) {
        for (std::int64_t lane = 0; lane < block.length; ++lane) {
          const std::int64_t member = patch.member(lane);
          double total = 0;
          for (std::int64_t row = 0; row < block.rows; ++row) {
            total -= weight(patch.class_at(first_row + row, lane)) *
                     log_probability(first + member, row_of(block.input, row)[lane]);
          }
          totals[member] += total;
        }
      });
    });
  }

  void find_slopes(std::int64_t first, std::int64_t count) const {
    if (plan_.normalizes && (count > 1 || counts(first))) {
      for_each_patch(first, count, [&](const Patch& patch) { spread_slopes(patch); });
    }
    for (std::int64_t line = first; line < first + count; ++line) {
      if (counts(line)) {
        const T slope = gradient(line) * label_slope(line);
        narrow_(plan_.slopes + offset(line, plan_.labels[line]) * size_, &slope, 1);
      } else if (plan_.normalizes) {
        clear_slopes(line);
      }
    }
  }

  /// Writes the slopes as if no class were the label.
  void spread_slopes(const Patch& patch) const {
    LaneStates states;
    T* const peaks = states.words[0];
    T* const factors = states.words[1];
    T gradients[kMostLanes];
    kernel_.reset(states.rows(), patch.tile.lanes());
    for (std::int64_t lane = 0; lane < patch.tile.lanes(); ++lane) {
      const std::int64_t line = patch.line + patch.member(lane);
      gradients[lane] = gradient(line);
      if (!counts(line)) continue;
      const T mass = keep_ * weight(plan_.labels[line]) + spread_ * weight_sum();
      peaks[lane] = normalizers_[2 * line];
      factors[lane] = gradients[lane] * mass * std::exp(-normalizers_[2 * line + 1]);
    }
    sweep(patch, plan_.slopes, [&](const RowBlock& block, std::int64_t first_row) {
      kernel_.apply(states.rows(), block);
      for (std::int64_t row = 0; plan_.smoothing > 0 && row < block.rows; ++row) {
        for (std::int64_t lane = 0; lane < block.length; ++lane) {
          row_of(block.output, row)[lane] -=
              gradients[lane] * spread_ * weight(patch.class_at(first_row + row, lane));
        }
      }
    });
  }

  /// The slope of a likely label is small, and would cancel in the others' formula.
  T label_slope(std::int64_t line) const {
    const T share = weight(plan_.labels[line]);
    if (!plan_.normalizes) return -share;
    const T y = log_probability(line, label_score(line));
    const T smoothed = plan_.smoothing > 0 ? spread_ * (weight_sum() * std::exp(y) - share) : 0;
    return keep_ * share * std::expm1(y) + smoothed;
  }

  void clear_slopes(std::int64_t line) const {
    const std::int64_t run = plan_.lines.inner == 1 ? classes_ : 1;
    for (std::int64_t first = 0; first < classes_; first += run) {
      std::memset(plan_.slopes + offset(line, first) * size_, 0, run * size_);
    }
  }

  void for_each_patch(std::int64_t line, std::int64_t count,
                      FunctionRef<void(const Patch&)> visit) const {
    Patch patch = {{.offset = offset(line, 0), .steps = classes_}, line, 0, is_folded_};
    Tile& tile = patch.tile;
    if (!is_folded_) {
      (plan_.lines.inner > 1 ? tile.columns : tile.slabs) = count;
      tile.slab_pitch = classes_;
      tile.column_pitch = tile.slabs > 1 ? pad_lanes(count) : 1;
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

  std::int64_t offset(std::int64_t line, std::int64_t label) const {
    const std::int64_t inner = plan_.lines.inner;
    if (inner == 1) return line * classes_ + label;
    return (line / inner * classes_ + label) * inner + line % inner;
  }

  bool counts(std::int64_t line) const { return plan_.labels[line] != plan_.ignore_index; }

  T label_score(std::int64_t line) const {
    T score = 0;
    widen_(&score, plan_.scores.data + offset(line, plan_.labels[line]) * size_, 1);
    return score;
  }

  T log_probability(std::int64_t line, T score) const {
    return plan_.normalizes ? (score - normalizers_[2 * line]) - normalizers_[2 * line + 1] : score;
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
