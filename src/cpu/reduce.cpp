// Results are made a tile at a time: a stretch of one kept dimension. A tile's terms are halved
// until a part suits a kernel, and the parts' states are combined in pairs. Threads share tiles, or
// else the top of that same tree, so their number changes no bit of a result.

#include "cpu/reduce.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "core/divisions.h"
#include "cpu/cache_lines.h"
#include "cpu/convert.h"
#include "cpu/reduce_copy.h"
#include "cpu/reduce_kernel.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

using Dim = ReducePlan::Dim;

/// The most that a tile has of each result, and of states.
constexpr std::int64_t kTileBytes = 8 << 10;
constexpr std::int64_t kStatesBytes = 16 << 10;
/// Terms that a kernel cannot read in place are copied to a buffer that stays in the first cache.
constexpr std::int64_t kStageBytes = 32 << 10;
constexpr std::int64_t kStagedRows = 8;
/// The fewest terms that are worth a call of a kernel, and another thread.
constexpr std::int64_t kFewTerms = 64;
constexpr std::int64_t kGrain = 1 << 16;
constexpr std::int64_t kTasksPerThread = 4;
/// Many rows this short fit the first cache, and can be read a column at a time.
constexpr std::int64_t kShortRowBytes = 256;
/// A result made by itself costs as much as this many in a tile.
constexpr std::int64_t kCostAlone = 8;

template <std::int64_t kBytes>
struct alignas(kCacheLine) Buffer {
  std::byte bytes[kBytes];
};

ArrayRef<Dim> at_least_one(ArrayRef<Dim> dims) {
  static constexpr Dim kSingle{.size = 1, .input_stride = 1, .output_stride = 1};
  return dims.empty() ? ArrayRef<Dim>(kSingle) : dims;
}

Elements moved(Elements elements, std::int64_t offset) {
  elements.data += offset * element_size(elements.dtype);
  return elements;
}

/// A place in each tensor of a plan, in elements.
struct Offsets {
  std::int64_t input = 0;
  std::int64_t subtrahend = 0;
  std::int64_t output = 0;

  void advance(const Dim& dim, std::int64_t steps) {
    input += steps * dim.input_stride;
    subtrahend += steps * dim.subtrahend_stride;
    output += steps * dim.output_stride;
  }
};

/// Some or all of a tile's terms: `count` steps of the reduced dimension `level`, and all of those
/// below.
struct Part {
  Offsets offsets;
  /// The tile's results.
  std::int64_t width;
  std::size_t level;
  std::int64_t count;
  /// For each result.
  std::int64_t terms;
  /// Of the first step.
  std::int64_t position = 0;
};

class ReduceDriver {
 public:
  ReduceDriver(const ReduceKernel& kernel, const ReducePlan& plan);

  void run() const;

 private:
  void choose_direction();
  void choose_sizes();

  Part tile_at(std::int64_t index) const;
  bool is_leaf(const Part& part) const;
  Part half_of(Part part, bool second) const;

  template <class Real>
  void mend_tile(const Part& tile) const;
  void reduce_tile(const Part& tile) const;
  void reduce_tiles_in_parts(int depth) const;
  void reduce_part(std::byte* states, const Part& part) const;
  void reduce_in_place(std::byte* states, const Part& part) const;
  void reduce_staged(std::byte* states, const Part& part) const;
  void write(const Part& tile, const std::byte* states) const;

  const ReduceKernel& kernel_;
  const ReducePlan& plan_;
  ArrayRef<Dim> kept_;
  ArrayRef<Dim> reduced_;
  std::int64_t size_;
  std::int64_t terms_ = 1;
  std::int64_t results_ = 1;
  /// Beyond the input's last element.
  const std::byte* end_;

  /// The kept dimension that tiles lie along.
  const Dim* tiled_;
  std::int64_t width_ = 1;
  std::int64_t tiles_per_line_ = 1;
  std::int64_t tile_count_ = 1;
  /// Whether a vector holds terms of one result, and not one term of each of several.
  bool along_ = true;
  bool in_place_ = true;
  std::int64_t leaf_terms_ = 0;
};

ReduceDriver::ReduceDriver(const ReduceKernel& kernel, const ReducePlan& plan)
    : kernel_(kernel),
      plan_(plan),
      kept_(at_least_one(plan.kept)),
      reduced_(at_least_one(plan.reduced)),
      size_(element_size(kernel.term_dtype)),
      tiled_(kept_.begin()) {
  Offsets last;
  for (const Dim& dim : reduced_) {
    terms_ *= dim.size;
    last.advance(dim, dim.size - 1);
  }
  for (const Dim& dim : kept_) {
    results_ *= dim.size;
    last.advance(dim, dim.size - 1);
  }
  end_ = moved(plan.input, last.input + 1).data;
  choose_direction();
  choose_sizes();
}

