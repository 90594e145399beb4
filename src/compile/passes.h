#pragma once

// Between the plans of single operators and those of passes.

#include <cstddef>
#include <optional>
#include <span>

#include "compile/program.h"

namespace rushlight::tracing {

using PlaceOf = FunctionRef<Place(const std::byte* address)>;

/// These give nothing for a plan that is no `FusedPlan`.
std::optional<Pass> pass_of(Device device, MapFunction function, const MapPlan& plan,
                            PlaceOf place_of);
std::optional<Pass> pass_of(Device device, Reduction reduction, const ReducePlan& plan,
                            PlaceOf place_of);

/// Whether it is one function of loads, positions and constants, as a `MapPlan` is.
bool is_one_map(const FusedPlan& plan);
bool has_reduction(const FusedPlan& plan);

/// Brings a pass to the form that `FusedPlan` promises, with no node repeated or unused. Fails if
/// it has lost all reductions but still stores something for each row.
[[nodiscard]] bool tidy(Pass& pass);

/// What it computes, and where it loads from.
void describe(const Pass& pass, Signature& signature);

}  // namespace rushlight::tracing
