#include "rushlight/precision.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "core/fail.h"
#include "core/full_precision.h"
#include "core/modes.h"

namespace rushlight {
namespace {

constexpr std::array<std::string_view, 3> kPrecisions = {"highest", "high", "medium"};

std::atomic<const std::string_view*> matmul_precision = kPrecisions.data();

}  // namespace

void set_float32_matmul_precision(std::string_view precision) {
  const auto* known = std::ranges::find(kPrecisions, precision);
  if (known == kPrecisions.end()) {
    fail<ValueError>(
        "set_float32_matmul_precision: got '{}'; expected 'highest', 'high' or 'medium'",
        precision);
  }
  matmul_precision = known;
}

std::string_view get_float32_matmul_precision() { return *matmul_precision; }

FullPrecision::FullPrecision() : was_on_(std::exchange(thread_modes.keeps_full_precision, true)) {}

FullPrecision::~FullPrecision() { thread_modes.keeps_full_precision = was_on_; }

bool allows_tf32() {
  return matmul_precision != kPrecisions.data() && !thread_modes.keeps_full_precision;
}

}  // namespace rushlight
