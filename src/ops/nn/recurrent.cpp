// The checks of the recurrent operators, and their layers and directions.

#include "core/fail.h"
#include "core/recurrence.h"
#include "generated/recurrent_parts.h"
#include "ops/checks.h"
#include "ops/huge_sizes.h"
#include "rushlight/creation.h"
#include "rushlight/generated/functions.h"

namespace rushlight::ops {
namespace {

struct Stack {
  Cell cell;
  /// The first hidden states, and an LSTM's first cell states.
  TensorList hx;
  TensorList params;
  bool has_biases;
  std::int64_t layers;
  double dropout;
  bool train;
  bool bidirectional;

  std::int64_t directions() const { return bidirectional ? 2 : 1; }
};

/// The output, the last hidden states, and an LSTM's last cell states.
using Results = std::tuple<Tensor, Tensor, Tensor>;

void check_like(const char* name, OptionalRef<Tensor> tensor, IntArrayRef shape,
                const Tensor& input) {
  if (!tensor) return;
  check_same_dtype_and_device({name, *tensor}, {"input", input});
  if (tensor->sizes() != shape) {
    fail<ShapeError>("{} has shape {}; expected {}", name, tensor->sizes(), shape);
  }
}

void check_layer(const RecurrentInputs& in, Cell cell, std::int64_t batch) {
  check_dtype("input", in.x.dtype(), kFloatingDTypes);
  check_rank({"input", in.x}, 2);
  check_rank({"w_ih", in.w_ih}, 2);
  check_rank({"w_hh", in.w_hh}, 2);
  if (in.x.size(1) != in.w_ih.size(1)) {
    fail<ShapeError>("input has {} features; expected the input_size, {}", in.x.size(1),
                     in.w_ih.size(1));
  }
  const std::int64_t width = in.w_ih.size(0) / gate_count(cell);
  const std::int64_t sums = width * gate_count(cell);
  const std::int64_t output = in.w_hr ? in.w_hh.size(1) : width;
  check_like("w_ih", in.w_ih, {sums, in.x.size(1)}, in.x);
  check_like("w_hh", in.w_hh, {sums, output}, in.x);
  check_like("b_ih", in.b_ih, {sums}, in.x);
  check_like("b_hh", in.b_hh, {sums}, in.x);
  check_like("w_hr", in.w_hr, {output, width}, in.x);
  check_like("the hidden state", in.h, {batch, output}, in.x);
  check_like("the cell state", in.c, {batch, width}, in.x);
}

void check_state_count(TensorList hx, Cell cell) {
  if (cell == Cell::Lstm && hx.size() != 2) {
    fail("hx has {} tensors; expected two, the hidden and the cell state", hx.size());
  }
}

/// Returns how many of the parameters each layer has in each direction.
std::size_t check_stack(const Stack& stack) {
  const bool is_probability = stack.dropout >= 0 && stack.dropout <= 1;
  if (stack.layers < 1 || !is_probability) {
    fail("num_layers is {} and dropout is {}; expected at least 1, and a probability", stack.layers,
         stack.dropout);
  }
  check_state_count(stack.hx, stack.cell);
  for (const Tensor& states : stack.hx) {
    if (states.dim() != 3 || states.size(0) / stack.directions() != stack.layers ||
        states.size(0) % stack.directions() != 0) {
      fail<ShapeError>("hx has shape {}; expected a matrix for each of {} layers in {} directions",
                       states.sizes(), stack.layers, stack.directions());
    }
  }
  const auto sweeps = static_cast<std::size_t>(stack.hx[0].size(0));
  const std::size_t plain = stack.has_biases ? 4 : 2;
  const bool projects = stack.cell == Cell::Lstm && stack.params.size() == (plain + 1) * sweeps;
  if (!projects && stack.params.size() != plain * sweeps) {
    fail("params has {} tensors; expected {}", stack.params.size(), plain * sweeps);
  }
  return plain + (projects ? 1 : 0);
}

/// Each sequence's last state, among those of a sweep.
Tensor last_in(const Tensor& states, IntArrayRef batch_sizes, bool reverse) {
  const std::int64_t batch = batch_sizes.front();
  if (reverse) return states.narrow(0, 0, batch);
  if (batch_sizes.back() == batch) return states.narrow(0, states.size(0) - batch, batch);
  std::vector<std::int64_t> rows(batch);
  std::int64_t first = batch;
  for (const std::int64_t count : batch_sizes) {
    std::iota(rows.begin(), rows.begin() + count, first);
    first += count;
  }
  return states.index_select(0, tensor(rows, states.device()));
}

RecurrentInputs inputs_of(const Stack& stack, const Tensor& x, std::int64_t sweep,
                          std::size_t params_each) {
  const TensorList params = stack.params.slice(sweep * params_each, params_each);
  const auto param_if = [&](bool exists, std::size_t index) {
    return exists ? std::optional(params[index]) : std::nullopt;
  };
  return {.x = x,
          .h = stack.hx[0].select(0, sweep),
          .c = stack.hx.size() > 1 ? std::optional(stack.hx[1].select(0, sweep)) : std::nullopt,
          .w_ih = params[0],
          .w_hh = params[1],
          .b_ih = param_if(stack.has_biases, 2),
          .b_hh = param_if(stack.has_biases, 3),
          .w_hr = param_if(params_each % 2 == 1, params_each - 1)};
}

Results run_rows(Tensor x, IntArrayRef batch_sizes, const Stack& layers) {
  if (batch_sizes.empty()) fail<ShapeError>("the sequence is empty; expected a time step or more");
  const std::size_t params_each = check_stack(layers);
  const std::int64_t batch = batch_sizes.front();
  std::vector<Tensor> last_hidden;
  std::vector<Tensor> last_memory;
  for (std::int64_t layer = 0; layer < layers.layers; ++layer) {
    if (layer > 0) x = dropout(x, layers.dropout, layers.train);
    std::vector<Tensor> outputs;
    for (std::int64_t direction = 0; direction < layers.directions(); ++direction) {
      const bool reverse = direction == 1;
      const RecurrentInputs in = inputs_of(layers, x, std::ssize(last_hidden), params_each);
      check_layer(in, layers.cell, batch);
      const auto [hidden, memory, gates] =
          _recurrent_sweep(x, in.h, in.c, in.w_ih, in.w_hh, in.b_ih, in.b_hh, in.w_hr,
                           static_cast<std::int64_t>(layers.cell), batch_sizes, reverse);
      outputs.push_back(hidden.narrow(0, reverse ? 0 : batch, x.size(0)));
      last_hidden.push_back(last_in(hidden, batch_sizes, reverse));
      if (in.c) last_memory.push_back(last_in(memory, batch_sizes, reverse));
    }
    // The caller gets a copy, so that writing to it does not change the states that are saved.
    const bool is_exposed = layer + 1 == layers.layers && outputs[0].requires_grad();
    x = layers.bidirectional || is_exposed ? cat(outputs, 1) : outputs[0];
  }
  return {x, stack(last_hidden), last_memory.empty() ? Tensor() : stack(last_memory)};
}

Results run_padded(const Tensor& input, bool batch_first, const Stack& layers) {
  check_rank({"input", input}, 3);
  const Tensor steps = batch_first ? input.transpose(0, 1) : input;
  check_room_for_list(steps.size(0), sizeof(std::int64_t) + sizeof(Recurrence::Run),
                      "the list of time steps");
  const std::vector<std::int64_t> batch_sizes(steps.size(0), steps.size(1));
  Results results = run_rows(steps.flatten(0, 1), batch_sizes, layers);
  Tensor& output = std::get<0>(results);
  output = output.view({steps.size(0), steps.size(1), output.size(1)});
  if (batch_first) output = output.transpose(0, 1);
  return results;
}

Results run_packed(const Tensor& data, const Tensor& batch_sizes, const Stack& layers) {
  check_rank({"data", data}, 2);
  if (!batch_sizes.is_cpu() || batch_sizes.dtype() != kLong || batch_sizes.dim() != 1) {
    fail("batch_sizes is {} of shape {} on {}; expected a vector of int64 on the CPU",
         batch_sizes.dtype(), batch_sizes.sizes(), batch_sizes.device());
  }
  const Tensor plain = batch_sizes.resolve_neg().contiguous();
  const IntArrayRef sizes(plain.data_ptr<std::int64_t>(), plain.numel());
  const auto fits = [&](std::int64_t size) { return size > 0 && size <= data.size(0); };
  if (!std::ranges::all_of(sizes, fits) || !std::ranges::is_sorted(sizes, std::greater()) ||
      std::reduce(sizes.begin(), sizes.end()) != data.size(0)) {
    fail("batch_sizes is {}; expected positive sizes that never rise and add up to the {} rows",
         sizes, data.size(0));
  }
  return run_rows(data, sizes, layers);
}

std::tuple<Tensor, Tensor> without_memory(const Results& results) {
  return {std::get<0>(results), std::get<1>(results)};
}

std::vector<Tensor> step(Cell cell, const Tensor& x, TensorList hx, const Tensor& w_ih,
                         const Tensor& w_hh, OptionalRef<Tensor> b_ih, OptionalRef<Tensor> b_hh) {
  check_state_count(hx, cell);
  check_rank({"input", x}, 2);
  const auto kept = [](OptionalRef<Tensor> tensor) {
    return tensor ? std::optional(*tensor) : std::nullopt;
  };
  const OptionalRef<Tensor> c = hx.size() > 1 ? OptionalRef(hx[1]) : std::nullopt;
  check_layer({x, hx[0], kept(c), w_ih, w_hh, kept(b_ih), kept(b_hh), {}}, cell, x.size(0));
  return _recurrent_step(x, hx[0], c, w_ih, w_hh, b_ih, b_hh, {}, static_cast<std::int64_t>(cell));
}

}  // namespace

Results lstm_composite(const Tensor& self, TensorList hx, TensorList params, bool has_biases,
                       std::int64_t num_layers, double dropout, bool train, bool bidirectional,
                       bool batch_first) {
  return run_padded(
      self, batch_first,
      {Cell::Lstm, hx, params, has_biases, num_layers, dropout, train, bidirectional});
}

Results lstm_data_composite(const Tensor& data, const Tensor& batch_sizes, TensorList hx,
                            TensorList params, bool has_biases, std::int64_t num_layers,
                            double dropout, bool train, bool bidirectional) {
  return run_packed(
      data, batch_sizes,
      {Cell::Lstm, hx, params, has_biases, num_layers, dropout, train, bidirectional});
}

std::tuple<Tensor, Tensor> lstm_cell_composite(const Tensor& self, TensorList hx,
                                               const Tensor& w_ih, const Tensor& w_hh,
                                               OptionalRef<Tensor> b_ih, OptionalRef<Tensor> b_hh) {
  const std::vector<Tensor> next = step(Cell::Lstm, self, hx, w_ih, w_hh, b_ih, b_hh);
  return {next[0], next[1]};
}

std::tuple<Tensor, Tensor> gru_composite(const Tensor& self, const Tensor& hx, TensorList params,
                                         bool has_biases, std::int64_t num_layers, double dropout,
                                         bool train, bool bidirectional, bool batch_first) {
  return without_memory(run_padded(
      self, batch_first,
      {Cell::Gru, {&hx, 1}, params, has_biases, num_layers, dropout, train, bidirectional}));
}

std::tuple<Tensor, Tensor> gru_data_composite(const Tensor& data, const Tensor& batch_sizes,
                                              const Tensor& hx, TensorList params, bool has_biases,
                                              std::int64_t num_layers, double dropout, bool train,
                                              bool bidirectional) {
  return without_memory(run_packed(
      data, batch_sizes,
      {Cell::Gru, {&hx, 1}, params, has_biases, num_layers, dropout, train, bidirectional}));
}

Tensor gru_cell_composite(const Tensor& self, const Tensor& hx, const Tensor& w_ih,
                          const Tensor& w_hh, OptionalRef<Tensor> b_ih, OptionalRef<Tensor> b_hh) {
  return step(Cell::Gru, self, {&hx, 1}, w_ih, w_hh, b_ih, b_hh)[0];
}

std::tuple<Tensor, Tensor> rnn_tanh_composite(const Tensor& self, const Tensor& hx,
                                              TensorList params, bool has_biases,
                                              std::int64_t num_layers, double dropout, bool train,
                                              bool bidirectional, bool batch_first) {
  return without_memory(run_padded(
      self, batch_first,
      {Cell::Tanh, {&hx, 1}, params, has_biases, num_layers, dropout, train, bidirectional}));
}

std::tuple<Tensor, Tensor> rnn_tanh_data_composite(const Tensor& data, const Tensor& batch_sizes,
                                                   const Tensor& hx, TensorList params,
                                                   bool has_biases, std::int64_t num_layers,
                                                   double dropout, bool train, bool bidirectional) {
  return without_memory(run_packed(
      data, batch_sizes,
      {Cell::Tanh, {&hx, 1}, params, has_biases, num_layers, dropout, train, bidirectional}));
}

Tensor rnn_tanh_cell_composite(const Tensor& self, const Tensor& hx, const Tensor& w_ih,
                               const Tensor& w_hh, OptionalRef<Tensor> b_ih,
                               OptionalRef<Tensor> b_hh) {
  return step(Cell::Tanh, self, {&hx, 1}, w_ih, w_hh, b_ih, b_hh)[0];
}

std::tuple<Tensor, Tensor> rnn_relu_composite(const Tensor& self, const Tensor& hx,
                                              TensorList params, bool has_biases,
                                              std::int64_t num_layers, double dropout, bool train,
                                              bool bidirectional, bool batch_first) {
  return without_memory(run_padded(
      self, batch_first,
      {Cell::Relu, {&hx, 1}, params, has_biases, num_layers, dropout, train, bidirectional}));
}

std::tuple<Tensor, Tensor> rnn_relu_data_composite(const Tensor& data, const Tensor& batch_sizes,
                                                   const Tensor& hx, TensorList params,
                                                   bool has_biases, std::int64_t num_layers,
                                                   double dropout, bool train, bool bidirectional) {
  return without_memory(run_packed(
      data, batch_sizes,
      {Cell::Relu, {&hx, 1}, params, has_biases, num_layers, dropout, train, bidirectional}));
}

Tensor rnn_relu_cell_composite(const Tensor& self, const Tensor& hx, const Tensor& w_ih,
                               const Tensor& w_hh, OptionalRef<Tensor> b_ih,
                               OptionalRef<Tensor> b_hh) {
  return step(Cell::Relu, self, {&hx, 1}, w_ih, w_hh, b_ih, b_hh)[0];
}

}  // namespace rushlight::ops
