#include "ops/elementwise/tangent.h"

#include <numbers>

#include "core/fail.h"
#include "generated/map_function.h"

namespace rushlight::ops {
namespace {

using F = MapFunction;
using NodeId = FusedPlan::NodeId;

/// A term whose dtype is known only at run time, or a number that takes that of its partners.
struct Value {
  Value(const Term& recorded) : term(recorded) {}
  Value(double number) : term{.constant = number}, is_number(true) {}

  bool is_one() const { return term.record == 0 && term.constant == 1; }

  Term term;
  bool is_number = false;
};

/// The result has the dtype of the last input that is no number, unless one is given.
Value of(F function, std::initializer_list<Value> inputs, std::optional<ScalarType> result = {}) {
  ScalarType dtype = kBool;
  for (const Value& input : inputs) dtype = input.is_number ? dtype : input.term.dtype;
  SmallVector<Term, 3> terms;
  for (const Value& input : inputs) {
    terms.push_back(input.term);
    if (input.is_number) terms.back().dtype = dtype;
  }
  return Recorder::current().apply(function, result.value_or(dtype), terms);
}

Value operator+(const Value& a, const Value& b) { return of(F::Add, {a, b, 1}); }
Value operator-(const Value& a, const Value& b) { return of(F::Sub, {a, b, 1}); }
Value operator*(const Value& a, const Value& b) { return b.is_one() ? a : of(F::Mul, {a, b}); }
Value operator/(const Value& a, const Value& b) { return of(F::Div, {a, b}); }
Value operator-(const Value& x) { return of(F::Neg, {x}); }
Value equal(const Value& a, const Value& b) { return of(F::Eq, {a, b}, kBool); }
Value negated(const Value& mask) { return equal(mask, 0); }
Value zero_where(const Value& mask, const Value& x) { return of(F::Choose, {mask, 0, x}); }

/// `t` times the slope of `y`, which is that function of `x` alone.
std::optional<Value> times_slope(F function, const Value& t, const Value& x, const Value& y) {
  using namespace std::numbers;
  const auto root = [](const Value& square) { return of(F::Sqrt, {square}); };
  const auto sigmoid = [](const Value& input) { return of(F::Sigmoid, {input}); };
  switch (function) {
    case F::Copy: return detail::record_conversion(t.term, y.term.dtype);
    case F::Neg: return -t;
    case F::Abs: return t * of(F::Sgn, {x});
    case F::Exp: return t * y;
    case F::Exp2: return t * ln2 * y;
    case F::Expm1: return t * of(F::Exp, {x});
    case F::Log: return t / x;
    case F::Log2: return t * log2e / x;
    case F::Log10: return t * log10e / x;
    case F::Log1p: return t / (x + 1);
    case F::Sqrt: return t / (y + y);
    case F::Rsqrt: return t * -0.5 * y / x;
    // In the tails, forms with 1 - y would cancel.
    case F::Sigmoid: return t * y * sigmoid(-x);
    case F::Tanh: return t * (sigmoid(x * 2) * sigmoid(x * -2) * 4);
    case F::Sin: return t * of(F::Cos, {x});
    case F::Cos: return -t * of(F::Sin, {x});
    case F::Tan: return t / of(F::Cos, {x}) / of(F::Cos, {x});
    case F::Asin: return t / (root(1 - x) * root(x + 1));
    case F::Acos: return -t / (root(1 - x) * root(x + 1));
    case F::Atan: return t / (x * x + 1);
    case F::Sinh: return t * of(F::Cosh, {x});
    case F::Cosh: return t * of(F::Sinh, {x});
    case F::Asinh: return t / (is_complex(x.term.dtype) ? root(x * x + 1) : of(F::Hypot, {x, 1}));
    case F::Acosh: return t / root(x - 1) / root(x + 1);
    case F::Atanh: return t / (1 - x) / (x + 1);
    case F::Erf: return t * (2 * inv_sqrtpi) * of(F::Exp, {-x * x});
    case F::Erfc: return t * (-2 * inv_sqrtpi) * of(F::Exp, {-x * x});
    case F::Erfinv: return t * (0.5 / inv_sqrtpi) * of(F::Exp, {y * y});
    case F::Lgamma: return t * of(F::Digamma, {x});
    case F::Digamma: return t * of(F::Trigamma, {x});
    default: return std::nullopt;
  }
}

/// The same along one input of a function with any number.
std::optional<Value> times_slope(F function, const Value& t, const std::vector<Value>& inputs,
                                 std::size_t along, const Value& y) {
  if (inputs.size() == 1) return times_slope(function, t, inputs[0], y);
  const Value& a = inputs[0];
  const Value& b = inputs[1];
  const bool is_first = along == 0;
  switch (function) {
    case F::Add: return is_first ? t : t * inputs[3 - along];
    case F::Sub: return is_first ? t : -t * inputs[3 - along];
    case F::Mul: return t * inputs[1 - along];
    case F::Div: return is_first ? t / b : -t * (y / b);
    case F::Choose: return t;
    case F::Maximum:
    case F::Minimum: return of(F::Choose, {equal(a, b), t * 0.5, t});
    case F::Hypot: return zero_where(equal(y, 0), t * (inputs[along] / y));
    case F::Atan2: {
      const Value length = of(F::Hypot, {a, b});
      return zero_where(equal(length, 0), t * ((is_first ? b : -a) / length) / length);
    }
    case F::Power:
      if (!is_first) return zero_where(equal(a, 0), t * y * of(F::Log, {a}));
      // As the exponent stays zero only where the power is flat anyway, no infinity arises there.
      return t * b * of(F::Power, {a, of(F::Choose, {equal(b, 0), b, b - 1}), 0});
    case F::Copysign: return t * of(F::Sgn, {a}) * of(F::Sgn, {y});
    case F::Fmod: return is_first ? t : -t * of(F::Round, {(a - y) / b});
    default: return std::nullopt;
  }
}

/// Whether a small change of that input leaves the result as it is.
bool is_flat(const FusedPlan::Node& node, std::size_t along, ScalarType input) {
  switch (node.function) {
    case F::Copy: return is_floating_point(input) && kind_of(node.dtype) < NumberKind::Floating;
    case F::Copysign: return along == 1;
    case F::Floor:
    case F::Ceil:
    case F::Trunc:
    case F::Round:
    case F::Sgn: return true;
    default: return node.dtype == kBool;
  }
}

/// For a function that picks among its inputs, the lanes in which it takes this one.
std::optional<Value> lanes_taking(F function, const std::vector<Value>& inputs, std::size_t along) {
  if (function == F::Choose) return along == 1 ? inputs[0] : negated(inputs[0]);
  if (function != F::Maximum && function != F::Minimum) return std::nullopt;
  const F loses = function == F::Maximum ? F::Lt : F::Gt;
  return negated(of(loses, {inputs[along], inputs[1 - along]}, kBool));
}

/// How a node changes with the argument.
struct Tangent {
  /// Zero outside of `lanes`.
  Value everywhere() const { return lanes ? of(F::Choose, {*lanes, value, 0}) : value; }

