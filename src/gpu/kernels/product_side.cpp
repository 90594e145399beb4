#include "gpu/kernels/product_side.h"

#include <algorithm>

#include "core/dtypes.h"
#include "gpu/backend.h"
#include "gpu/kernels/elements.h"

namespace rushlight::gpu {
namespace {

constexpr int kWordBytes = 4;

/// The bits of element `i` of a run.
Words element_of(const Words& packed, int bytes, int i) {
  const auto first = packed.begin() + i * bytes / kWordBytes;
  if (bytes >= kWordBytes) return {first, first + bytes / kWordBytes};
  return {(*first >> (i * bytes % kWordBytes * 8)) & ((1U << 8 * bytes) - 1)};
}

}  // namespace

ProductSide::ProductSide(const Tiling& tiling, const SideTiling& side, const EncodedMatrices& input,
                         const Origin& origin, U32 line_count, const Place& place, U32 position)
    : tiling_(tiling),
      side_(side),
      input_(input),
      entry_words_(tiling.entry_bytes() / kWordBytes),
      pitch_(tiling.pitch(side)),
      slices_(tiling.teams * tiling.team_entries(side) * entry_words_),
      team_start_(place.team * tiling.team_entries(side)),
      position_(position),
      tile_line_(origin.line),
      address_(input.address(tiling.dtype, origin.member, origin.line, origin.inner)) {
  const std::int64_t runs = divide_up(side.lines() * tiling.depth / side.run, tiling.team_size());
  for (int i = 0; i < runs; ++i) {
    runs_.push_back(make_run(i, place.rank, line_count - origin.line));
    fetched_.emplace_back(divide_up(side.run * element_size(tiling.dtype), kWordBytes));
  }
}

// Neighbouring threads take neighbouring runs. Those for which none is left repeat the last.
ProductSide::Run ProductSide::make_run(int i, U32 rank, U32 lines_left) const {
  const int team = tiling_.team_size();
  const int adjacent = (side_.along_lines ? tiling_.depth : side_.lines()) / side_.run;
  const int apart = side_.along_lines ? side_.lines() : tiling_.depth;
  // In this form all of a thread's slots are one register and a constant.
  const int passes = team % adjacent == 0 ? i : 0;
  const U32 number = rank + (i - passes) * team;
  const U32 near = number % adjacent * side_.run;
  U32 far = number / adjacent + passes * (team / adjacent);
  if ((i + 1) * team > adjacent * apart) far = smaller(far, U32(apart - 1));

  const U32 line = side_.along_lines ? far : near;
  const U32 depth = side_.along_lines ? near : far;
  const U32 last_line = lines_left - (side_.along_lines ? 1 : side_.run);
  return {.depth = depth,
          .offset = smaller(line, last_line) * low_word(input_.row_stride()) +
                    depth * low_word(input_.column_stride()),
          .slot = depth * pitch_ + line};
}

// Threads take turns at bundles of lines, so that together they read consecutive vectors.
U32 ProductSide::first_line() const { return tile_line_ + position_ * tiling_.bundle(side_); }

int ProductSide::line_distance(int i) const {
  const int bundle = tiling_.bundle(side_);
  return i / bundle * bundle * side_.threads + i % bundle;
}

// Narrow elements stay packed, since taking them apart would wait for the load.
Words ProductSide::load(U32 offset) const {
  const auto element_bytes = static_cast<int>(element_size(tiling_.dtype));
  return load_words(address_.get() + Offset(offset).times(element_bytes), side_.run * element_bytes,
                    1);
}

void ProductSide::advance(U32 terms) {
  address_ += cast<std::uint64_t>(terms) * input_.column_stride() * element_size(tiling_.dtype);
}

void ProductSide::take_first(U32 length) {
  for (std::size_t i = 0; i < runs_.size(); ++i) {
    const Condition inside = runs_[i].depth < length;
    const Words words = load(select(inside, runs_[i].offset, 0));
    std::ranges::copy(select_words(inside, words, Words(words.size())), fetched_[i].begin());
  }
  advance(length);
}

void ProductSide::fetch() {
  for (std::size_t i = 0; i < runs_.size(); ++i) {
    std::ranges::copy(load(runs_[i].offset), fetched_[i].begin());
  }
  advance(tiling_.depth);
}

void ProductSide::stash(U32 buffer) const {
  for (std::size_t i = 0; i < runs_.size(); ++i) {
    store(runs_[i], Words(fetched_[i].begin(), fetched_[i].end()), buffer);
  }
}

void ProductSide::store(const Run& run, const Words& packed, U32 buffer) const {
  const ScalarType dtype = tiling_.dtype;
  const U32 first = start_of(buffer) + run.slot;
  Words all;
  for (int j = 0; j < side_.run; ++j) {
    const Words bits = element_of(packed, static_cast<int>(element_size(dtype)), j);
    const Words entry = encode(compute_dtype(dtype), decode(dtype, input_.resolved(dtype, bits)));
    if (side_.along_lines) slices_.store((first + j * pitch_) * entry_words_, entry);
    all.insert(all.end(), entry.begin(), entry.end());
  }
  if (!side_.along_lines) slices_.store(first * entry_words_, all);
}

Words ProductSide::read(U32 buffer, int depth) const {
  const int bundle = tiling_.bundle(side_);
  const U32 first = start_of(buffer) + position_ * bundle;
  Words all;
  for (int i = 0; i < side_.lines_per_thread; i += bundle) {
    const U32 slot = first + (depth * pitch_ + i * side_.threads);
    const Words words = slices_.load(slot * entry_words_, bundle * entry_words_);
    all.insert(all.end(), words.begin(), words.end());
  }
  return all;
}

U32 ProductSide::start_of(U32 buffer) const {
  return team_start_ + buffer * (tiling_.depth * pitch_);
}

}  // namespace rushlight::gpu
