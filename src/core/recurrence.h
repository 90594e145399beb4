#pragma once

// The order in which a recurrent layer visits the rows of a packed sequence.

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>
#include <vector>

#include "rushlight/tensor.h"

namespace rushlight {

enum class Cell : std::uint8_t { Tanh, Relu, Gru, Lstm };

/// The blocks of rows in a cell's weights.
constexpr std::int64_t gate_count(Cell cell) {
  return cell == Cell::Lstm ? 4 : cell == Cell::Gru ? 3 : 1;
}

/// The tensors that one layer takes in one direction. Only an LSTM has `c` and `w_hr`.
struct RecurrentInputs {
  Tensor x;
  Tensor h;
  std::optional<Tensor> c;
  Tensor w_ih;
  Tensor w_hh;
  std::optional<Tensor> b_ih;
  std::optional<Tensor> b_hh;
  std::optional<Tensor> w_hr;
};

/// All states of a layer lie in one matrix: a row for each row of the input, with the initial
/// states before them, or behind them in reverse. Unless sequences differ in length, the states
/// that the steps start from are then adjacent too, and one product gives a weight's gradient.
struct Recurrence {
  /// Rows of one time step whose previous states are adjacent.
  struct Run {
    /// Its first row in the input, among the states, and among the states that it starts from.
    std::int64_t row;
    std::int64_t state;
    std::int64_t source;
    std::int64_t count;
  };

  /// `batch_sizes` is not empty and never rises.
  Recurrence(IntArrayRef batch_sizes, bool reverse)
      : batch(batch_sizes.front()),
        rows(std::reduce(batch_sizes.begin(), batch_sizes.end())),
        first_output(reverse ? 0 : batch),
        first_initial(reverse ? rows : 0),
        is_ragged(batch_sizes.back() != batch) {
    std::int64_t done = 0;
    std::int64_t last_row = 0;
    std::int64_t last_count = 0;
    for (std::size_t step = 0; step < batch_sizes.size(); ++step) {
      const std::int64_t count = batch_sizes[reverse ? batch_sizes.size() - 1 - step : step];
      const std::int64_t row = reverse ? rows - done - count : done;
      const std::int64_t continued = std::min(count, last_count);
      add_run(row, first_output + last_row, continued);
      add_run(row + continued, first_initial + continued, count - continued);
      done += count;
      last_row = row;
      last_count = count;
    }
  }

  std::int64_t batch;
  std::int64_t rows;
  std::int64_t first_output;
  std::int64_t first_initial;
  bool is_ragged;
  /// In the order of computation.
  std::vector<Run> runs;

 private:
  void add_run(std::int64_t row, std::int64_t source, std::int64_t count) {
    if (count > 0) runs.push_back({row, first_output + row, source, count});
  }
};

}  // namespace rushlight
