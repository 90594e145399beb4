// Backpropagation through time. The slopes of all steps are found at once, so that a step is a few
// multiplications and one product, and each weight's gradient is one product at the end.

#include "autograd/recurrent_formulas.h"

#include <map>
#include <ranges>

#include "rushlight/autograd.h"

namespace rushlight::autograd {
namespace {

using Run = Recurrence::Run;

Tensor rows_of(const Tensor& matrix, const Run& run) {
  return matrix.narrow(0, run.row, run.count);
}
Tensor states_of(const Tensor& states, const Run& run) {
  return states.narrow(0, run.state, run.count);
}
Tensor sources_of(const Tensor& states, const Run& run) {
  return states.narrow(0, run.source, run.count);
}

Tensor outputs_in(const Tensor& states, const Recurrence& order) {
  return states.narrow(0, order.first_output, order.rows);
}
Tensor initial_in(const Tensor& states, const Recurrence& order) {
  return states.narrow(0, order.first_initial, order.batch);
}

/// For each row of the input, the state that its step started from.
Tensor previous_in(const Tensor& states, const Recurrence& order) {
  if (!order.is_ragged) return states.narrow(0, order.batch - order.first_output, order.rows);
  std::vector<Run> runs = order.runs;
  std::ranges::sort(runs, {}, &Run::row);
  std::vector<Tensor> pieces;
  pieces.reserve(runs.size());
  for (const Run& run : runs) pieces.push_back(sources_of(states, run));
  return cat(pieces);
}

/// One pass back through a sweep. Each cell's function completes the gradients of the states, and
/// leaves those of the two products' results.
struct Unwinding {
  const RecurrentInputs& in;
  const Sweep& sweep;
  const Recurrence& order;
  Tensor grad_hidden;
  Tensor grad_memory;
  Tensor grad_from_input = {};
  Tensor grad_from_state = {};

  void pass_back(const Run& run) const {
    sources_of(grad_hidden, run).addmm_(rows_of(grad_from_state, run), in.w_hh);
  }

  void elman(Cell cell) {
    grad_from_input = grad_from_state = cell == Cell::Tanh
                                            ? _logistic_backward(one(), sweep.gates, 2)
                                            : gt_out(empty_like(sweep.gates), sweep.gates, 0);
    for (const Run& run : order.runs | std::views::reverse) {
      rows_of(grad_from_state, run).mul_(states_of(grad_hidden, run));
      pass_back(run);
    }
  }

  void gru() {
    const std::vector<Tensor> gates = sweep.gates.tensor_split(3, 1);
    const auto [reset, update, recalled, offered, kept] = gru_hidden_backward(
        one(), gates[0], gates[1], gates[2], sweep.memory, previous_in(sweep.hidden, order));
    const Tensor slopes = stack({reset, update, recalled}, 1);
    const Tensor spread = grad_hidden.unsqueeze(1);
    grad_from_state = slopes.flatten(1);
    for (const Run& run : order.runs | std::views::reverse) {
      rows_of(slopes, run).mul_(states_of(spread, run));
      sources_of(grad_hidden, run).addcmul_(states_of(grad_hidden, run), rows_of(kept, run));
      pass_back(run);
    }
    grad_from_input =
        cat({slopes.narrow(1, 0, 2).flatten(1), offered.mul_(outputs_in(grad_hidden, order))}, 1);
  }

  void lstm() {
    const std::vector<Tensor> gates = sweep.gates.tensor_split(4, 1);
    const Tensor memory = outputs_in(sweep.memory, order);
    const Tensor slopes = memory.new_empty({order.rows, 4, memory.size(1)});
    const std::vector<Tensor> slope = slopes.unbind(1);
    _logistic_backward_out(slope[0], gates[2].tanh(), gates[0], 1);
    _logistic_backward_out(slope[1], previous_in(sweep.memory, order), gates[1], 1);
    _logistic_backward_out(slope[2], gates[0].sigmoid(), gates[2], 2);
    _logistic_backward_out(slope[3], memory.tanh(), gates[3], 1);
    const Tensor shown = _logistic_backward(gates[3].sigmoid(), memory, 2);
    const Tensor kept = gates[1].sigmoid();

    const Tensor memory_slopes = slopes.narrow(1, 0, 3);
    grad_from_input = grad_from_state = slopes.flatten(1);
    for (const Run& run : order.runs | std::views::reverse) {
      const Tensor projected = states_of(grad_hidden, run);
      const Tensor of_hidden = in.w_hr ? projected.mm(*in.w_hr) : projected;
      const Tensor of_memory = states_of(grad_memory, run).addcmul_(of_hidden, rows_of(shown, run));
      rows_of(memory_slopes, run).mul_(of_memory.unsqueeze(1));
      rows_of(slope[3], run).mul_(of_hidden);
      sources_of(grad_memory, run).addcmul_(of_memory, rows_of(kept, run));
      pass_back(run);
    }
  }

  Tensor grad_projection() const {
    const Tensor unprojected =
        _lstm_hidden(sweep.gates.tensor_split(4, 1)[3], outputs_in(sweep.memory, order));
    return outputs_in(grad_hidden, order).t().mm(unprojected);
  }

