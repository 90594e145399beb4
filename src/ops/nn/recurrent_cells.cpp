// One recurrent layer in one direction: a step that autograd follows, and a whole sweep in place.

#include "core/recurrence.h"
#include "generated/recurrent_parts.h"
#include "ops/huge_sizes.h"
#include "rushlight/generated/functions.h"

namespace rushlight::ops {
namespace {

/// Undefined if there is neither.
Tensor sum_of(OptionalRef<Tensor> first, OptionalRef<Tensor> second) {
  return first && second ? add(*first, *second) : first ? *first : second ? *second : Tensor();
}

Tensor states_from(const Tensor& initial, const Recurrence& order) {
  Tensor states = initial.new_empty({add_sizes(order.batch, order.rows), initial.size(1)});
  states.narrow(0, order.first_initial, order.batch).copy_(initial);
  return states;
}

/// Takes the input's share of a GRU's candidates out of its gates, since the reset gate scales the
/// state's share alone.
Tensor set_aside_candidates(const Tensor& gates, OptionalRef<Tensor> b_hh) {
  const Tensor candidates = gates.tensor_split(3, 1)[2];
  Tensor offered = candidates.clone(MemoryFormat::Contiguous);
  candidates.zero_();
  if (b_hh) gates.add_(*b_hh);
  return offered;
}

}  // namespace

std::vector<Tensor> recurrent_step_composite(const Tensor& self, const Tensor& h,
                                             OptionalRef<Tensor> c, const Tensor& w_ih,
                                             const Tensor& w_hh, OptionalRef<Tensor> b_ih,
                                             OptionalRef<Tensor> b_hh, OptionalRef<Tensor> w_hr,
                                             std::int64_t cell) {
  const auto kind = static_cast<Cell>(cell);
  if (kind == Cell::Gru) {
    const std::vector<Tensor> seen = linear(self, w_ih, b_ih).tensor_split(3, 1);
    const std::vector<Tensor> kept = linear(h, w_hh, b_hh).tensor_split(3, 1);
    return {_gru_hidden(add(seen[0], kept[0]), add(seen[1], kept[1]), kept[2], seen[2], h)};
  }
  const Tensor sums = addmm(linear(self, w_ih, sum_of(b_ih, b_hh)), h, w_hh.t());
  if (kind != Cell::Lstm) return {kind == Cell::Tanh ? tanh(sums) : relu(sums)};
  const std::vector<Tensor> gates = sums.tensor_split(4, 1);
  const Tensor memory = _lstm_memory(gates[0], gates[1], gates[2], *c);
  const Tensor hidden = _lstm_hidden(gates[3], memory);
  return {w_hr ? mm(hidden, w_hr->t()) : hidden, memory};
}

std::tuple<Tensor, Tensor, Tensor> recurrent_sweep_composite(
    const Tensor& self, const Tensor& h, OptionalRef<Tensor> c, const Tensor& w_ih,
    const Tensor& w_hh, OptionalRef<Tensor> b_ih, OptionalRef<Tensor> b_hh,
    OptionalRef<Tensor> w_hr, std::int64_t cell, IntArrayRef batch_sizes, bool reverse) {
  const auto kind = static_cast<Cell>(cell);
  const Recurrence order(batch_sizes, reverse);
  const bool is_gru = kind == Cell::Gru;
  const Tensor gates = linear(self, w_ih, sum_of(b_ih, is_gru ? std::nullopt : b_hh));
  const Tensor hidden = states_from(h, order);
  const Tensor memory = c        ? states_from(*c, order)
                        : is_gru ? set_aside_candidates(gates, b_hh)
                                 : h.new_empty({0});

  const Tensor feedback = w_hh.t();
  const std::vector<Tensor> columns = gates.tensor_split(gate_count(kind), 1);
  for (const Recurrence::Run& run : order.runs) {
    const auto rows = [&](const Tensor& matrix, std::int64_t first) {
      return matrix.narrow(0, first, run.count);
    };
    const auto gate = [&](std::size_t index) { return rows(columns[index], run.row); };
    const Tensor previous = rows(hidden, run.source);
    const Tensor next = rows(hidden, run.state);
    rows(gates, run.row).addmm_(previous, feedback);
    if (kind == Cell::Lstm) {
      const Tensor kept = rows(memory, run.state);
      _lstm_memory_out(kept, gate(0), gate(1), gate(2), rows(memory, run.source));
      w_hr ? mm_out(next, _lstm_hidden(gate(3), kept), w_hr->t())
           : _lstm_hidden_out(next, gate(3), kept);
    } else if (is_gru) {
      _gru_hidden_out(next, gate(0), gate(1), gate(2), rows(memory, run.row), previous);
    } else {
      kind == Cell::Tanh ? tanh_out(next, gate(0)) : clamp_min_out(next, gate(0), 0);
    }
  }
  return {hidden, memory, gates};
}

}  // namespace rushlight::ops
