#include "core/tap_table.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>

#include "core/fail.h"

namespace rushlight {
namespace {

using Kind = AxisRule::Kind;

/// From `start` up to `stop`, which may lie in the padding. Neither falls as the position rises.
struct Extent {
  std::int64_t start;
  std::int64_t stop;
};

/// A coordinate is rounded to float32 as PyTorch's is, since whole pixels hang on that, but only on
/// axes short enough for it to matter at ties alone.
std::int64_t nearest_source(const AxisRule& rule, std::int64_t position) {
  constexpr std::int64_t kLongAxis = 1 << 20;
  const double place = static_cast<double>(position) + (rule.kind == Kind::Nearest ? 0 : 0.5);
  double source = place * rule.scale;
  if (std::max(rule.inputs, rule.outputs) < kLongAxis) {
    source =
        static_cast<float>(rule.dtype == kDouble ? source : place * static_cast<float>(rule.scale));
  }
  return std::min(static_cast<std::int64_t>(source), rule.inputs - 1);
}

Extent extent_at(const AxisRule& rule, std::int64_t position) {
  if (rule.kind == Kind::Share) {
    return {position * rule.inputs / rule.outputs,
            ((position + 1) * rule.inputs - 1) / rule.outputs + 1};
  }
  const bool is_window = rule.kind == Kind::Window || rule.kind == Kind::PaddedWindow;
  const std::int64_t start =
      is_window ? position * rule.stride - rule.padding : nearest_source(rule, position);
  return {start, start + std::int64_t{rule.kernel - 1} * rule.dilation + 1};
}

TapSpan make_span(std::int64_t first, std::int64_t count) {
  return {static_cast<std::int32_t>(count > 0 ? first : 0), static_cast<std::int32_t>(count)};
}

void list_windows(TapTable& table, const AxisRule& rule) {
  table.step = rule.dilation;
  for (std::int64_t position = 0; position < rule.outputs; ++position) {
    const TapSpan span = window_at(rule, position);
    // Dilation can step over all of a short input. The operator then overwrites the maximum.
    table.spans.push_back({span.first, std::max(span.count, 1)});
    table.divisors.push_back(static_cast<double>(divisor_at(rule, position)));
  }
}

void list_covering_windows(TapTable& table, const AxisRule& rule) {
  for (std::int64_t position = 0, first = 0, end = 0; position < rule.inputs; ++position) {
    while (first < rule.outputs && extent_at(rule, first).stop <= position) ++first;
    while (end < rule.outputs && extent_at(rule, end).start <= position) ++end;
    table.spans.push_back(make_span(first, end - first));
  }
  for (std::int64_t window = 0; window < rule.outputs; ++window) {
    table.weights.push_back(1 / static_cast<double>(divisor_at(rule, window)));
  }
}

double filter_radius(Kind kind) { return kind == Kind::Linear ? 1 : kind == Kind::Cubic ? 2 : 3; }

double filter_at(const AxisRule& rule, double distance) {
  const double x = std::abs(distance);
  if (x >= filter_radius(rule.kind) || x == std::floor(x)) return x == 0 ? 1 : 0;
  if (rule.kind == Kind::Linear) return 1 - x;
  if (rule.kind == Kind::Lanczos) {
    const double angle = std::numbers::pi * x;
    return 3 * std::sin(angle) / angle * std::sin(angle / 3) / angle;
  }
  // Keys, "Cubic convolution interpolation for digital image processing", 1981.
  const double a = rule.antialias ? -0.5 : -0.75;
  return x < 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : a * (x - 1) * (x - 2) * (x - 2);
}

/// Adds to the last span.
void add_tap(TapTable& table, std::int64_t source, double weight) {
  if (weight == 0) return;
  TapSpan& span = table.spans.back();
  if (span.count > 0 && table.sources.back() == source) {
    table.weights.back() += weight;
    return;
  }
  if (std::ssize(table.sources) == kMostPositions) {
    fail<NotImplementedError>("an axis needs 2^31 taps or more; expected a shorter one");
  }
  span = make_span(std::ssize(table.sources) - span.count, span.count + 1);
  table.sources.push_back(static_cast<std::int32_t>(source));
  table.weights.push_back(weight);
}

/// An antialiasing filter is cut off at the ends and scaled up again. Others see the ends repeated.
void add_filter(TapTable& table, const AxisRule& rule, std::int64_t position) {
  const auto place = static_cast<double>(position);
  const double middle =
      rule.align_corners && !rule.antialias ? place * rule.scale : (place + 0.5) * rule.scale - 0.5;
  const double width = rule.antialias ? std::max(rule.scale, 1.0) : 1;
  const double radius = filter_radius(rule.kind) * width;
  auto first = static_cast<std::int64_t>(std::ceil(middle - radius));
  auto last = static_cast<std::int64_t>(std::floor(middle + radius));
  const auto weight = [&](std::int64_t source) {
    return filter_at(rule, (static_cast<double>(source) - middle) / width);
  };
  double total = 1;
  if (rule.antialias) {
    first = std::max<std::int64_t>(first, 0);
    last = std::min(last, rule.inputs - 1);
    total = 0;
    for (std::int64_t source = first; source <= last; ++source) total += weight(source);
    if (total == 0) return;
  }
  for (std::int64_t source = first; source <= last; ++source) {
    add_tap(table, std::clamp<std::int64_t>(source, 0, rule.inputs - 1), weight(source) / total);
  }
}

void add_patch(TapTable& table, const AxisRule& rule, std::int64_t position) {
  const std::int64_t windows = rule.outputs / rule.kernel / rule.interleaved;
  const std::int64_t line = position / windows;
  const std::int64_t place =
      position % windows * rule.stride - rule.padding + line / rule.interleaved * rule.dilation;
  if (place < 0 || place >= rule.inputs / rule.interleaved) return;
  add_tap(table, place * rule.interleaved + line % rule.interleaved, 1);
}

/// Models are trained on images that PyTorch has resized with weights of 16 bits.
void round_to_fixed_point(std::vector<double>& weights) {
  const double largest = *std::max_element(weights.begin() + 1, weights.end());
  double unit = 1;
  while (unit < 0x1p22 && std::round(2 * unit * largest) < 0x1p15) unit *= 2;
  for (double& weight : weights) weight = std::round(weight * unit) / unit;
}

void list_taps(TapTable& table, const AxisRule& rule) {
  // Empty spans point to this one.
  table.sources = {0};
  table.weights = {1};
  for (std::int64_t position = 0; position < rule.outputs; ++position) {
    table.spans.push_back({0, 0});
    if (rule.kind == Kind::Patches) {
      add_patch(table, rule, position);
    } else if (rule.kind >= Kind::Reflect) {
      add_tap(table, padding_source(rule, position), 1);
    } else {
      add_filter(table, rule, position);
    }
  }
  if (rule.dtype == kUInt8 && table.weights.size() > 1) round_to_fixed_point(table.weights);
}

/// A counting sort by source.
void transpose_list(TapTable& table, std::int64_t inputs) {
  const TapTable given = table;
  table.spans.assign(inputs, {0, 0});
  for (std::size_t tap = 1; tap < given.sources.size(); ++tap) {
    ++table.spans[given.sources[tap]].count;
  }
  std::int32_t next = 1;
  for (TapSpan& span : table.spans) {
    span.first = span.count > 0 ? next : 0;
    next += std::exchange(span.count, 0);
  }
  for (std::int32_t position = 0; position < std::ssize(given.spans); ++position) {
    const auto [first, count] = given.spans[position];
    for (std::int32_t tap = first; tap < first + count; ++tap) {
      TapSpan& span = table.spans[given.sources[tap]];
      table.sources[span.first + span.count] = position;
      table.weights[span.first + span.count++] = given.weights[tap];
    }
  }
}

void drop_if_ones(std::vector<double>& factors) {
  if (std::ranges::count(factors, 1.0) == std::ssize(factors)) factors = std::vector<double>();
}

}  // namespace

TapSpan window_at(const AxisRule& rule, std::int64_t position) {
  const auto [start, stop] = extent_at(rule, position);
  const std::int64_t step = rule.dilation;
  const std::int64_t first = start >= 0 ? start : step - 1 - (-start - 1) % step;
  const std::int64_t length = std::min(stop, rule.inputs) - first;
  return make_span(first, length <= 0 ? 0 : step == 1 ? length : (length - 1) / step + 1);
}

std::int64_t divisor_at(const AxisRule& rule, std::int64_t position) {
  if (rule.divisor != 0) return rule.divisor;
  if (rule.kind != Kind::PaddedWindow) return window_at(rule, position).count;
  const auto [start, stop] = extent_at(rule, position);
  return std::min(stop, rule.inputs + rule.padding) - start;
}

std::int64_t padding_source(const AxisRule& rule, std::int64_t position) {
  const std::int64_t place = position - rule.padding;
  const std::int64_t last = rule.inputs - 1;
  if (rule.kind == Kind::Replicate) return std::clamp<std::int64_t>(place, 0, last);
  if (rule.kind == Kind::Reflect) return last - std::abs(last - std::abs(place));
  // What negative widths cut off takes no part in the circle.
  const std::int64_t first = std::max<std::int64_t>(-rule.padding, 0);
  const std::int64_t period = std::min(rule.outputs - rule.padding, rule.inputs) - first;
  return place < 0 ? place + period : place > last ? place - period : place;
}

TapTable::TapTable(const AxisRule& rule, bool transposed) {
  if (rule.kind < Kind::Linear) {
    transposed ? list_covering_windows(*this, rule) : list_windows(*this, rule);
  } else {
    list_taps(*this, rule);
    if (transposed) transpose_list(*this, rule.inputs);
  }
  drop_if_ones(weights);
  drop_if_ones(divisors);
  is_identity = rule.inputs == rule.outputs && weights.empty() && divisors.empty();
  for (std::int32_t position = 0; position < std::ssize(spans); ++position) {
    const auto [first, count] = spans[position];
    widest = std::max(widest, count);
    taps += count;
    is_identity &= count == 1 && (sources.empty() ? first : sources[first]) == position;
  }
}

std::size_t TapTable::bytes() const {
  return sizeof(TapSpan) * spans.size() + sizeof(std::int32_t) * sources.size() +
         sizeof(double) * (weights.size() + divisors.size());
}

PlanCache::Key key_of(const AxisRule& rule, bool transposed) {
  PlanCache::Key key = {transposed ? 1 : 0};
  static_assert(sizeof(rule) + sizeof(key[0]) == sizeof(key));
  std::memcpy(&key[1], &rule, sizeof(rule));
  return key;
}

}  // namespace rushlight
