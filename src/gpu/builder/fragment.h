#pragma once

// Cooperative matrices: small matrices that a subgroup holds and multiplies together, on the
// device's matrix units. `Limits` says which kinds there are. All threads of the subgroup must make
// the same calls with the same indices.

#include <cstdint>

#include "gpu/builder/memory.h"
#include "gpu/builder/value.h"

namespace rushlight::gpu {

/// float16 numbers with float32 sums, or int8 numbers with int32 sums.
enum class FragmentKind : std::uint8_t { Float16, Int8 };

/// A factor is this many lines, which are rows on the left and columns on the right.
inline constexpr int kFragmentLines = 16;
/// The words in each of those lines.
inline constexpr int kFragmentDepth = 8;

/// A square of `kFragmentLines` sums, zero at first, which branches and loops can change.
///
/// Indices and pitches count the words of shared memory, and are multiples of four.
class FragmentSums {
 public:
  explicit FragmentSums(FragmentKind kind);

  void add_product(ir::Id left, ir::Id right);
  /// Row after row.
  void store(const SharedWords& memory, U32 index, int pitch) const;

 private:
  ir::Type type_;
  ir::Id variable_;
};

/// Factors for `add_product`. Their lines are contiguous, and `pitch` words apart.
ir::Id load_left_fragment(FragmentKind kind, const SharedWords& memory, U32 index, int pitch);
ir::Id load_right_fragment(FragmentKind kind, const SharedWords& memory, U32 index, int pitch);

}  // namespace rushlight::gpu
