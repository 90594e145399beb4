// A layer that decodes one token runs on a GPU for about as long as the gap between two kernels.
// As a pass, it takes in the activation or the sum that follows it.

#include <algorithm>
#include <string_view>

#include "compile/optimize.h"
#include "compile/passes.h"
#include "core/backend.h"
#include "core/dtypes.h"
#include "generated/map_function.h"

namespace rushlight::tracing {
namespace {

using Kind = FusedPlan::Kind;
using NodeId = FusedPlan::NodeId;

/// Beyond these the gap matters little, and the product's own kernels are the faster.
constexpr std::int64_t kShortestRow = 128;
constexpr std::int64_t kLongestRow = 8192;
constexpr std::int64_t kMostWeights = 1 << 24;

/// The dimensions are a row of the weight, and then the outputs.
class ProductBuilder {
 public:
  explicit ProductBuilder(const Geometry& weight)
      : dtype_(weight.dtype), compute_(compute_dtype(dtype_)), pass_{weight.device, {}, {}} {
    pass_.plan.dims.push_back({.size = weight.sizes[1], .reduced = true});
    pass_.plan.dims.push_back({.size = weight.sizes[0]});
  }

  NodeId load(const View& view, const DimVector& strides) {
    return add({.kind = Kind::Load, .dtype = dtype_, .operand = add_operand(view, strides)});
  }
  NodeId one() { return add({.kind = Kind::Constant, .dtype = compute_, .constant = 1}); }
  NodeId apply(MapFunction function, const SmallVector<NodeId, 3>& inputs) {
    return add({.kind = Kind::Apply,
                .dtype = compute_,
                .inputs = inputs,
                .compute = compute_,
                .function = function});
  }
  NodeId sum(NodeId terms) {
    return add({.kind = Kind::Reduce, .dtype = compute_, .inputs = {terms}, .compute = compute_});
  }

  /// Only the result is rounded to a narrow dtype.
  Pass store(NodeId node, const View& view) && {
    pass_.plan.nodes[node].dtype = dtype_;
    pass_.plan.stores.push_back({node, add_operand(view, {0, view.geometry.strides.back()})});
    return std::move(pass_);
  }

 private:
  NodeId add(FusedPlan::Node node) {
    pass_.plan.nodes.push_back(std::move(node));
    return static_cast<NodeId>(pass_.plan.nodes.size() - 1);
  }

  std::size_t add_operand(const View& view, const DimVector& strides) {
    pass_.plan.operands.push_back({.dtype = dtype_, .strides = strides});
    pass_.places.push_back(view.place);
    return pass_.places.size() - 1;
  }

  ScalarType dtype_;
  ScalarType compute_;
  Pass pass_;
};

/// Whether it is one contiguous line of that length, and otherwise like the weight.
bool is_vector(const std::optional<View>& view, std::int64_t length, const Geometry& weight) {
  if (!view || !view->place || view->geometry.sizes.empty()) return false;
  const Geometry& own = view->geometry;
  const auto is_one = [](std::int64_t size) { return size == 1; };
  return own.dtype == weight.dtype && !own.neg && own.sizes.back() == length &&
         own.strides.back() == 1 && std::all_of(own.sizes.begin(), own.sizes.end() - 1, is_one);
}

bool suits_a_pass(const Geometry& weight) {
  if (weight.device.is_cpu() || !is_floating_point(weight.dtype) || weight.neg ||
      weight.sizes.size() != 2)
    return false;
  const std::int64_t rows = weight.sizes[0];
  const std::int64_t length = weight.sizes[1];
  return weight.strides[1] == 1 && rows > 1 && length >= kShortestRow && length <= kLongestRow &&
         rows * length <= kMostWeights;
}

std::optional<Pass> as_pass(const WholeCall& whole) {
  if (std::string_view(whole.call.info().name) != "linear" || whole.results.size() != 1)
    return std::nullopt;
  const std::optional<View> none;
  const std::optional<View>& input = whole.arguments[0].view;
  const std::optional<View>& weight = whole.arguments[1].view;
  const std::optional<View>& bias = whole.arguments.size() > 2 ? whole.arguments[2].view : none;
  const std::optional<View>& result = whole.results[0].view;
  if (!weight || !result || !input || !suits_a_pass(weight->geometry)) return std::nullopt;
  const Geometry& matrix = weight->geometry;
  if (!is_vector(input, matrix.sizes[1], matrix) || !is_vector(result, matrix.sizes[0], matrix) ||
      (bias && !is_vector(bias, matrix.sizes[0], matrix))) {
    return std::nullopt;
  }

  ProductBuilder builder(matrix);
  NodeId value =
      builder.sum(builder.apply(MapFunction::Mul, {builder.load(*weight, {1, matrix.strides[0]}),
                                                   builder.load(*input, {1, 0})}));
  if (bias)
    value = builder.apply(MapFunction::Add, {value, builder.load(*bias, {0, 1}), builder.one()});
  Pass pass = std::move(builder).store(value, *result);
  if (!tidy(pass) || !backend_for(pass.device).can_fuse(pass.plan)) return std::nullopt;
  return pass;
}

bool maps_result_of(const Step& step, const WholeCall& whole) {
  const auto* pass = std::get_if<Pass>(&step);
  if (pass == nullptr || has_reduction(pass->plan)) return false;
  return std::ranges::any_of(whole.results, [&](const WholeCall::Result& result) {
    return result.view && result.view->place &&
           std::ranges::count(pass->places, result.view->place) > 0;
  });
}

}  // namespace

void open_vector_products(Program& program) {
  for (std::size_t i = 0; i + 1 < program.steps.size(); ++i) {
    const auto* whole = std::get_if<WholeCall>(&program.steps[i]);
    if (whole == nullptr || !maps_result_of(program.steps[i + 1], *whole)) continue;
    if (std::optional<Pass> pass = as_pass(*whole)) program.steps[i] = *std::move(pass);
  }
}

}  // namespace rushlight::tracing
