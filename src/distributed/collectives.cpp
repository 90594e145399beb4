// The calls of distributed.h: their checks, and what the ranks must agree on.

#include <numeric>

#include "core/fail.h"
#include "distributed/algorithms.h"
#include "distributed/transport.h"
#include "rushlight/autograd.h"
#include "rushlight/binding.h"

namespace rushlight::distributed {
namespace {

/// Spans a public function.
struct Scope {
  Scope(const char* function, const ProcessGroup& handle)
      : name(function), context(function), group(Group::of(handle)) {}

  bool is_outside() const { return group->member < 0; }

  void check_one_each(const char* argument, std::size_t count) const {
    if (count == group->ranks.size()) return;
    fail<ValueError>("{} has {} elements; expected {}, one for each rank of the group", argument,
                     count, group->size());
  }

  /// The members that a list has tensors for: all if it is this one's turn, and otherwise none.
  std::vector<int> members_for(const char* argument, TensorList list, bool is_used = true) const {
    if (is_used) {
      check_one_each(argument, list.size());
    } else if (!list.empty()) {
      fail<ValueError>("{} has {} elements; expected none on this rank", argument, list.size());
    }
    std::vector<int> members(list.size());
    std::iota(members.begin(), members.end(), 0);
    return members;
  }

  void check_joins(const char* argument, const Tensor& whole, const Tensor& part) const {
    if (whole.dtype() != part.dtype()) {
      fail<DTypeError>("{} is {}; expected {}, like the other tensor", argument, whole.dtype(),
                       part.dtype());
    }
    if (whole.numel() % group->size() == 0 && whole.numel() / group->size() == part.numel()) return;
    fail<ShapeError>("{} has shape {}; expected as many elements as {} tensors of shape {}",
                     argument, whole.sizes(), group->size(), part.sizes());
  }

  std::vector<Tensor> split_rows(const char* argument, const Tensor& tensor,
                                 IntArrayRef lengths) const {
    const NoGradGuard no_grad;
    if (!lengths.empty()) {
      check_one_each("a list of split sizes", lengths.size());
      return tensor.split_with_sizes(lengths);
    }
    if (tensor.dim() == 0 || tensor.size(0) % group->size() != 0) {
      fail<ShapeError>("{} has shape {}; expected a multiple of {} rows, or split sizes", argument,
                       tensor.sizes(), group->size());
    }
    return tensor.split_with_sizes(
        std::vector<std::int64_t>(group->size(), tensor.size(0) / group->size()));
  }

  /// Starts what `plan_exchange` describes.
  Work exchange(std::string terms, TensorList outputs, const std::vector<int>& sources,
                TensorList inputs, const std::vector<int>& destinations, bool async_op) const {
    const bool repeats = inputs.size() != destinations.size();
    Request request{name, std::move(terms),
                    [=](Plan& plan) { plan_exchange(plan, sources, destinations, repeats); }};
    const int own = group->ranks[group->member];
    for (std::size_t i = 0; i < destinations.size(); ++i)
      request.note_part(own, group->ranks[destinations[i]], inputs[repeats ? 0 : i], true);
    for (std::size_t i = 0; i < sources.size(); ++i)
      request.note_part(group->ranks[sources[i]], own, outputs[i], false);
    return start(request, group, inputs, outputs, async_op);
  }

  /// Starts a request whose one tensor is either an output or an input.
  Work start_on(const Request& request, const Tensor& tensor, bool is_output, bool async_op) const {
    return start(request, group, is_output ? TensorList() : tensor,
                 is_output ? tensor : TensorList(), async_op);
  }

