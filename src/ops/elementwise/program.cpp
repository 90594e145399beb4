#include "ops/elementwise/program.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "core/fail.h"
#include "generated/map_function.h"
#include "ops/checks.h"

namespace rushlight::ops {
namespace {

using Kind = FusedPlan::Kind;
using NodeId = FusedPlan::NodeId;

/// Half of what a `NodeId` counts, which leaves room for the conversions of a call.
constexpr std::size_t kMostNodes = 32768;

thread_local Recorder* innermost = nullptr;
std::atomic<std::uint64_t> last_serial = 0;

}  // namespace

Recorder::Recorder(int loop_steps)
    : outer_(std::exchange(innermost, this)), serial_(++last_serial), loop_steps_(loop_steps) {}

Recorder::~Recorder() { innermost = outer_; }

Recorder& Recorder::current() {
  if (innermost == nullptr) {
    fail(
        "a traced value is used outside of an element-wise function; expected it only in what is "
        "given to rushlight::elementwise");
  }
  return *innermost;
}

Term Recorder::argument(std::size_t position, ScalarType dtype) {
  return term_at(add({.kind = Kind::Load, .dtype = dtype, .operand = position}));
}

Term Recorder::apply(MapFunction function, ScalarType result, ArrayRef<Term> inputs) {
  FusedPlan::Node node = {.kind = Kind::Apply,
                          .dtype = result,
                          .compute = compute_dtype(inputs.back().dtype),
                          .function = function};
  for (const Term& input : inputs) node.inputs.push_back(id_of(input));
  return term_at(add(node));
}

void Recorder::end_loop(const Term& unfinished) {
  unfinished_ =
      unfinished_ ? apply(MapFunction::LogicalOr, kBool, {*unfinished_, unfinished}) : unfinished;
}

NodeId Recorder::id_of(const Term& term) {
  if (term.record == 0) {
    return add({.kind = Kind::Constant, .dtype = term.dtype, .constant = term.constant});
  }
  if (term.record != serial_) {
    fail("a traced value is left from another call; expected the function to keep none");
  }
  return term.node;
}

Term Recorder::term_at(NodeId id) const {
  const FusedPlan::Node& node = nodes_[id];
  if (node.kind == Kind::Constant) return {.dtype = node.dtype, .constant = node.constant};
  return {.dtype = node.dtype, .record = serial_, .node = id};
}

NodeId Recorder::add(const FusedPlan::Node& node) {
  Key key = {static_cast<std::uint64_t>(node.kind), static_cast<std::uint64_t>(node.dtype),
             static_cast<std::uint64_t>(node.function), node.operand};
  std::ranges::copy(node.inputs, &key[3]);
  if (node.kind == Kind::Constant) node.constant.store(&key[3], node.dtype);
  if (const auto found = known_.find(key); found != known_.end()) return found->second;

  if (nodes_.size() == kMostNodes) {
    fail<NotImplementedError>(
        "the function has more than {} operations, with its loops and tables written out; "
        "expected fewer",
        kMostNodes);
  }
  nodes_.push_back(node);
  return known_[key] = static_cast<NodeId>(nodes_.size() - 1);
}

Program Recorder::finish(const Term& value) {
  Program program;
  program.results.push_back(id_of(value));
  if (unfinished_) program.results.push_back(id_of(*unfinished_));

  std::vector<bool> is_needed(nodes_.size());
  for (const NodeId result : program.results) is_needed[result] = true;
  for (std::size_t id = nodes_.size(); id-- > 0;) {
    if (!is_needed[id]) continue;
    for (const NodeId input : nodes_[id].inputs) is_needed[input] = true;
  }

  std::vector<NodeId> new_ids(nodes_.size());
  for (std::size_t id = 0; id < nodes_.size(); ++id) {
    if (!is_needed[id]) continue;
    new_ids[id] = static_cast<NodeId>(program.nodes.size());
    for (NodeId& input : program.nodes.emplace_back(nodes_[id]).inputs) input = new_ids[input];
  }
  for (NodeId& result : program.results) result = new_ids[result];
  return program;
}

}  // namespace rushlight::ops

namespace rushlight::detail {

using ops::Recorder;

Term record_map(std::string_view function, ScalarType result, std::initializer_list<Term> inputs) {
  const MapSignature* found = std::ranges::find(kMapSignatures, function, &MapSignature::name);
  if (found == std::end(kMapSignatures) || found->inputs != inputs.size() || inputs.size() > 3) {
    fail<ValueError>("there is no function {} of {} lanes", function, inputs.size());
  }
  ops::check_dtype("a traced value", compute_dtype(std::rbegin(inputs)->dtype), found->computes);
  return Recorder::current().apply(static_cast<MapFunction>(found - kMapSignatures), result,
                                   inputs);
}

Term record_conversion(const Term& term, ScalarType result) {
  return term.dtype == result ? term : Recorder::current().apply(kCopyFunction, result, term);
}

Term record_bit_cast(const Term& term, ScalarType result) {
  if (is_floating_point(term.dtype) == is_floating_point(result)) {
    return record_conversion(term, result);
  }
  Recorder& recorder = Recorder::current();
  const ScalarType bits = element_size(result) == 4 ? kInt : kLong;
  if (is_floating_point(result)) {
    return recorder.apply(MapFunction::FromBitPattern, result, record_conversion(term, bits));
  }
  return record_conversion(recorder.apply(MapFunction::ToBitPattern, bits, term), result);
}

int loop_steps() { return Recorder::current().loop_steps(); }

void record_loop_end(const Term& unfinished) { Recorder::current().end_loop(unfinished); }

}  // namespace rushlight::detail
