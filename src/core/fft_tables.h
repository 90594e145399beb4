#pragma once

// The constants of Fourier transforms. They are worked out on the host, in higher precision.

#include <complex>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/backend.h"
#include "core/device_table.h"
#include "core/fft_pass.h"
#include "core/plan_cache.h"
#include "core/small_vector.h"

namespace rushlight {

/// The powers of exp(-2 pi i / period). Those on the axes are exact.
class UnitRoots {
 public:
  explicit UnitRoots(std::int64_t period);

  /// The power is not negative.
  std::complex<double> operator()(std::int64_t power) const;
  /// That root less 1.
  std::complex<double> excess(std::int64_t power) const;

 private:
  std::complex<long double> precisely(std::int64_t power) const;

  std::int64_t period_;
  /// An angle of up to pi / 4 is the sum of two from these.
  int shift_;
  std::vector<std::complex<long double>> coarse_;
  std::vector<std::complex<long double>> fine_;
};

/// A line is transformed in place, in a stage for each radix. Of r entries that are `span` apart,
/// where span is the product of the later radices, a stage takes the transform, and turns result k
/// by w(r * span)^(j k) if the first of them is j into its block.
using Radices = SmallVector<int, 12>;

/// 2, 4 or 8 as often as need be, and then odd primes, rising.
Radices radices_of(std::int64_t length);

/// Finds tables of one complex dtype in a device's cache, or makes them.
class FftTables {
 public:
  using Table = std::shared_ptr<const DeviceTable>;
  using Numbers = std::vector<std::complex<double>>;

  /// `Stages` and `LaneTwiddles` are laid out by the device.
  enum class Kind : std::uint8_t { Roots, Chirp, Filter, Places, Stages, LaneTwiddles };

  struct Roots {
    Table table;
    RootTable view;
  };

  FftTables(Backend& backend, MemorySource& memory, PlanCache& cache, ScalarType dtype)
      : backend_(backend), memory_(memory), cache_(cache), dtype_(dtype) {}

  ScalarType dtype() const { return dtype_; }
  Device device() const { return backend_.device(); }

  /// The numbers of `make`, rounded to the dtype.
  Table get(Kind kind, std::int64_t first, std::int64_t second, FunctionRef<Numbers()> make) const;

  /// A run of 16 may be read from any power below the period.
  Roots roots(std::int64_t period) const;
  /// w(2 count)^(j^2), by which Bluestein's algorithm makes a transform into a convolution.
  Table chirp(std::int64_t count) const;
  /// The conjugate of the spectrum of that convolution's kernel, over its length.
  Table filter(std::int64_t count, std::int64_t length) const;
  /// Where the stages leave each result, as 32-bit integers, and after those the length.
  Table places(std::int64_t length) const;

 private:
  Backend& backend_;
  MemorySource& memory_;
  PlanCache& cache_;
  ScalarType dtype_;
};

}  // namespace rushlight
