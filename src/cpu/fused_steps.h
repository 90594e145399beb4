#pragma once

// The work on one box of a `FusedPlan`, as calls of the block loops that eager operators use. All
// that depends on the box's shape is decided while the list of steps is built.

#include <functional>
#include <optional>
#include <vector>

#include "core/plans/fused.h"
#include "cpu/cache_lines.h"
#include "cpu/map_blocks.h"
#include "cpu/reduce_kernel.h"

namespace rushlight::cpu {

/// The number of an array of values over the box. The first are the plan's operands.
using ValueId = std::uint32_t;

/// What differs from one box to the next.
struct Frame {
  /// Of each value's first element.
  std::byte** addresses;
  /// The coordinates of the box's first point.
  std::int64_t* start;
  /// Those of all reductions.
  std::byte* states;
};

using Step = std::function<void(const Frame& frame)>;

struct BoxProgram {
  struct Buffer {
    ValueId value;
    /// In the thread's scratch memory.
    std::int64_t offset;
  };
  struct Constant {
    /// The element over and over, as much as any loop loads at once.
    alignas(kCacheLine) std::byte bytes[2 * kCacheLine];
    ValueId value;
  };

  /// Few steps touch memory, which would idle during the others. So before each step of the body, a
  /// share of an operand's next box is fetched.
  struct Stream {
    ValueId operand;
    /// In bytes, as is `share`.
    std::int64_t next_box;
    std::int64_t share;
  };

  /// Steps whose results still hold for the next box along the dimension that is walked.
  std::vector<Step> setup;
  std::vector<Step> body;
  std::vector<Buffer> buffers;
  std::vector<Constant> constants;
  std::vector<Stream> streams;
  std::size_t value_count = 0;
  std::int64_t scratch_bytes = 0;
};

/// One reduction of a plan, whichever of its results are used.
struct RowReducer {
  const ReduceKernel* kernel;
  ScalarType compute;
  double parameter;
  /// Of its states among those of all.
  std::int64_t offset;
};

/// A value is computed only along the dimensions in which it varies, and is copied or spread only
/// if a loop cannot read it where it lies.
class StepBuilder {
 public:
  /// An operand to which a step should write its result, if its loop can.
  using Target = std::optional<ValueId>;

  /// With no dimension that is `walked`, nothing is kept from one box to the next.
  StepBuilder(const FusedPlan& plan, const DimVector& extents, std::optional<std::size_t> walked);

  ValueId constant(const Scalar& number, ScalarType dtype);
  ValueId positions(ValueId operand);
  ValueId with_flags_applied(ValueId operand);
  ValueId converted(ValueId source, ScalarType dtype, Target target = std::nullopt);
  ValueId applied(const MapKernel& kernel, ArrayRef<ValueId> inputs, Target target);
  /// A copy in scratch memory.
  ValueId snapshot(ValueId source);
  void copy(ValueId destination, ValueId source);

  /// Sets the reducer's states to those of the box's terms.
  void reduce(const RowReducer& reducer, ValueId terms);
  ValueId result_of(const RowReducer& reducer, std::size_t result);

  BoxProgram finish() &&;

 private:
  /// Dimensions along which the box has several points, innermost first.
  using Axes = SmallVector<std::size_t, kInlineRank>;

  struct Value {
    ScalarType dtype;
    /// In elements; zero where the box has one point.
    DimVector strides;
    /// Whether it differs between boxes along the walked dimension.
    bool moves;
    /// Zero unless it lies in scratch memory.
    std::int64_t buffer_bytes = 0;
    /// The same numbers in other dtypes or layouts.
    std::vector<ValueId> forms = {};
  };

  /// A value as a loop over rows of contiguous elements meets it.
  struct Access {
    std::byte* row(const Frame& frame, std::int64_t index) const {
      return frame.addresses[value] + index * pitch;
    }

    ValueId value;
    bool repeated;
    /// In bytes.
    std::int64_t pitch;
  };

  struct Loop {
    std::int64_t length;
    std::int64_t rows;
    Access output;
    SmallVector<Access, kMaxMapInputs> inputs;
  };

  struct Emitted {
    Step step;
    bool moves;
    SmallVector<ValueId, 1 + kMaxMapInputs> touched;
  };

  Axes axes_of(ArrayRef<ValueId> values) const;
  Axes axes_if_reduced_is(bool reduced) const;
  std::int64_t volume(ArrayRef<std::size_t> axes) const;
  DimVector packed_strides(ArrayRef<std::size_t> axes) const;
  std::optional<std::int64_t> merged_stride(ValueId value, ArrayRef<std::size_t> axes) const;
  std::optional<Access> access(ValueId value, const Axes& axes, std::size_t run_rank) const;

  ValueId add_constant(const AnyElement& element, ScalarType dtype);
  const std::byte* find_constant(ValueId value) const;
  ValueId add_buffer(ScalarType dtype, ArrayRef<std::size_t> axes, bool moves);
  ValueId packed(ValueId source, ArrayRef<std::size_t> axes);
  Loop plan_loop(ArrayRef<ValueId> inputs, ScalarType result, Target target);
  void emit(const Loop& loop, Step step);
  void place_buffers();
  void list_streams(std::size_t walked);

  const FusedPlan& plan_;
  DimVector extents_;
  std::optional<std::size_t> walked_;
  std::vector<Value> values_;
  std::vector<Emitted> emitted_;
  BoxProgram program_;
};

}  // namespace rushlight::cpu
