#pragma once

// Errors that lie in a tensor's values, such as an index out of range. A GPU meets them only after
// the operator has returned, so they are thrown by the next wait for it.

#include <cstdint>

namespace rushlight {

/// The numbers that a message may quote.
struct Fault {
  std::int64_t value = 0;
  std::int64_t limit = 0;
  std::int64_t dim = 0;
};

/// Throws the error for a fault, with `fail`.
using Complaint = void (*)(Fault fault);

}  // namespace rushlight