void ReduceDriver::choose_direction() {
  if (tiled_->size * terms_ < kFewTerms) tiled_ = std::ranges::max_element(kept_, {}, &Dim::size);
  const Dim& inner = reduced_.front();
  // A stride of zero counts as the largest, since nothing lies next to anything along it.
  const auto distance = [](const Dim& dim) {
    return static_cast<std::uint64_t>(dim.input_stride - 1);
  };
  const bool is_sparse =
      ReduceKernel::is_short_row(terms_, plan_.compute) && tiled_->size >= kFewTerms;
  along_ = tiled_->size == 1 || (distance(inner) < distance(*tiled_) && !is_sparse);
  const Elements& input = plan_.input;
  in_place_ = input.dtype == kernel_.term_dtype && !input.conj && !input.neg && !plan_.subtrahend &&
              (along_ ? inner : *tiled_).input_stride == 1 &&
              (reduced_.size() == 1 || inner.size * tiled_->size >= kFewTerms);
}

void ReduceDriver::choose_sizes() {
  const Dim& inner = reduced_.front();
  const std::int64_t stage = kStageBytes / size_;
  const std::int64_t room =
      std::min(kTileBytes / element_size(plan_.compute), kStatesBytes / kernel_.state_bytes);
  const std::int64_t widest = std::min(tiled_->size, room - room % ReduceKernel::kBlock);
  if (along_) {
    // Rows that are read in place fill a block of states however long they are, up to a grain.
    const std::int64_t rows = (in_place_ ? kGrain : stage) / inner.size;
    width_ = std::clamp<std::int64_t>(rows, 1, widest);
    leaf_terms_ = kGrain;
  } else {
    width_ = in_place_ ? widest : std::min(widest, stage / kStagedRows);
    const std::int64_t pitch = in_place_ ? inner.input_stride : width_;
    const bool is_narrow = pitch > 0 && pitch * size_ <= kShortRowBytes;
    leaf_terms_ = is_narrow ? stage / pitch : ReduceKernel::kMostRowsSwept;
  }
  if (!in_place_) leaf_terms_ = std::min(leaf_terms_, stage / width_);
  tiles_per_line_ = divide_up(tiled_->size, width_);
  tile_count_ = results_ / tiled_->size * tiles_per_line_;
}

void ReduceDriver::run() const {
  const std::int64_t tile_terms = width_ * terms_;
  // Where tiles are too few to share, each is cut into 2 ^ depth parts.
  int depth = 0;
  if (tile_terms >= 2 * kGrain && thread_count() > 1 && !plan_.mends) {
    for (Part least = tile_at(0); tile_count_ << depth < kTasksPerThread * thread_count() &&
                                  !is_leaf(least) && tile_terms >> depth >= 2 * kGrain;
         ++depth) {
      least = half_of(least, false);
    }
  }
  if (depth > 0) return reduce_tiles_in_parts(depth);
  auto make_tile = &ReduceDriver::reduce_tile;
  if (plan_.mends) {
    make_tile = plan_.compute == kFloat ? &ReduceDriver::mend_tile<float>
                                        : &ReduceDriver::mend_tile<double>;
  }
  const auto run_tiles = [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t index = begin; index < end; ++index) {
      (this->*make_tile)(tile_at(index));
    }
  };
  if (tile_count_ == 1) return run_tiles(0, 1);
  parallel_for(tile_count_, std::max<std::int64_t>(kGrain / tile_terms, 1), run_tiles);
}

Part ReduceDriver::tile_at(std::int64_t index) const {
  Part tile{{}, width_, reduced_.size() - 1, reduced_.back().size, terms_};
  for (const Dim* dim = kept_.begin(); index != 0; ++dim) {
    const std::int64_t steps = dim == tiled_ ? tiles_per_line_ : dim->size;
    std::int64_t position = index % steps;
    index /= steps;
    if (dim == tiled_) {
      position *= width_;
      tile.width = std::min(width_, dim->size - position);
    }
    tile.offsets.advance(*dim, position);
  }
  return tile;
}

bool ReduceDriver::is_leaf(const Part& part) const {
  return part.terms <= leaf_terms_ && (part.level == 0 || !in_place_);
}

/// The first half is never the larger.
Part ReduceDriver::half_of(Part part, bool second) const {
  const std::int64_t first_count = part.count / 2;
  const std::int64_t count = second ? part.count - first_count : first_count;
  if (second) {
    part.offsets.advance(reduced_[part.level], first_count);
    part.position += first_count;
  }
  part.terms = part.level == 0 ? count : part.terms / part.count * count;
  part.count = count == 1 && part.level > 0 ? reduced_[--part.level].size : count;
  return part;
}

template <class Real>
void ReduceDriver::mend_tile(const Part& tile) const {
  const Real* results = reinterpret_cast<Real*>(plan_.outputs[0]->data) + tile.offsets.output;
  const std::int64_t stride = tiled_->output_stride;
  const auto is_missing = [&](std::int64_t index) { return std::isnan(results[index * stride]); };
  std::int64_t missing = 0;
  for (std::int64_t i = 0; i < tile.width; ++i) missing += is_missing(i) ? 1 : 0;
  if (missing * kCostAlone > tile.width) return reduce_tile(tile);
  for (std::int64_t i = 0; missing > 0; ++i) {
    if (!is_missing(i)) continue;
    Part single = tile;
    single.width = 1;
    single.offsets.advance(*tiled_, i);
    reduce_tile(single);
    --missing;
  }
}