  Value value;
  /// Where it depends on the argument, if not in all lanes. In the others `value` may be NaN, as
  /// for sqrt(larger(x, 0)) below zero.
  std::optional<Value> lanes = {};
  /// The operation without a derivative that it has passed through, if there is one.
  std::optional<F> lost_in = {};
};

Tangent sum(const Tangent& a, const Tangent& b) {
  Tangent total = {a.everywhere() + b.everywhere()};
  if (a.lanes && b.lanes) total.lanes = of(F::LogicalOr, {*a.lanes, *b.lanes});
  return total;
}

/// Nothing if the node does not change. `tangents` has those of the earlier nodes.
std::optional<Tangent> tangent_at(NodeId id, const std::vector<std::optional<Tangent>>& tangents) {
  const Recorder& recorder = Recorder::current();
  const FusedPlan::Node node = recorder.node_at(id);
  std::vector<Value> inputs;
  for (const NodeId input : node.inputs) inputs.emplace_back(recorder.term_at(input));

  std::optional<Tangent> total;
  for (std::size_t along = 0; along < inputs.size(); ++along) {
    const std::optional<Tangent>& given = tangents[node.inputs[along]];
    if (!given || is_flat(node, along, inputs[along].term.dtype)) continue;
    if (given->lost_in) return given;
    const auto value =
        times_slope(node.function, given->value, inputs, along, recorder.term_at(id));
    if (!value) return Tangent{.value = 0, .lost_in = node.function};

    Tangent part = {*value, given->lanes};
    if (const auto taken = lanes_taking(node.function, inputs, along)) {
      part.lanes = part.lanes ? of(F::LogicalAnd, {*part.lanes, *taken}) : *taken;
    }
    total = total ? sum(*total, part) : part;
  }
  return total;
}

}  // namespace

Term record_tangent(const Term& value, const Term& argument, const Term& factor) {
  Recorder& recorder = Recorder::current();
  const NodeId first = recorder.id_of(argument);
  const NodeId last = recorder.id_of(value);
  std::vector<std::optional<Tangent>> tangents(std::max(first, last) + 1);
  tangents[first] = Tangent{factor};
  for (NodeId id = first + 1; id <= last; ++id) tangents[id] = tangent_at(id, tangents);

  const std::optional<Tangent>& tangent = tangents[last];
  if (!tangent) return {.dtype = factor.dtype};
  if (tangent->lost_in) {
    fail<NotImplementedError>(
        "the slope passes through {}, which has no derivative; expected one to be given to "
        "rushlight::elementwise",
        *tangent->lost_in == F::ToBitPattern ? "bit_cast" : to_string(*tangent->lost_in));
  }
  return detail::record_conversion(tangent->everywhere().term, factor.dtype);
}

}  // namespace rushlight::ops
