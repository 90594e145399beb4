// Results are made a tile at a time: a stretch of one kept dimension. A tile's terms are halved
// until a part suits a kernel, and the parts' results are combined in pairs. Threads share tiles,
// or else the top of that same tree, so their number changes no bit of a result.

#include "cpu/reduce.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include "core/dtypes.h"
#include "cpu/map.h"
#include "cpu/reduce_kernel.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

using Dim = ReducePlan::Dim;

constexpr std::int64_t kTileBytes = 8 << 10;
/// Terms that a kernel cannot read in place are copied to a buffer that stays in the first cache.
constexpr std::int64_t kStageBytes = 32 << 10;
constexpr std::int64_t kStagedRows = 8;
/// The fewest terms that are worth a call of a kernel, and another thread.
constexpr std::int64_t kFewTerms = 64;
constexpr std::int64_t kGrain = 1 << 16;
constexpr std::int64_t kTasksPerThread = 4;
/// Short rows that lie end to end are read this many as one, which fills every lane.
constexpr std::int64_t kFold = 16;
constexpr std::int64_t kShortRowBytes = 256;

template <std::int64_t kBytes>
struct alignas(64) Buffer {
  std::byte bytes[kBytes];
};

ArrayRef<Dim> at_least_one(ArrayRef<Dim> dims) {
  static constexpr Dim kSingle{.size = 1, .input_stride = 1, .output_stride = 1};
  return dims.empty() ? ArrayRef<Dim>(kSingle) : dims;
}

/// Copies and converts an array that has the same loops on both sides, innermost first.
void copy_array(const Elements& destination, const Elements& source, ArrayRef<Dim> dims) {
  MapPlan plan;
  plan.numel = 1;
  plan.compute = compute_dtype(source.dtype);
  plan.operands.append({{destination}, {source}});
  for (const Dim& dim : dims) {
    if (dim.size == 1) continue;
    plan.numel *= dim.size;
    const std::size_t last = plan.sizes.size() - 1;
    if (!plan.sizes.empty() && dim.output_stride == plan.stride(0, last) * plan.sizes[last] &&
        dim.input_stride == plan.stride(1, last) * plan.sizes[last]) {
      plan.sizes[last] *= dim.size;
    } else {
      plan.sizes.push_back(dim.size);
      plan.strides.append({dim.output_stride, dim.input_stride});
    }
  }
  if (plan.sizes.empty()) {
    plan.sizes.push_back(1);
    plan.strides.append({1, 1});
  }
  map(kCopyFunction, plan);
}

/// Some of a tile's terms: `count` steps of the reduced dimension `level`, and all of those below.
struct Part {
  /// In elements of the input.
  std::int64_t offset;
  /// The tile's results.
  std::int64_t width;
  std::size_t level;
  std::int64_t count;
  /// For each result.
  std::int64_t terms;
};

struct Tile {
  Part whole;
  std::int64_t output_offset;
};

class ReduceDriver {
 public:
  ReduceDriver(ReduceKernel kernel, const ReducePlan& plan);

  void run() const;

 private:
  void choose_layout();

  Tile tile_at(std::int64_t index) const;
  bool is_leaf(const Part& part) const;
  Part half_of(Part part, bool second) const;

  void reduce_tile(const Tile& tile) const;
  void reduce_tiles_in_parts(int depth) const;
  void reduce_part(std::byte* results, const Part& part) const;
  void reduce_in_place(std::byte* results, const Part& part) const;
  void reduce_staged(std::byte* results, const Part& part) const;
  void reduce_columns(std::byte* results, const Rows& rows) const;
  void combine(std::byte* results, const std::byte* others, std::int64_t width) const;
  void write(const Tile& tile, std::byte* results) const;

  ReduceKernel kernel_;
  const ReducePlan& plan_;
  ArrayRef<Dim> kept_;
  ArrayRef<Dim> reduced_;
  std::int64_t size_;
  std::int64_t terms_ = 1;
  std::int64_t results_ = 1;

  /// The kept dimension that tiles lie along.
  const Dim* tiled_;
  std::int64_t width_ = 1;
  std::int64_t tiles_per_line_ = 1;
  std::int64_t tile_count_ = 1;
  /// Whether one result's terms are nearer to each other than to the next result's.
  bool along_ = true;
  bool in_place_ = true;
  std::int64_t leaf_terms_ = 0;
};

