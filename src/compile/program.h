#pragma once

// A trace's work, at the level of memory. Views, composite operators and autograd have all gone:
// what is left is buffers, and steps that read and write them.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "compile/boxed_call.h"
#include "compile/geometry.h"
#include "core/function_ref.h"
#include "core/modes.h"
#include "core/plans/fused.h"

namespace rushlight::tracing {

using BufferId = std::uint32_t;

struct Buffer {
  enum class Role : std::uint8_t {
    /// Only steps see it, so it lies in an arena, if anywhere.
    Temporary,
    /// Each call allocates it, since tensors are made of it.
    Lasting,
    /// Memory of the tensors that the function is given or has captured.
    Outside,
    /// Holds `content`, and is never written.
    Constant,
  };

  Device device;
  std::int64_t bytes;
  Role role = Role::Temporary;
  Tensor content = {};
  /// The constant buffer that its first step copies to it.
  std::optional<BufferId> starts_as = std::nullopt;
};

struct Place {
  bool operator==(const Place&) const = default;

  BufferId buffer = 0;
  /// In bytes.
  std::int64_t offset = 0;
};

struct View {
  Geometry geometry;
  /// None if it has no elements.
  std::optional<Place> place;
};

/// Maps and reductions, which may be merged with others.
struct Pass {
  Device device;
  FusedPlan plan;
  /// For each operand but those of positions.
  std::vector<std::optional<Place>> places;
  /// What an operator gave its back end, as long as the pass is only that.
  std::optional<ReducePlan> reduction = std::nullopt;
};

/// An operator that a replay calls again.
struct WholeCall {
  struct Argument {
    /// None if the tensor is undefined.
    std::optional<View> view;
    bool is_written = false;
  };
  struct Result {
    /// None if it is undefined, or lies in an argument's memory.
    std::optional<View> view;
    /// The allocation that it lies in: its size, how far into it the result starts, and how many
    /// others of that size the operator made before it.
    std::int64_t bytes = 0;
    std::int64_t offset = 0;
    int ordinal = 0;
  };

  BoxedCall call;
  ThreadModes modes;
  /// One for each of `call.tensors()`.
  std::vector<Argument> arguments = {};
  std::vector<Result> results = {};
  /// Whether the host has a part in it: it draws random numbers or looks at values.
  bool needs_host = false;
};

/// A stop for code that is not traced, and may use any buffer but the temporary ones.
struct Pause {
  std::size_t number;
};

using Step = std::variant<Pass, WholeCall, Pause>;

struct Program {
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
};

/// A run of bytes that holds all that a step reads or writes of one operand. What is written may be
/// read too.
struct Access {
  bool overlaps(const Access& other) const {
    return place.buffer == other.place.buffer && place.offset < other.place.offset + other.bytes &&
           other.place.offset < place.offset + bytes;
  }

  Place place;
  std::int64_t bytes;
  bool writes;
};
using Accesses = SmallVector<Access, 4>;

Access access_of(const Pass& pass, std::size_t operand);
Accesses accesses_of(const Step& step);
void move_places(Step& step, FunctionRef<Place(const Access&)> new_place);

}  // namespace rushlight::tracing
