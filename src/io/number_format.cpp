#include "io/number_format.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"

namespace rushlight::io {

RealFormat::RealFormat(std::span<const double> values, const PrintOptions& options)
    : precision_(options.precision) {
  // Zeros, infinities and NaN have no say in the notation or the width.
  std::vector<double> ordinary;
  double least = HUGE_VAL;
  double greatest = 0;
  for (const double value : values) {
    if (value == 0 || !std::isfinite(value)) continue;
    ordinary.push_back(value);
    least = std::min(least, std::abs(value));
    greatest = std::max(greatest, std::abs(value));
    all_whole_ &= value == std::trunc(value);
  }
  if (ordinary.empty()) return;
  scientific_ = options.sci_mode.value_or(greatest / least > 1e3 || greatest > 1e8 || least < 1e-4);
  for (const double value : ordinary)
    width_ = std::max<std::int64_t>(width_, std::ssize((*this)(value)));
}

std::string RealFormat::operator()(double value) const {
  if (std::isnan(value)) return "nan";
  if (std::isinf(value)) return value > 0 ? "inf" : "-inf";
  if (scientific_) return text("{:.{}e}", value, precision_);
  return all_whole_ ? text("{:.0f}.", value) : text("{:.{}f}", value, precision_);
}

ElementFormat::ElementFormat(std::span<const Scalar> values, ScalarType dtype,
                             const PrintOptions& options) {
  if (kind_of(dtype) <= NumberKind::Integer) {
    for (const Scalar& value : values)
      width_ = std::max<std::int64_t>(width_, std::ssize(to_string(value)));
    return;
  }
  std::vector<double> reals;
  std::vector<double> imaginaries;
  for (const Scalar& value : values) {
    reals.push_back(value.toComplexDouble().real());
    imaginaries.push_back(value.toComplexDouble().imag());
  }
  width_ = real_.emplace(reals, options).width();
  if (is_complex(dtype)) imaginary_.emplace(imaginaries, options);
}

std::string ElementFormat::operator()(const Scalar& value) const {
  if (!real_) return text("{:>{}}", to_string(value), width_);
  const std::complex<double> number = value.toComplexDouble();
  std::string result = text("{:>{}}", (*real_)(number.real()), width_);
  if (!imaginary_) return result;
  const std::string imaginary = (*imaginary_)(number.imag());
  return text("{}{}{}j", result, imaginary[0] == '-' ? "" : "+", imaginary);
}

std::string python_tuple(IntArrayRef values) {
  const std::string list = to_string(values);
  return text("({}{})", list.substr(1, list.size() - 2), values.size() == 1 ? "," : "");
}

}  // namespace rushlight::io