ReduceDriver::ReduceDriver(ReduceKernel kernel, const ReducePlan& plan)
    : kernel_(kernel),
      plan_(plan),
      kept_(at_least_one(plan.kept)),
      reduced_(at_least_one(plan.reduced)),
      size_(element_size(plan.compute)),
      tiled_(kept_.begin()) {
  for (const Dim& dim : reduced_) terms_ *= dim.size;
  for (const Dim& dim : kept_) results_ *= dim.size;
  choose_layout();
}

void ReduceDriver::choose_layout() {
  if (tiled_->size * terms_ < kFewTerms) tiled_ = std::ranges::max_element(kept_, {}, &Dim::size);
  const Dim& inner = reduced_.front();
  // A stride of zero counts as the largest, since nothing lies next to anything along it.
  const auto distance = [](const Dim& dim) {
    return static_cast<std::uint64_t>(dim.input_stride - 1);
  };
  along_ = tiled_->size == 1 || distance(inner) < distance(*tiled_);
  const Elements& input = plan_.input;
  in_place_ = input.dtype == plan_.compute && !input.conj && !input.neg &&
              (along_ ? inner : *tiled_).input_stride == 1 &&
              (reduced_.size() == 1 || inner.size * tiled_->size >= kFewTerms);

  const std::int64_t stage = kStageBytes / size_;
  const std::int64_t widest = std::min(tiled_->size, kTileBytes / size_);
  if (along_) {
    width_ = std::clamp<std::int64_t>(stage / inner.size, 1, widest);
    leaf_terms_ = kGrain;
  } else {
    width_ = in_place_ ? widest : std::min(widest, stage / kStagedRows);
    const bool folds =
        width_ * size_ <= kShortRowBytes && (!in_place_ || inner.input_stride == width_);
    leaf_terms_ = ReduceKernel::kMostRowsAcross * (folds ? kFold : 1);
  }
  if (!in_place_) leaf_terms_ = std::min(leaf_terms_, stage / width_);
  tiles_per_line_ = (tiled_->size + width_ - 1) / width_;
  tile_count_ = results_ / tiled_->size * tiles_per_line_;
}

void ReduceDriver::run() const {
  const std::int64_t tile_terms = width_ * terms_;
  // Where tiles are too few to share, each is cut into 2 ^ depth parts.
  int depth = 0;
  if (tile_terms >= 2 * kGrain && thread_count() > 1) {
    for (Part least = tile_at(0).whole; tile_count_ << depth < kTasksPerThread * thread_count() &&
                                        !is_leaf(least) && tile_terms >> depth >= 2 * kGrain;
         ++depth) {
      least = half_of(least, false);
    }
  }
  if (depth > 0) return reduce_tiles_in_parts(depth);
  if (tile_count_ == 1) return reduce_tile(tile_at(0));
  parallel_for(tile_count_, std::max<std::int64_t>(kGrain / tile_terms, 1),
               [&](std::int64_t begin, std::int64_t end) {
                 for (std::int64_t index = begin; index < end; ++index) reduce_tile(tile_at(index));
               });
}

Tile ReduceDriver::tile_at(std::int64_t index) const {
  Tile tile{{0, width_, reduced_.size() - 1, reduced_.back().size, terms_}, 0};
  for (const Dim* dim = kept_.begin(); index != 0; ++dim) {
    const std::int64_t steps = dim == tiled_ ? tiles_per_line_ : dim->size;
    std::int64_t position = index % steps;
    index /= steps;
    if (dim == tiled_) {
      position *= width_;
      tile.whole.width = std::min(width_, dim->size - position);
    }
    tile.whole.offset += position * dim->input_stride;
    tile.output_offset += position * dim->output_stride;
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
  if (second) part.offset += first_count * reduced_[part.level].input_stride;
  part.terms = part.level == 0 ? count : part.terms / part.count * count;
  part.count = count == 1 && part.level > 0 ? reduced_[--part.level].size : count;
  return part;
}

void ReduceDriver::reduce_tile(const Tile& tile) const {
  if (plan_.output.dtype == plan_.compute && (tiled_->output_stride == 1 || width_ == 1)) {
    return reduce_part(plan_.output.data + tile.output_offset * size_, tile.whole);
  }
  Buffer<kTileBytes> results;
  reduce_part(results.bytes, tile.whole);
  write(tile, results.bytes);
}

void ReduceDriver::reduce_tiles_in_parts(int depth) const {
  const std::int64_t parts = std::int64_t{1} << depth;
  const auto partial = std::make_unique_for_overwrite<Buffer<kTileBytes>[]>(tile_count_ * parts);
  parallel_for(tile_count_ * parts, 1, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t task = begin; task < end; ++task) {
      Part part = tile_at(task >> depth).whole;
      for (int bit = depth - 1; bit >= 0; --bit) part = half_of(part, (task >> bit & 1) != 0);
      reduce_part(partial[task].bytes, part);
    }
  });
  for (std::int64_t index = 0; index < tile_count_; ++index) {
    const Tile tile = tile_at(index);
    Buffer<kTileBytes>* const own = &partial[index * parts];
    for (std::int64_t gap = 1; gap < parts; gap *= 2) {
      for (std::int64_t at = 0; at < parts; at += 2 * gap) {
        combine(own[at].bytes, own[at + gap].bytes, tile.whole.width);
      }
    }
    write(tile, own->bytes);
  }
}

