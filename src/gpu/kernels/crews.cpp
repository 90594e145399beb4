#include "gpu/kernels/crews.h"

#include <algorithm>

#include "gpu/kernels/powers_of_two.h"

namespace rushlight::gpu {
namespace {

/// Threads side by side that use all of the cache lines they read.
constexpr std::int64_t kFullStrip = 32;
/// The last of this many strips may be almost empty without much loss.
constexpr std::int64_t kFewestWideStrips = 6;

}  // namespace

CrewLayout::CrewLayout(const Lines& lines, std::int64_t run, bool aligns_runs)
    : lines_(lines),
      run_(run),
      aligns_runs_(lines.inner == 1 && (aligns_runs || lines.length % run == 0)),
      runs_(divide_up(lines.length, run)),
      width_(std::min(power_of_two_above(lines.inner), kFullStrip)) {
  if (aligns_runs_ && lines.outer > 1 && lines.length % run != 0) {
    runs_ = divide_up(lines.length + run - 1, run);
  }
  part_runs_ = runs_;
}

void CrewLayout::widen(std::int64_t most) {
  while (2 * width_ <= most && 2 * width_ * kFewestWideStrips <= lines_.inner) width_ *= 2;
}

void CrewLayout::fill_groups(std::int64_t group_size) {
  widen(group_size / (crew_ * lines_.outer));
}

void CrewLayout::set_crew(std::int64_t wanted, std::int64_t group_size) {
  crew_ = std::min(power_of_two_above(wanted), group_size / width_);
}

void CrewLayout::cut(std::int64_t parts, std::int64_t unit) {
  part_runs_ = divide_up(runs_, parts * unit) * unit;
  parts_ = divide_up(runs_, part_runs_);
}

RunAccess CrewLayout::access(ArrayRef<Elements> operands) const {
  const auto is_aligned = [&](const Elements& operand) { return aligned_for_run(operand, run_); };
  if (lines_.inner > 1) return RunAccess::Strided;
  if (!aligns_runs_ || !std::ranges::all_of(operands, is_aligned)) return RunAccess::Scattered;
  return lines_.length % run_ == 0 ? RunAccess::Whole : RunAccess::Ragged;
}

void CrewLayout::for_each_launch(
    std::int64_t group_size,
    FunctionRef<void(std::int64_t, const Groups&, const CrewArguments&)> launch) const {
  // A power of two, so that no stretch but the last ends within a run.
  const std::int64_t most =
      std::max<std::int64_t>(kIndexLimit / 2 / power_of_two_above(parts_ * strips()), 1);
  for (std::int64_t outer = 0; outer < lines_.outer; outer += most) {
    const std::int64_t slabs = std::min(most, lines_.outer - outer) * parts_;
    launch(outer, {divide_up(slabs, group_size / (width_ * crew_)) * strips()},
           {.length = lines_.length,
            .inner = lines_.inner,
            .slabs = static_cast<std::uint32_t>(slabs),
            .part_length = static_cast<std::uint32_t>(part_runs_ * run_),
            .width_bits = exponent_of(width_),
            .crew_bits = exponent_of(crew_),
            .lead_mask = static_cast<std::uint32_t>(aligns_runs_ ? run_ - 1 : 0),
            .strips = static_cast<std::uint32_t>(strips()),
            .parts = static_cast<std::uint32_t>(parts_)});
  }
}

Crew::Crew(const CrewArguments& arguments, int group_size, int run, RunAccess access)
    : arguments_(arguments), group_size_(group_size), run_(run), access_(access) {
  // Kernels for contiguous lines are spared the arithmetic of strips.
  const bool has_strips = access == RunAccess::Strided;
  const U32 width_bits = has_strips ? arguments.width_bits() : 0;
  const U64 inner = has_strips ? arguments.inner() : 1;
  const auto [block, strip] =
      has_strips ? arguments.strips.divide(group_index()) : Divisor::Result{group_index(), 0};
  const U32 slab_bits = width_bits + arguments.crew_bits();
  const U32 slab = block * (group_size >> slab_bits) + (thread_index() >> slab_bits);
  const auto [outer, part] = arguments.parts.divide(slab);
  member_ = (thread_index() >> width_bits) & (size() - 1);
  inner_ = inner;
  outer_ = outer;
  part_ = part;
  column_ = wide(strip) * wide(1 << width_bits) + wide(thread_index() & ((1 << width_bits) - 1));
  is_busy_ = (slab < arguments.slabs()) & (column_ < inner);

  const U64 line = wide(outer) * arguments.length() * inner + column_;
  const U32 line_lead =
      access == RunAccess::Whole || has_strips ? 0 : low_word(line) & arguments.lead_mask();
  const U64 before = wide(part) * wide(arguments.part_length());
  const U64 end = arguments.length() + wide(line_lead);
  first_position_ = before - wide(line_lead);
  first_offset_ = line + first_position_ * inner;
  lead_ = select(part == 0, line_lead, 0);
  const U32 steps = low_word(smaller(end - before, wide(arguments.part_length())));
  count_ = select(is_busy_ & (before < end), steps - lead_, 0);
}

U64 Crew::slot(U32 part) const {
  return wide(outer_ * arguments_.parts() + part) * arguments_.inner() + column_;
}

U64 Crew::line() const { return wide(outer_) * arguments_.inner() + column_; }

Condition Crew::holds(U32 first, int i) const {
  return access_ == RunAccess::Whole ? first < count_ : has_step(first + i);
}

U64 Crew::unchecked_offset(U32 step) const { return first_offset_ + wide(step) * inner_; }

U64 Crew::offset(U32 first, int i) const {
  return select(holds(first, i), unchecked_offset(first + i), 0);
}

std::vector<Words> Crew::load(const ElementPointer& tensor, U32 first) const {
  if (access_ == RunAccess::Whole || access_ == RunAccess::Ragged) {
    // An aligned run that holds one of the tensor's elements lies in memory that can be read.
    const Condition touches = (count_ != 0) & (first < lead_ + count_);
    return (tensor + select(touches, unchecked_offset(first), 0)).load_run(run_);
  }
  return load_spaced(tensor, first, 1, run_);
}

void Crew::store(const ElementPointer& tensor, U32 first, std::span<const Words> elements) const {
  const auto store_run = [&] { (tensor + unchecked_offset(first)).store_run(elements); };
  const auto store_each = [&] { store_spaced(tensor, first, 1, elements); };
  switch (access_) {
    case RunAccess::Strided:
    case RunAccess::Scattered: return store_each();
    case RunAccess::Whole: return when(holds(first, 0), store_run);
    case RunAccess::Ragged:
      return when(holds(first, 0) & holds(first, run_ - 1), store_run,
                  [&] { when(first < lead_ + count_, store_each); });
  }
}

std::vector<Words> Crew::load_turns(const ElementPointer& tensor, U32 first, int turns) const {
  if (run_ == 1 && access_ == RunAccess::Strided) return load_spaced(tensor, first, size(), turns);
  std::vector<Words> elements;
  for (int turn = 0; turn < turns; ++turn) {
    std::ranges::move(load(tensor, first + size() * (run_ * turn)), std::back_inserter(elements));
  }
  return elements;
}

void Crew::store_turns(const ElementPointer& tensor, U32 first,
                       std::span<const Words> elements) const {
  if (run_ == 1 && access_ == RunAccess::Strided)
    return store_spaced(tensor, first, size(), elements);
  for (int i = 0; i < std::ssize(elements); i += run_) {
    store(tensor, first + size() * i, elements.subspan(i, run_));
  }
}

// Stepping from one address to the next takes half the instructions of computing each.
std::vector<Words> Crew::load_spaced(const ElementPointer& tensor, U32 first, U32 spacing,
                                     int count) const {
  const U64 distance = wide(spacing) * inner_;
  ElementPointer place = tensor + offset(larger(first, lead_), 0);
  std::vector<Words> elements = {place.load()};
  for (int i = 1; i < count; ++i) {
    const U32 step = first + spacing * i;
    // Until the line starts and after it ends, the place stays at one of its elements.
    const Condition follows =
        access_ == RunAccess::Strided ? has_step(step) : has_step(step - 1) & has_step(step);
    place = place + select(follows, distance, 0);
    elements.push_back(place.load());
  }
  return elements;
}

void Crew::store_spaced(const ElementPointer& tensor, U32 first, U32 spacing,
                        std::span<const Words> elements) const {
  const U64 distance = wide(spacing) * inner_;
  ElementPointer place = tensor + unchecked_offset(first);
  for (int i = 0; i < std::ssize(elements); ++i) {
    when(has_step(first + spacing * i), [&] { place.store(elements[i]); });
    place = place + distance;
  }
}

void Exchange::put(const Words& words) const {
  for (int i = 0; i < words_; ++i) memory_.store(thread_index() + i * group_size_, {&words[i], 1});
}

Words Exchange::get(U32 thread) const {
  Words words;
  for (int i = 0; i < words_; ++i) words.push_back(memory_.load(thread + i * group_size_, 1)[0]);
  return words;
}

Words load_entry(Pointer<const std::uint32_t> array, U64 index, int words) {
  Words entry;
  for (int i = 0; i < words; ++i) entry.push_back((array + index * words).load(i));
  return entry;
}

void store_entry(Pointer<std::uint32_t> array, U64 index, const Words& words) {
  for (std::size_t i = 0; i < words.size(); ++i) (array + index * words.size()).store(i, words[i]);
}

}  // namespace rushlight::gpu
