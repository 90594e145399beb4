// Reductions and broadcasts give each member a share of the elements: it collects those, and then
// passes on the result. So a member moves at most twice the tensor's bytes each way, whatever the
// size of the group, and each result is computed once.

#include "distributed/algorithms.h"

#include <algorithm>

#include "core/tensors.h"

namespace rushlight::distributed {
namespace {

/// A smaller message takes hardly less time.
constexpr std::int64_t kLeastShareBytes = 16384;

/// Consecutive parts of a vector, one for each member. The last ones may be empty.
std::vector<Tensor> shares_of(const Tensor& vector, int members) {
  const std::int64_t count = vector.numel();
  const std::int64_t length =
      std::max((count + members - 1) / members, kLeastShareBytes / vector.element_size());
  std::vector<Tensor> shares;
  for (std::int64_t member = 0; member < members; ++member) {
    const std::int64_t first = std::min(member * length, count);
    shares.push_back(vector.narrow(0, first, std::min(length, count - first)));
  }
  return shares;
}

std::vector<Tensor> equal_parts(const Tensor& vector, int members) {
  return vector.view({members, vector.numel() / members}).unbind();
}

/// Reduces the rows of a matrix, which it may overwrite.
Tensor combine(const Tensor& rows, ReduceOp op) {
  const ScalarType dtype = rows.dtype();
  switch (op) {
    case ReduceOp::SUM: return dtype == kBool ? rows.any(0) : rows.sum(0, false, dtype);
    case ReduceOp::AVG: return rows.mean(0);
    case ReduceOp::PRODUCT: return dtype == kBool ? rows.all(0) : rows.prod(0, false, dtype);
    case ReduceOp::MIN: return rows.amin(0);
    case ReduceOp::MAX: return rows.amax(0);
    default: break;
  }
  Tensor bits = rows[0];
  for (std::int64_t row = 1; row < rows.size(0); ++row) {
    if (op == ReduceOp::BAND) bits.bitwise_and_(rows[row]);
    if (op == ReduceOp::BOR) bits.bitwise_or_(rows[row]);
    if (op == ReduceOp::BXOR) bits.bitwise_xor_(rows[row]);
  }
  return bits;
}

/// Adds a round in which `parts[i]` goes to member i, and what comes is reduced into `result`.
void collect(Plan& plan, const std::vector<Tensor>& parts, const Tensor& result, ReduceOp op) {
  const Tensor rows =
      allocate_tensor({plan.size(), result.numel()}, result.dtype(), result.device());
  Round& round = plan.add_round();
  for (int member = 0; member < plan.size(); ++member) {
    round.send(member, parts[member]);
    round.receive(member, rows[member]);
  }
  if (result.numel() != 0) round.then = [=] { result.copy_(combine(rows, op)); };
}

/// Only sums are left to NCCL: its manual does not say what its minimum makes of NaN.
bool is_for_nccl(const Plan& plan, ReduceOp op, const Tensor& data) {
  return plan.nccl() != nullptr && (op == ReduceOp::SUM || op == ReduceOp::AVG) &&
         Communicator::adds(data.dtype());
}

}  // namespace

void plan_broadcast(Plan& plan, int root) {
  const int self = plan.member();
  const Tensor data = self == root ? plan.input(0) : plan.output(0);
  if (plan.nccl() != nullptr) return plan.nccl()->broadcast(data, root);

  const std::vector<Tensor> shares = shares_of(data, plan.size());
  Round& first = plan.add_round();
  Round& second = plan.add_round();
  if (self != root) first.receive(root, shares[self]);
  for (int other = 0; other < plan.size(); ++other) {
    if (other == self) continue;
    if (self == root) first.send(other, shares[other]);
    if (other != root) second.send(other, shares[self]);
    if (self != root) second.receive(other, shares[other]);
  }
}

void plan_reduce(Plan& plan, ReduceOp op, std::optional<int> root) {
  const int self = plan.member();
  const auto gets_result = [&](int member) { return root.value_or(member) == member; };
  const Tensor data = gets_result(self) ? plan.updated(0) : plan.input(0);
  if (is_for_nccl(plan, op, data)) {
    if (root) return plan.nccl()->reduce(data, op == ReduceOp::AVG, *root);
    return plan.nccl()->all_reduce(data, op == ReduceOp::AVG);
  }

  const std::vector<Tensor> shares = shares_of(data, plan.size());
  const Tensor own = gets_result(self)
                         ? shares[self]
                         : allocate_tensor(shares[self].sizes(), data.dtype(), data.device());
  collect(plan, shares, own, op);
  Round& round = plan.add_round();
  for (int other = 0; other < plan.size(); ++other) {
    if (other == self) continue;
    if (gets_result(other)) round.send(other, own);
    if (gets_result(self)) round.receive(other, shares[other]);
  }
}

void plan_reduce_scatter(Plan& plan, ReduceOp op, bool is_joined) {
  const Tensor output = plan.output(0);
  if (is_joined && is_for_nccl(plan, op, output))
    return plan.nccl()->reduce_scatter(output, plan.input(0), op == ReduceOp::AVG);
  std::vector<Tensor> parts;
  if (is_joined) parts = equal_parts(plan.input(0), plan.size());
  while (std::ssize(parts) < plan.size()) parts.push_back(plan.input(parts.size()));
  collect(plan, parts, output, op);
}

void plan_all_gather(Plan& plan) {
  const Tensor input = plan.input(0);
  const Tensor output = plan.output(0);
  if (plan.nccl() != nullptr) return plan.nccl()->all_gather(output, input);
  const std::vector<Tensor> parts = equal_parts(output, plan.size());
  Round& round = plan.add_round();
  for (int member = 0; member < plan.size(); ++member) {
    round.send(member, input);
    round.receive(member, parts[member]);
  }
}

void plan_exchange(Plan& plan, const std::vector<int>& sources,
                   const std::vector<int>& destinations, bool repeats) {
  Round& round = plan.add_round();
  Tensor input;
  for (std::size_t i = 0; i < destinations.size(); ++i) {
    if (i == 0 || !repeats) input = plan.input(i);
    round.send(destinations[i], input);
  }
  for (std::size_t i = 0; i < sources.size(); ++i) round.receive(sources[i], plan.output(i));
}

}  // namespace rushlight::distributed