  Tensor one() const { return sweep.gates.new_ones({}); }
};

/// All states of a sweep from recorded steps: the hidden ones, and an LSTM's cell states.
tensor_list record_sweep(const RecurrentInputs& in, std::int64_t cell, const Recurrence& order) {
  tensor_list initial = {in.h};
  if (in.c) initial.push_back(*in.c);
  // The states in pieces of a run each, by their first rows. A run may start from several.
  std::vector<std::map<std::int64_t, Tensor>> pieces;
  for (const Tensor& states : initial) pieces.push_back({{order.first_initial, states}});
  const auto sources = [&](std::size_t kind, const Run& run) {
    tensor_list parts;
    for (std::int64_t row = run.source; row < run.source + run.count;) {
      const auto& [first, piece] = *std::prev(pieces[kind].upper_bound(row));
      parts.push_back(piece.slice(0, row - first, run.source + run.count - first));
      row += parts.back().size(0);
    }
    return cat(parts);
  };
  for (const Run& run : order.runs) {
    const tensor_list next =
        _recurrent_step(rows_of(in.x, run), sources(0, run), in.c ? sources(1, run) : Tensor(),
                        in.w_ih, in.w_hh, in.b_ih, in.b_hh, in.w_hr, cell);
    for (std::size_t kind = 0; kind < next.size(); ++kind) pieces[kind][run.state] = next[kind];
  }
  tensor_list states;
  for (const auto& by_row : pieces) {
    const auto in_order = by_row | std::views::values;
    states.push_back(cat(tensor_list(in_order.begin(), in_order.end())));
  }
  return states;
}

/// Gradients that can be differentiated again.
SweepGradients through_recorded_steps(RecurrentInputs in, const SweepWishes& wants,
                                      const tensor_list& incoming, std::int64_t cell,
                                      const Recurrence& order) {
  const auto address = [](std::optional<Tensor>& tensor) { return tensor ? &*tensor : nullptr; };
  const std::array members = {
      &in.x,           &in.h, address(in.c), &in.w_ih, &in.w_hh, address(in.b_ih), address(in.b_hh),
      address(in.w_hr)};
  tensor_list wanted;
  for (std::size_t i = 0; i < members.size(); ++i) {
    // Copies, since one input may depend on another, and only the direct paths count here.
    if (wants[i]) wanted.push_back(*members[i] = members[i]->clone());
  }
  const tensor_list found = grad(record_sweep(in, cell, order), wanted, incoming, true, true);
  std::array<Tensor, members.size()> gradients;
  for (std::size_t i = 0, next = 0; i < members.size(); ++i) {
    if (wants[i]) gradients[i] = found[next++];
  }
  return std::tuple_cat(gradients);
}

}  // namespace

SweepGradients recurrent_sweep_backward(const RecurrentInputs& in, const SweepWishes& wants,
                                        const Sweep& sweep, const Tensor& grad_hidden,
                                        const Tensor& grad_memory, std::int64_t cell,
                                        const Recurrence& order) {
  const auto own = [](const Tensor& tensor) { return tensor.clone(MemoryFormat::Contiguous); };
  Unwinding pass = {in, sweep, order, own(grad_hidden), {}};
  if (in.c) pass.grad_memory = grad_memory.defined() ? own(grad_memory) : zeros_like(sweep.memory);
  if (GradMode::is_enabled() && order.rows > 0) {
    tensor_list incoming = {pass.grad_hidden};
    if (in.c) incoming.push_back(pass.grad_memory);
    return through_recorded_steps(in, wants, incoming, cell, order);
  }

  const NoGradGuard unrecorded;
  const auto kind = static_cast<Cell>(cell);
  kind == Cell::Lstm ? pass.lstm() : kind == Cell::Gru ? pass.gru() : pass.elman(kind);
  const auto& [x, h, c, w_ih, w_hh, b_ih, b_hh, w_hr] = wants;
  const Tensor& of_input = pass.grad_from_input;
  const Tensor& of_state = pass.grad_from_state;
  return {x ? of_input.mm(in.w_ih) : Tensor(),
          h ? initial_in(pass.grad_hidden, order) : Tensor(),
          c ? initial_in(pass.grad_memory, order) : Tensor(),
          w_ih ? of_input.t().mm(in.x) : Tensor(),
          w_hh ? of_state.t().mm(previous_in(sweep.hidden, order)) : Tensor(),
          b_ih ? of_input.sum(0) : Tensor(),
          b_hh ? of_state.sum(0) : Tensor(),
          w_hr ? pass.grad_projection() : Tensor()};
}

std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor> gru_hidden_backward(
    const Tensor& gradient, const Tensor& reset, const Tensor& update, const Tensor& recalled,
    const Tensor& offered, const Tensor& previous) {
  const Tensor admitted = reset.sigmoid();
  const Tensor sum = addcmul(offered, admitted, recalled);
  const Tensor of_sum = _logistic_backward(gradient * (-update).sigmoid(), sum, 2);
  return {_logistic_backward(of_sum * recalled, reset, 1),
          _logistic_backward(gradient * (previous - sum.tanh()), update, 1), of_sum * admitted,
          of_sum, gradient * update.sigmoid()};
}

}  // namespace rushlight::autograd
