#include "compile/program.h"

#include <algorithm>

namespace rushlight::tracing {
namespace {

/// Calls `visit(place, access)`, where the place is const if the step is.
template <class AnyStep, class Visit>
void for_each_place(AnyStep& step, const Visit& visit) {
  if (auto* pass = std::get_if<Pass>(&step)) {
    for (std::size_t i = 0; i < pass->places.size(); ++i) {
      if (auto& place = pass->places[i]) visit(*place, access_of(*pass, i));
    }
  } else if (auto* whole = std::get_if<WholeCall>(&step)) {
    const auto visit_view = [&](auto& view, bool writes) {
      if (view && view->place)
        visit(*view->place, Access{*view->place, view->geometry.bytes(), writes});
    };
    for (auto& argument : whole->arguments) visit_view(argument.view, argument.is_written);
    for (auto& result : whole->results) visit_view(result.view, true);
  }
}

}  // namespace

Access access_of(const Pass& pass, std::size_t operand) {
  const FusedPlan::Operand& given = pass.plan.operands[operand];
  std::int64_t last = 0;
  for (std::size_t dim = 0; dim < pass.plan.dims.size(); ++dim) {
    last += (pass.plan.dims[dim].size - 1) * given.strides[dim];
  }
  return {*pass.places[operand], (last + 1) * element_size(given.dtype),
          std::ranges::count(pass.plan.stores, operand, &FusedPlan::Store::operand) > 0};
}

Accesses accesses_of(const Step& step) {
  Accesses accesses;
  for_each_place(step,
                 [&](const Place& /*place*/, const Access& access) { accesses.push_back(access); });
  return accesses;
}

void move_places(Step& step, FunctionRef<Place(const Access&)> new_place) {
  for_each_place(step, [&](Place& place, const Access& access) { place = new_place(access); });
}

}  // namespace rushlight::tracing