void ReduceDriver::reduce_tile(const Part& tile) const {
  Buffer<kStatesBytes> states;
  reduce_part(states.bytes, tile);
  write(tile, states.bytes);
}

void ReduceDriver::reduce_tiles_in_parts(int depth) const {
  const std::int64_t parts = std::int64_t{1} << depth;
  const std::int64_t lines =
      round_up(width_, ReduceKernel::kBlock) * kernel_.state_bytes / kCacheLine;
  const auto memory = std::make_unique_for_overwrite<CacheLine[]>(tile_count_ * parts * lines);
  const auto states = [&](std::int64_t task) { return memory[task * lines].bytes; };
  parallel_for(tile_count_ * parts, 1, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t task = begin; task < end; ++task) {
      Part part = tile_at(task >> depth);
      for (int bit = depth - 1; bit >= 0; --bit) part = half_of(part, (task >> bit & 1) != 0);
      reduce_part(states(task), part);
    }
  });
  for (std::int64_t index = 0; index < tile_count_; ++index) {
    const Part tile = tile_at(index);
    const std::int64_t first = index * parts;
    for (std::int64_t gap = 1; gap < parts; gap *= 2) {
      for (std::int64_t at = first; at < first + parts; at += 2 * gap) {
        kernel_.combine(states(at), states(at + gap), tile.width, plan_.parameter);
      }
    }
    write(tile, states(first));
  }
}

void ReduceDriver::reduce_part(std::byte* states, const Part& part) const {
  if (is_leaf(part)) return in_place_ ? reduce_in_place(states, part) : reduce_staged(states, part);
  Buffer<kStatesBytes> others;
  reduce_part(states, half_of(part, false));
  reduce_part(others.bytes, half_of(part, true));
  kernel_.combine(states, others.bytes, part.width, plan_.parameter);
}

void ReduceDriver::reduce_in_place(std::byte* states, const Part& part) const {
  const std::byte* first = moved(plan_.input, part.offsets.input).data;
  if (along_) {
    kernel_.along(states, {first, part.width, part.count, tiled_->input_stride, end_, part.position,
                           plan_.parameter});
  } else {
    kernel_.across(states, {first, part.count, part.width, reduced_.front().input_stride, end_,
                            part.position, plan_.parameter});
  }
}

// Not inlined, so that its buffer is not in every frame of the recursion.
[[gnu::noinline]] void ReduceDriver::reduce_staged(std::byte* states, const Part& part) const {
  SmallVector<Dim, kInlineRank> dims;
  std::int64_t packed = 1;
  const auto add = [&](std::int64_t size, const Dim& dim) {
    dims.push_back({size, dim.input_stride, packed, dim.subtrahend_stride});
    packed *= size;
  };
  if (!along_) add(part.width, *tiled_);
  for (std::size_t level = 0; level < part.level; ++level) {
    add(reduced_[level].size, reduced_[level]);
  }
  add(part.count, reduced_[part.level]);
  if (along_) add(part.width, *tiled_);

  Buffer<kStageBytes> stage;
  std::optional<Elements> subtrahend;
  if (plan_.subtrahend) subtrahend = moved(*plan_.subtrahend, part.offsets.subtrahend);
  copy_array({stage.bytes, kernel_.term_dtype}, moved(plan_.input, part.offsets.input), subtrahend,
             dims);
  const std::int64_t length = along_ ? part.terms : part.width;
  (along_ ? kernel_.along : kernel_.across)(
      states, {stage.bytes, along_ ? part.width : part.terms, length, length,
               stage.bytes + packed * size_, part.position, plan_.parameter});
}

[[gnu::noinline]] void ReduceDriver::write(const Part& tile, const std::byte* states) const {
  Buffer<kTileBytes> buffers[ReducePlan::kMostResults];
  std::byte* results[ReducePlan::kMostResults] = {};
  for (std::size_t i = 0; i < ReducePlan::kMostResults; ++i) {
    if (plan_.outputs[i]) results[i] = buffers[i].bytes;
  }
  kernel_.finish(results, states, tile.width, plan_.parameter);
  for (std::size_t i = 0; i < ReducePlan::kMostResults; ++i) {
    if (!plan_.outputs[i]) continue;
    const Elements destination = moved(*plan_.outputs[i], tile.offsets.output);
    const ScalarType dtype = kernel_.result_dtypes[i];
    if (tiled_->output_stride == 1 || tile.width == 1) {
      find_converter(dtype, destination.dtype)(destination.data, results[i], tile.width);
    } else {
      copy_array(destination, {results[i], dtype}, {}, Dim{tile.width, 1, tiled_->output_stride});
    }
  }
}

}  // namespace

void reduce(Reduction reduction, const ReducePlan& plan) {
  const ReduceKernel& kernel =
      RUSHLIGHT_CHOSEN(find_reduce_kernel)(reduction, plan.compute, plan.input.dtype);
  ReduceDriver(kernel, plan).run();
}

}  // namespace rushlight::cpu
