#pragma once

#include <cstdint>

#include "core/fft_pass.h"
#include "core/fft_tables.h"
#include "core/plans/fft.h"

namespace rushlight {

/// None has a count of 1, and the source's strides rise.
using FftAxes = SmallVector<FftAxis, kInlineRank>;

std::int64_t count_lines(const FftAxes& axes);
/// Whether the source's lines lie closer together than the entries of one.
bool are_columns(const FftPass& pass, const FftAxes& axes);
/// Whether no prime factor is above that.
bool is_smooth(std::int64_t length, int largest_prime);

/// Cuts any transform into passes over short lines without large prime factors, which is all that a
/// device's kernels need to know. Long lines take the four-step method (Bailey, "FFTs in external
/// or hierarchical memory", 1990), and large primes Bluestein's convolution (1970).
class FftPlanner {
 public:
  /// What the kernels take, and what suits them.
  struct Tastes {
    int largest_prime;
    /// The longest line for one pass: if it is contiguous, if it is not, and if there are too few
    /// to fill a quarter of `abreast`.
    std::int64_t longest_row;
    std::int64_t longest_column;
    std::int64_t longest_lone;
    /// The longest lines that longer ones are cut into.
    std::int64_t longest_factor;
    /// The lines that a pass should be given together.
    std::int64_t abreast;
    /// Work of several passes goes through them in parts of this size, if its lines allow.
    std::int64_t part_bytes;
  };

  FftPlanner(const FftTables& tables, const Tastes& tastes) : tables_(tables), tastes_(tastes) {}
  virtual ~FftPlanner() = default;

  void run(const FftPlan& plan) const;

 protected:
  const FftTables& tables() const { return tables_; }

 private:
  struct Job {
    FftPass pass;
    FftAxes axes;
  };
  struct Relay;

  virtual void transform(const FftPass& pass, const FftAxes& axes) const = 0;
  /// A pass without its transform, for lines of any length. It has no twiddles, and one of its
  /// sides is plain: `Complex` and without factors.
  virtual void convert(const FftPass& pass, const FftAxes& axes) const = 0;
  /// Completes the output of `RealToComplex` from its half.
  virtual void mirror(const FftPlan& plan) const = 0;
  /// Calls `body` with each number below `count`, in any order or at once.
  virtual void for_each_part(std::int64_t count, std::int64_t bytes_each,
                             FunctionRef<void(std::int64_t)> body) const = 0;

  Job lines_along(std::int64_t dim, const Tensor& source, const Tensor& destination) const;
  void run_complex(std::int64_t dim, const Tensor& source, const Tensor& destination, bool inverse,
                   double scale) const;
  void run_real(const FftPlan& plan, const Tensor& source) const;
  void run_any_length(Job job) const;
  void run_in_parts(const Job& job, FunctionRef<void(const Job&)> body) const;
  void run_smooth(Job job) const;
  void run_in_steps(const Job& job) const;

  bool fits_one_pass(const Job& job) const;
  std::int64_t last_factor(std::int64_t length) const;
  Relay relay(const Job& job) const;

  FftTables tables_;
  Tastes tastes_;
};

}  // namespace rushlight
