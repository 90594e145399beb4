#pragma once

// Numbers as Python writes them. All printed elements of a tensor share one notation and width.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "rushlight/io.h"

namespace rushlight::io {

/// For real numbers, or for one part of complex ones.
class RealFormat {
 public:
  RealFormat(std::span<const double> values, const PrintOptions& options);

  std::int64_t width() const { return width_; }
  /// Not padded.
  std::string operator()(double value) const;

 private:
  int precision_;
  bool all_whole_ = true;
  bool scientific_ = false;
  std::int64_t width_ = 1;
};

class ElementFormat {
 public:
  ElementFormat(std::span<const Scalar> values, ScalarType dtype, const PrintOptions& options);

  /// The room that a line allows for each element.
  std::int64_t width() const { return imaginary_ ? width_ + imaginary_->width() + 1 : width_; }
  std::string operator()(const Scalar& value) const;

 private:
  std::optional<RealFormat> real_;
  std::optional<RealFormat> imaginary_;
  std::int64_t width_ = 1;
};

/// For instance "(2, 3)" or "(2,)".
std::string python_tuple(IntArrayRef values);

}  // namespace rushlight::io
