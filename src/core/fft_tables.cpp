#include "core/fft_tables.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "core/plans/fft.h"
#include "core/tensors.h"

namespace rushlight {
namespace {

/// Up to this period a table holds every root.
constexpr std::int64_t kShortPeriod = 8192;
constexpr std::int64_t kSpareRoots = 16;

int half_the_bits(std::int64_t count) {
  return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count))) / 2;
}

FftTables::Numbers chirp_numbers(std::int64_t count) {
  const UnitRoots root(2 * count);
  FftTables::Numbers numbers(count);
  // The squares are reduced as integers: their angles are far too large to round.
  for (std::int64_t j = 0, square = 0; j < count; ++j) {
    numbers[j] = root(square);
    square = (square + 2 * j + 1) % (2 * count);
  }
  return numbers;
}

FftTables::Numbers filter_numbers(std::int64_t count, std::int64_t length) {
  const FftTables::Numbers chirp = chirp_numbers(count);
  const Tensor kernel = allocate_tensor(length, kComplexDouble, kCPU);
  auto* entries = kernel.data_ptr<std::complex<double>>();
  std::fill_n(entries, length, 0);
  for (std::int64_t j = 0; j < count; ++j) entries[j] = entries[(length - j) % length] = chirp[j];
  // The kernel is the chirp's conjugate, and symmetric, so this is the conjugate of its spectrum.
  const Tensor spectrum = allocate_twin(kernel);
  backend_for(kCPU).fft(
      {.output = spectrum, .input = kernel, .scale = 1 / static_cast<double>(length)});
  const auto* first = spectrum.data_ptr<std::complex<double>>();
  return {first, first + length};
}

}  // namespace

UnitRoots::UnitRoots(std::int64_t period) : period_(period), shift_(half_the_bits(period)) {
  const long double unit = std::numbers::pi_v<long double> / 4 / static_cast<long double>(period);
  const auto at = [&](std::int64_t units) {
    return std::polar(1.0L, unit * static_cast<long double>(units));
  };
  for (std::int64_t j = 0; j < std::int64_t{1} << shift_; ++j) fine_.push_back(at(j));
  for (std::int64_t j = 0; j <= period >> shift_; ++j) coarse_.push_back(at(j << shift_));
}

std::complex<long double> UnitRoots::precisely(std::int64_t power) const {
  const std::int64_t eighths = power % period_ * 8;
  const std::int64_t octant = eighths / period_;
  const std::int64_t rest = octant % 2 == 0 ? eighths % period_ : period_ - eighths % period_;
  const std::complex<long double> a = coarse_[rest >> shift_];
  const std::complex<long double> b = fine_[rest & (std::ssize(fine_) - 1)];
  long double cosine = a.real() * b.real() - a.imag() * b.imag();
  long double sine = a.real() * b.imag() + a.imag() * b.real();
  if ((octant + 1) % 4 >= 2) std::swap(cosine, sine);
  return {octant >= 2 && octant < 6 ? -cosine : cosine, octant < 4 ? -sine : sine};
}

std::complex<double> UnitRoots::operator()(std::int64_t power) const {
  return std::complex<double>(precisely(power));
}

std::complex<double> UnitRoots::excess(std::int64_t power) const {
  return std::complex<double>(precisely(power) - 1.0L);
}

Radices radices_of(std::int64_t length) {
  Radices radices;
  int bits = std::countr_zero(static_cast<std::uint64_t>(length));
  std::int64_t rest = length >> bits;
  for (int stages = (bits + 2) / 3; stages > 0; --stages) {
    radices.push_back(1 << (bits / stages));
    bits -= bits / stages;
  }
  for (int prime = 3; rest > 1; prime += 2) {
    for (; rest % prime == 0; rest /= prime) radices.push_back(prime);
  }
  return radices;
}

FftTables::Table FftTables::get(Kind kind, std::int64_t first, std::int64_t second,
                                FunctionRef<Numbers()> make) const {
  const PlanCache::Key key = {static_cast<int>(kind), first, second, static_cast<int>(dtype_)};
  return cache_.get<DeviceTable>(key, [&] {
    const Numbers numbers = make();
    std::span<const std::byte> content = std::as_bytes(std::span(numbers));
    std::vector<std::complex<float>> rounded;
    if (dtype_ == kComplexFloat) {
      rounded = {numbers.begin(), numbers.end()};
      content = std::as_bytes(std::span(rounded));
    }
    return std::make_shared<DeviceTable>(backend_, memory_, content);
  });
}

FftTables::Roots FftTables::roots(std::int64_t period) const {
  const int shift = period <= kShortPeriod ? 0 : half_the_bits(period);
  Table table = get(Kind::Roots, period, 0, [&] {
    const UnitRoots root(period);
    Numbers numbers;
    for (std::int64_t j = 0; j < std::int64_t{1} << shift; ++j) numbers.push_back(root.excess(j));
    for (std::int64_t j = 0; j < (period >> shift) + kSpareRoots; ++j) {
      numbers.push_back(root(j << shift));
    }
    return numbers;
  });
  const RootTable view{table->data(), period, shift};
  return {std::move(table), view};
}

FftTables::Table FftTables::chirp(std::int64_t count) const {
  return get(Kind::Chirp, count, 0, [&] { return chirp_numbers(count); });
}

FftTables::Table FftTables::filter(std::int64_t count, std::int64_t length) const {
  return get(Kind::Filter, count, length, [&] { return filter_numbers(count, length); });
}

FftTables::Table FftTables::places(std::int64_t length) const {
  return cache_.get<DeviceTable>({static_cast<int>(Kind::Places), length}, [&] {
    const Radices radices = radices_of(length);
    std::vector<std::int32_t> places(length + 1, static_cast<std::int32_t>(length));
    for (std::int32_t k = 0; k < length; ++k) {
      places[k] = 0;
      std::int32_t digits = k;
      for (const int radix : radices) {
        places[k] = places[k] * radix + digits % radix;
        digits /= radix;
      }
    }
    return std::make_shared<DeviceTable>(backend_, memory_, std::as_bytes(std::span(places)));
  });
}

}  // namespace rushlight
