#pragma once

// What the kernels of a correlation share: how they get from the number of a position, a filter or
// a term to the elements. Offsets and coordinates are words, which may wrap on the way.

#include <array>
#include <cstdint>
#include <vector>

#include "core/correlation.h"
#include "gpu/backend.h"
#include "gpu/kernels/elements.h"

namespace rushlight::gpu {

/// The part of a key that says how boxes are numbered and elements are stored.
struct CorrelationForm {
  explicit CorrelationForm(const Correlation& correlation);

  /// A box's dimensions as they are counted, innermost first.
  SmallVector<int, 4> dims(Correlation::Box box) const;

  ScalarType input;
  ScalarType output;
  std::uint8_t axes;
  /// Whether filters extend along the axes, so that the output's windows count.
  bool phased;
  /// For each box, whether its outer dimension is innermost in memory, as with channels last.
  std::array<bool, 3> outer_first;
};

struct CorrelationArguments {
  struct Window {
    Argument<std::uint32_t> origin;
    Argument<std::uint32_t> step;
    Argument<std::uint32_t> spacing;
    Argument<std::uint32_t> size;
  };

  struct Operand {
    explicit Operand(const Correlation::Operand& operand);

    Argument<std::byte*> data;
    Argument<std::uint32_t> offset;
    std::array<Argument<std::uint32_t>, Correlation::kDims> strides;
    std::array<Window, Correlation::kAxes> windows;
  };

  /// A part has a multiple of `unit` terms. Throws if words cannot count the correlation.
  CorrelationArguments(const Correlation& correlation, std::int64_t unit);

  Operand source;
  Operand weights;
  Operand out;
  Operand bias;
  std::array<Divisor, Correlation::kDims> sizes;
  std::array<Argument<std::uint32_t>, 3> counts;
  Argument<std::uint32_t> part_length;
  Argument<std::uint32_t> part_stride;
};

/// What one member of a box adds to an element's offset and to its coordinates in the windows.
struct Share {
  U32 offset;
  std::vector<U32> coordinates;
};

/// One group's operands, for one part of the terms.
class CorrelationView {
 public:
  CorrelationView(const CorrelationForm& form, const CorrelationArguments& arguments, U32 group,
                  U32 part);

  U32 count(Correlation::Box box) const { return arguments_.counts[box / 4](); }
  U32 first_term() const { return part_ * arguments_.part_length(); }
  U32 end_term() const;

  /// A position or a filter beyond the last stands for that.
  Share source_position(U32 position) const;
  Share source_term(U32 term) const;
  U32 weights_filter(U32 filter) const;
  U32 weights_term(U32 term) const;

  static Condition meets(const Share& position, const Share& other,
                         const CorrelationArguments::Operand& operand);
  Condition meets_source(const Share& position, const Share& term) const {
    return meets(position, term, arguments_.source);
  }
  Words load_source(U32 offset) const;
  Words load_weight(U32 offset) const;
  Number value_of(const Words& bits) const;

  /// Adds the bias to `sums[i * filters.size() + j]` and stores them, but for positions and filters
  /// beyond the last.
  void store(std::span<const U32> positions, std::span<const U32> filters,
             std::span<const Number> sums) const;

 private:
  Share share(const CorrelationArguments::Operand& operand, Correlation::Box box, U32 number,
              bool has_windows) const;
  /// The share of the box that brings the operand's own offset and that of the group.
  Share leading_share(const CorrelationArguments::Operand& operand, Correlation::Box box,
                      U32 number, bool has_windows) const;
  Number bias_of(U32 filter) const;

  const CorrelationForm& form_;
  const CorrelationArguments& arguments_;
  U32 group_;
  U32 part_;
};

/// Whether neighbouring terms of the operand lie closer together than its positions or filters.
bool runs_along_terms(const Correlation& correlation, const CorrelationForm& form,
                      const Correlation::Operand& operand, Correlation::Box lines);

/// Calls `visit(std::type_identity<T>())` for the type of the sums.
template <class Visit>
void visit_sum_type(const CorrelationForm& form, const Visit& visit) {
  const ScalarType dtype = correlation_dtype(form.input);
  if (dtype == kFloat) return visit(std::type_identity<float>());
  if (dtype == kDouble) return visit(std::type_identity<double>());
  visit(std::type_identity<std::int64_t>());
}

// Each route says into how many parts the terms should be cut to keep the device busy.

/// A matrix product through shared memory.
std::int64_t count_tiled_parts(const Correlation& correlation, const Limits& limits);
void correlate_in_tiles(GpuBackend& backend, const Correlation& correlation);

/// The same on cooperative matrices.
bool suits_fragments(const Correlation& correlation, const Limits& limits);
std::int64_t count_fragment_parts(const Correlation& correlation, const Limits& limits);
void correlate_in_fragments(GpuBackend& backend, const Correlation& correlation);

/// A thread or a team for a few positions of one filter.
std::int64_t count_direct_parts(const Correlation& correlation, const Limits& limits);
void correlate_directly(GpuBackend& backend, const Correlation& correlation);

}  // namespace rushlight::gpu
