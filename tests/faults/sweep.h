#pragma once

// Runs some work again and again, with a later request failing each time.

#include <functional>
#include <memory>

#include "faults/injection.h"
#include "rushlight/device.h"

namespace rushlight::faults {

/// Only `run` meets faults.
class Work {
 public:
  virtual ~Work() = default;

  /// After a failure, it goes on from where `check_remains` has found it to be.
  virtual void run() = 0;
  virtual void check_remains() {}
  virtual void check_result() = 0;
};

struct Sweep {
  enum class Choice : std::uint8_t {
    /// The n-th request, for each n.
    EachRequest,
    /// The first request from each place in the program.
    EachPlace,
    /// The same, but for the heap only from every tenth place.
    SomePlaces,
  };

  Device device;
  unsigned kinds;
  Choice choice;
  /// Whether later requests fail too. Those to the heap do only if one of them was the first.
  bool is_lasting = false;
  /// For work that has never been done. It is not finished after a failure, so that each step in
  /// filling a cache fails in its turn. That needs lasting failures, which no retry gets past. What
  /// leaks when the heap fails is then left to LeakSanitizer.
  bool is_first_use = false;
};

Sweep first_use(Device device, Sweep::Choice choice);

/// How many requests were the first to fail.
struct Failures {
  int all = 0;
  int compilations = 0;
};

/// Expects that each failure gives an error of a fitting type or else does no harm, that nothing
/// leaks, and that the work can be finished.
Failures run(const Sweep& sweep, const std::function<std::unique_ptr<Work>()>& make_work);

}  // namespace rushlight::faults