  const char* name;
  rushlight::detail::ErrorContext context;
  std::shared_ptr<Group> group;
};

/// The operation in words, once it is known to suit the tensor.
std::string checked_terms(ReduceOp op, const Tensor& tensor) {
  constexpr const char* kNames[] = {"SUM", "AVG", "PRODUCT", "MIN", "MAX", "BAND", "BOR", "BXOR"};
  if (op > ReduceOp::BXOR) fail<ValueError>("op is {}; expected a ReduceOp", static_cast<int>(op));
  const char* const name = kNames[static_cast<int>(op)];
  const bool is_exact = kind_of(tensor.dtype()) <= NumberKind::Integer;
  const char* wanted = nullptr;
  if (op == ReduceOp::AVG && is_exact) wanted = "a floating-point or complex";
  if ((op == ReduceOp::MIN || op == ReduceOp::MAX) && tensor.is_complex()) wanted = "a real";
  if (op >= ReduceOp::BAND && !is_exact) wanted = "an integer or bool";
  if (wanted != nullptr) {
    fail<DTypeError>("the tensor is {}; expected {} dtype for ReduceOp.{}", tensor.dtype(), wanted,
                     name);
  }
  return text("with {}", name);
}

Work start_message(const char* name, Request::Kind kind, const Tensor& tensor,
                   std::optional<int> peer, const ProcessGroup& group, std::int64_t tag,
                   bool may_be_self) {
  const Scope scope(name, group);
  if (scope.is_outside()) return {};
  const bool is_send = kind == Request::Kind::Send;
  const char* const argument = is_send ? "dst" : "src";
  if (peer && scope.group->member_of(*peer, argument) == scope.group->member && !may_be_self) {
    fail<ValueError>("{} is {}, the rank of this process; expected another", argument, *peer);
  }
  if (!peer && scope.group->size() == 1 && !may_be_self)
    fail<ValueError>("the group has only this rank; expected another to receive from");
  const auto algorithm = [is_send](Plan& plan) {
    if (is_send) return plan.add_round().send(plan.partner(), plan.input(0));
    plan.add_round().receive(plan.partner(), plan.output(0));
  };
  return scope.start_on(
      {name, "of " + form_of(tensor), algorithm, kind, peer.value_or(kAnyRank), tag}, tensor,
      !is_send, /*async_op=*/true);
}

}  // namespace

Work barrier(const ProcessGroup& group, bool async_op, std::optional<Timeout> timeout) {
  const Scope scope("barrier", group);
  if (scope.is_outside()) return {};
  return start({.name = scope.name, .timeout = timeout ? checked_timeout(*timeout) : timeout},
               scope.group, {}, {}, async_op);
}

Work broadcast(const Tensor& tensor, int src, const ProcessGroup& group, bool async_op) {
  const Scope scope("broadcast", group);
  if (scope.is_outside()) return {};
  const int root = scope.group->member_of(src, "src");
  return scope.start_on({scope.name, text("of {} from {}", form_of(tensor), src),
                         [=](Plan& plan) { plan_broadcast(plan, root); }},
                        tensor, scope.group->member != root, async_op);
}

Work all_reduce(const Tensor& tensor, ReduceOp op, const ProcessGroup& group, bool async_op) {
  const Scope scope("all_reduce", group);
  if (scope.is_outside()) return {};
  return scope.start_on({scope.name, text("of {} {}", form_of(tensor), checked_terms(op, tensor)),
                         [=](Plan& plan) { plan_reduce(plan, op, std::nullopt); }},
                        tensor, true, async_op);
}

Work reduce(const Tensor& tensor, int dst, ReduceOp op, const ProcessGroup& group, bool async_op) {
  const Scope scope("reduce", group);
  if (scope.is_outside()) return {};
  const int root = scope.group->member_of(dst, "dst");
  return scope.start_on(
      {scope.name, text("of {} {} to {}", form_of(tensor), checked_terms(op, tensor), dst),
       [=](Plan& plan) { plan_reduce(plan, op, root); }},
      tensor, scope.group->member == root, async_op);
}

Work reduce_scatter(const Tensor& output, TensorList input_list, ReduceOp op,
                    const ProcessGroup& group, bool async_op) {
  const Scope scope("reduce_scatter", group);
  if (scope.is_outside()) return {};
  Request request{scope.name, checked_terms(op, output),
                  [=](Plan& plan) { plan_reduce_scatter(plan, op, /*is_joined=*/false); }};
  const std::vector<int>& ranks = scope.group->ranks;
  for (const int member : scope.members_for("input_list", input_list)) {
    request.note_part(ranks[scope.group->member], ranks[member], input_list[member], true);
    request.note_part(ranks[member], ranks[scope.group->member], output, false);
  }
  return start(request, scope.group, input_list, output, async_op);
}

Work reduce_scatter_tensor(const Tensor& output, const Tensor& input, ReduceOp op,
                           const ProcessGroup& group, bool async_op) {
  const Scope scope("reduce_scatter_tensor", group);
  if (scope.is_outside()) return {};
  scope.check_joins("input", input, output);
  return start({scope.name, text("into {} {}", form_of(output), checked_terms(op, output)),
                [=](Plan& plan) { plan_reduce_scatter(plan, op, /*is_joined=*/true); }},
               scope.group, input, output, async_op);
}

Work all_gather(TensorList tensor_list, const Tensor& tensor, const ProcessGroup& group,
                bool async_op) {
  const Scope scope("all_gather", group);
  if (scope.is_outside()) return {};
  const std::vector<int> all = scope.members_for("tensor_list", tensor_list);
  return scope.exchange("", tensor_list, all, tensor, all, async_op);
}

Work all_gather_into_tensor(const Tensor& output, const Tensor& input, const ProcessGroup& group,
                            bool async_op) {
  const Scope scope("all_gather_into_tensor", group);
  if (scope.is_outside()) return {};
  scope.check_joins("output", output, input);
  return start({scope.name, "of " + form_of(input), plan_all_gather}, scope.group, input, output,
               async_op);
}

Work gather(const Tensor& tensor, TensorList gather_list, int dst, const ProcessGroup& group,
            bool async_op) {
  const Scope scope("gather", group);
  if (scope.is_outside()) return {};
  const int root = scope.group->member_of(dst, "dst");
  const std::vector<int> sources =
      scope.members_for("gather_list", gather_list, scope.group->member == root);
  return scope.exchange(text("to {}", dst), gather_list, sources, tensor, {root}, async_op);
}

Work scatter(const Tensor& tensor, TensorList scatter_list, int src, const ProcessGroup& group,
             bool async_op) {
  const Scope scope("scatter", group);
  if (scope.is_outside()) return {};
  const int root = scope.group->member_of(src, "src");
  const std::vector<int> destinations =
      scope.members_for("scatter_list", scatter_list, scope.group->member == root);
  return scope.exchange(text("from {}", src), tensor, {root}, scatter_list, destinations, async_op);
}

Work all_to_all(TensorList outputs, TensorList inputs, const ProcessGroup& group, bool async_op) {
  const Scope scope("all_to_all", group);
  if (scope.is_outside()) return {};
  return scope.exchange("", outputs, scope.members_for("the list of outputs", outputs), inputs,
                        scope.members_for("the list of inputs", inputs), async_op);
}

Work all_to_all_single(const Tensor& output, const Tensor& input, IntArrayRef output_split_sizes,
                       IntArrayRef input_split_sizes, const ProcessGroup& group, bool async_op) {
  const Scope scope("all_to_all_single", group);
  if (scope.is_outside()) return {};
  const std::vector<Tensor> outputs = scope.split_rows("output", output, output_split_sizes);
  const std::vector<Tensor> inputs = scope.split_rows("input", input, input_split_sizes);
  const std::vector<int> all = scope.members_for("output", outputs);
  return scope.exchange("", outputs, all, inputs, all, async_op);
}

Work isend(const Tensor& tensor, int dst, const ProcessGroup& group, std::int64_t tag) {
  return start_message("isend", Request::Kind::Send, tensor, dst, group, tag, true);
}

Work irecv(const Tensor& tensor, std::optional<int> src, const ProcessGroup& group,
           std::int64_t tag) {
  return start_message("irecv", Request::Kind::Receive, tensor, src, group, tag, true);
}

void send(const Tensor& tensor, int dst, const ProcessGroup& group, std::int64_t tag) {
  start_message("send", Request::Kind::Send, tensor, dst, group, tag, false).wait();
}

int recv(const Tensor& tensor, std::optional<int> src, const ProcessGroup& group,
         std::int64_t tag) {
  return start_message("recv", Request::Kind::Receive, tensor, src, group, tag, false)
      .source_rank();
}

}  // namespace rushlight::distributed
