#pragma once

// The header of a .npy file, as NumPy's NEP 1 and the manual of numpy.lib.format define it.

#include <string>
#include <string_view>

#include "core/small_vector.h"
#include "rushlight/dtype.h"

namespace rushlight::io {

struct NpyHeader {
  ScalarType dtype = kFloat;
  /// Whether the bytes of each number are in the opposite order to this machine's.
  bool swapped = false;
  bool fortran_order = false;
  DimVector shape;
};

/// Parses the Python dictionary in the header. `path` is for error messages.
NpyHeader parse_npy_header(std::string_view dictionary, const std::string& path);

/// The dictionary for an array in row-major order and this machine's byte order.
std::string format_npy_header(ScalarType dtype, IntArrayRef shape);

}  // namespace rushlight::io
