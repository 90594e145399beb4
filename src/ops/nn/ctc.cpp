#include "core/plans/ctc.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/backend.h"
#include "generated/class_losses_parts.h"
#include "ops/checks.h"
#include "ops/deferred.h"
#include "ops/huge_sizes.h"
#include "ops/nn/losses.h"
#include "rushlight/autograd.h"
#include "rushlight/creation.h"

namespace rushlight::ops {
namespace {

std::vector<std::int64_t> read_lengths(Named lengths) {
  check_dtype(lengths.name, lengths.tensor.dtype(), {kUInt8, kInt8, kInt16, kInt, kLong});
  check_room_for_list(lengths.tensor.numel(), sizeof(std::int64_t), lengths.name);
  if (lengths.tensor.is_meta()) return std::vector<std::int64_t>(lengths.tensor.numel());
  const Tensor numbers = plain_contiguous(lengths.tensor.to(kCPU, kLong));
  const std::int64_t* first = numbers.data_ptr<std::int64_t>();
  return {first, first + numbers.numel()};
}

void check_lengths(const char* name, IntArrayRef lengths, std::int64_t batch, std::int64_t most) {
  if (std::ssize(lengths) != batch) {
    fail<ShapeError>("{} has {} elements; expected {}, one for each sequence", name, lengths.size(),
                     batch);
  }
  for (const std::int64_t length : lengths) {
    if (length < 0 || length > most) {
      fail("{} holds {}; expected lengths from 0 to {}", name, length, most);
    }
  }
}

/// Where each sequence's labels begin among all `targets`, which are padded rows or lie end to end.
std::vector<std::int64_t> find_starts(const Tensor& targets, IntArrayRef lengths,
                                      std::int64_t batch) {
  if (targets.dim() != 1 && (targets.dim() != 2 || targets.size(0) != batch)) {
    fail<ShapeError>("targets has shape {}; expected a vector, or {} rows", targets.sizes(), batch);
  }
  check_lengths("target_lengths", lengths, batch, targets.size(-1));
  std::vector<std::int64_t> starts;
  std::int64_t end = 0;
  for (const std::int64_t length : lengths) {
    starts.push_back(end);
    end = add_sizes(end, targets.dim() == 2 ? targets.size(1) : length);
  }
  if (end != targets.numel() && !targets.is_meta()) {
    fail<ShapeError>("targets has {} labels; expected {}, the sum of target_lengths",
                     targets.numel(), end);
  }
  return starts;
}

/// The class of each state, with blanks beyond a sequence's last. It is on the device of `targets`.
Tensor label_states(const Tensor& targets, IntArrayRef lengths, std::int64_t batch,
                    std::int64_t blank) {
  const std::vector<std::int64_t> starts = find_starts(targets, lengths, batch);
  const std::int64_t longest = batch == 0 ? 0 : std::ranges::max(lengths);
  const std::int64_t states = add_sizes(add_sizes(longest, longest), 1);
  const Tensor places = full({batch, states}, targets.numel(), TensorOptions(kLong).device(kCPU));
  for (std::int64_t sequence = 0; sequence < batch; ++sequence) {
    std::int64_t* row = places.data_ptr<std::int64_t>() + sequence * places.size(1);
    for (std::int64_t i = 0; i < lengths[sequence]; ++i) row[2 * i + 1] = starts[sequence] + i;
  }
  return constant_pad_nd(targets.flatten().to(kLong), {0, 1}, blank)
      .take(places.to(targets.device()));
}

/// For a batch.
Tensor sum_alignments(const Tensor& log_probs, const Tensor& targets, IntArrayRef input_lengths,
                      IntArrayRef target_lengths, std::int64_t blank, std::int64_t reduction,
                      bool zero_infinity) {
  const std::int64_t batch = log_probs.size(1);
  const std::int64_t classes = log_probs.size(2);
  if (blank < 0 || blank >= classes) {
    fail("blank is {}; expected one of the {} classes", blank, classes);
  }
  check_lengths("input_lengths", input_lengths, batch, log_probs.size(0));
  const Tensor given = label_states(targets, target_lengths, batch, blank);
  const Tensor labels = given.clamp(0, classes - 1);
  fail_if_any(labels != given, [](Fault /*fault*/) {
    fail<IndexError>("a target is out of bounds; expected one of the classes of log_probs");
  });

  std::vector<std::int64_t> counts;
  for (std::int64_t i = 0; i < batch; ++i) {
    counts.insert(counts.end(), {input_lengths[i], 2 * target_lengths[i] + 1});
  }
  const Tensor lengths = tensor(counts, log_probs.options().dtype(kLong)).view({batch, 2});
  Tensor losses = std::get<0>(
      _ctc_loss(widen_half(log_probs), labels.to(log_probs.device()), lengths, zero_infinity));
  if (zero_infinity) losses = losses.masked_fill(losses == INFINITY, 0);
  if (reduction == kMeanLoss) losses = losses / floor_divide(lengths.select(1, 1), 2).clamp_min(1);
  return reduce_losses(losses, reduction).to(log_probs.dtype());
}

void follow_paths(const Tensor& lattice, const Tensor& losses, const Tensor& log_probs,
                  const Tensor& labels, const Tensor& lengths) {
  fill_elements(lattice, -INFINITY);
  backend_of(lattice).align_labels({log_probs.resolve_neg(), labels, lengths, lattice, losses});
}

}  // namespace

Tensor ctc_loss_tensors_composite(const Tensor& log_probs, const Tensor& targets,
                                  const Tensor& input_lengths, const Tensor& target_lengths,
                                  std::int64_t blank, std::int64_t reduction, bool zero_infinity) {
  return ctc_loss_composite(log_probs, targets, read_lengths({"input_lengths", input_lengths}),
                            read_lengths({"target_lengths", target_lengths}), blank, reduction,
                            zero_infinity);
}

Tensor ctc_loss_composite(const Tensor& log_probs, const Tensor& targets, IntArrayRef input_lengths,
                          IntArrayRef target_lengths, std::int64_t blank, std::int64_t reduction,
                          bool zero_infinity) {
  check_dtype("log_probs", log_probs.dtype(), kFloatingDTypes);
  const bool is_batched = log_probs.dim() != 2;
  if (is_batched) check_rank({"log_probs", log_probs}, 3);
  if (log_probs.size(0) == 0) fail<ShapeError>("log_probs has no steps; expected one at least");
  const Tensor loss =
      sum_alignments(is_batched ? log_probs : log_probs.unsqueeze(1), targets, input_lengths,
                     target_lengths, blank, reduction, zero_infinity);
  return is_batched ? loss : loss.squeeze();
}

std::array<TensorSpec, 2> ctc_loss_lattice_meta(const Tensor& log_probs, const Tensor& labels,
                                                const Tensor& /*lengths*/, bool /*zero_infinity*/) {
  return {TensorSpec(labels.size(0), log_probs.dtype(), log_probs.device()),
          TensorSpec({log_probs.size(0), labels.size(0), labels.size(1)}, log_probs.dtype(),
                     log_probs.device())};
}

void ctc_loss_lattice_kernel(const Tensor& losses, const Tensor& lattice, const Tensor& log_probs,
                             const Tensor& labels, const Tensor& lengths, bool /*zero_infinity*/) {
  follow_paths(lattice, losses, log_probs, labels, lengths);
}

TensorSpec ctc_loss_backward_meta(const Tensor& /*gradient*/, const Tensor& log_probs,
                                  const Tensor& /*labels*/, const Tensor& /*lengths*/,
                                  const Tensor& /*losses*/, const Tensor& /*lattice*/,
                                  bool /*zero_infinity*/) {
  return {log_probs.sizes(), log_probs.dtype(), log_probs.device()};
}

void ctc_loss_backward_kernel(const Tensor& out, const Tensor& gradient, const Tensor& log_probs,
                              const Tensor& labels, const Tensor& lengths, const Tensor& losses,
                              const Tensor& lattice, bool zero_infinity) {
  const NoGradGuard unrecorded;
  // The share of all paths that passes through each place.
  const Tensor shares = allocate_twin(lattice);
  follow_paths(shares, {}, log_probs, labels, lengths);
  shares.add_(lattice).add_(losses.unsqueeze(1)).exp_();
  neg_out(out, exp_out(out, log_probs)).scatter_add_(2, labels.expand(shares.sizes()), shares);

  const Tensor is_impossible = losses == INFINITY;
  Tensor is_idle = arange(out.size(0), lengths.options()).unsqueeze(1) >= lengths.select(1, 0);
  if (zero_infinity) is_idle = is_idle | is_impossible;
  out.mul_(where(is_impossible, NAN, -gradient).unsqueeze(1)).masked_fill_(is_idle.unsqueeze(2), 0);
}

}  // namespace rushlight::ops