void ReduceDriver::reduce_part(std::byte* results, const Part& part) const {
  if (is_leaf(part)) {
    return in_place_ ? reduce_in_place(results, part) : reduce_staged(results, part);
  }
  Buffer<kTileBytes> others;
  reduce_part(results, half_of(part, false));
  reduce_part(others.bytes, half_of(part, true));
  combine(results, others.bytes, part.width);
}

void ReduceDriver::reduce_in_place(std::byte* results, const Part& part) const {
  const std::byte* first = plan_.input.data + part.offset * size_;
  if (along_) {
    kernel_.along(results, {first, part.width, part.count, tiled_->input_stride * size_});
  } else {
    reduce_columns(results, {first, part.count, part.width, reduced_.front().input_stride * size_});
  }
}

// Not inlined, so that its buffer is not in every frame of the recursion.
[[gnu::noinline]] void ReduceDriver::reduce_staged(std::byte* results, const Part& part) const {
  SmallVector<Dim, kInlineRank> dims;
  std::int64_t packed = 1;
  const auto add = [&](std::int64_t size, const Dim& dim) {
    dims.push_back({size, dim.input_stride, packed});
    packed *= size;
  };
  if (!along_) add(part.width, *tiled_);
  for (std::size_t level = 0; level < part.level; ++level)
    add(reduced_[level].size, reduced_[level]);
  add(part.count, reduced_[part.level]);
  if (along_) add(part.width, *tiled_);

  Buffer<kStageBytes> stage;
  Elements source = plan_.input;
  source.data += part.offset * element_size(source.dtype);
  copy_array({stage.bytes, plan_.compute}, source, dims);
  if (along_) {
    kernel_.along(results, {stage.bytes, part.width, part.terms, part.terms * size_});
  } else {
    reduce_columns(results, {stage.bytes, part.terms, part.width, part.width * size_});
  }
}

[[gnu::noinline]] void ReduceDriver::reduce_columns(std::byte* results, const Rows& rows) const {
  if (rows.pitch != rows.length * size_ || rows.pitch > kShortRowBytes ||
      rows.count <= ReduceKernel::kMostRowsAcross) {
    return kernel_.across(results, rows);
  }
  Buffer<2 * kFold * kShortRowBytes> folded;
  const std::int64_t spare = rows.count % kFold;
  kernel_.across(folded.bytes,
                 {rows.data, rows.count / kFold, kFold * rows.length, kFold * rows.pitch});
  std::memcpy(folded.bytes + kFold * rows.pitch, rows.data + (rows.count - spare) * rows.pitch,
              spare * rows.pitch);
  kernel_.across(results, {folded.bytes, kFold + spare, rows.length, rows.pitch});
}

void ReduceDriver::combine(std::byte* results, const std::byte* others, std::int64_t width) const {
  const auto pitch = static_cast<std::ptrdiff_t>(reinterpret_cast<std::uintptr_t>(others) -
                                                 reinterpret_cast<std::uintptr_t>(results));
  kernel_.across(results, {results, 2, width, pitch});
}

void ReduceDriver::write(const Tile& tile, std::byte* results) const {
  Elements destination = plan_.output;
  destination.data += tile.output_offset * element_size(destination.dtype);
  copy_array(destination, {results, plan_.compute},
             Dim{tile.whole.width, 1, tiled_->output_stride});
}

}  // namespace

void reduce(Reduction reduction, const ReducePlan& plan) {
  ReduceDriver(RUSHLIGHT_CHOSEN(find_reduce_kernel)(reduction, plan.compute), plan).run();
}

}  // namespace rushlight::cpu
