#include "profiler/device_timer.h"

#include <algorithm>
#include <utility>

#include "core/trace_hook.h"

namespace rushlight::profiler {
namespace {

/// With each such number of pending pieces, those that are over give their events back.
constexpr std::size_t kPendingBetweenSweeps = 512;

double microseconds(const Event& from, const Event& to) { return 1000 * from.elapsed_time(to); }

}  // namespace

void DeviceTimer::begin(const DeviceWork& work) {
  const Untraced untraced;
  if (!pending_.empty() && pending_.size() % kPendingBetweenSweeps == 0) {
    while (!pending_.empty() && pending_.front().end.query()) read_oldest();
  }
  Pending begun = {work};
  begun.begin.record(get_current_stream(work.device));
  begun_ = std::move(begun);
}

void DeviceTimer::end() {
  std::optional<Pending> begun = std::exchange(begun_, std::nullopt);
  if (!begun) return;
  const Untraced untraced;
  begun->end.record(get_current_stream(begun->work.device));
  pending_.push_back(*std::move(begun));
}

void DeviceTimer::read_oldest() {
  auto [work, begin, end] = std::move(pending_.front());
  pending_.pop_front();
  auto clock = std::ranges::find(clocks_, work.device, &Clock::device);
  if (clock == clocks_.end()) clock = clocks_.insert(clock, {work.device, begin});
  work.start = clock->time + microseconds(clock->latest, begin);
  work.duration = std::max(microseconds(begin, end), 0.0);
  *clock = {work.device, begin, work.start};
  done_.push_back(work);
}

std::vector<DeviceWork> DeviceTimer::finish(FunctionRef<double()> now) {
  const Untraced untraced;
  while (!pending_.empty()) read_oldest();
  for (const Clock& clock : clocks_) {
    Event anchor(true);
    anchor.record(get_current_stream(clock.device));
    const double anchor_time = clock.time + microseconds(clock.latest, anchor);
    // The host learns of the anchor a little late, so that no work seems to precede its call.
    const double shift = now() - anchor_time;
    for (DeviceWork& work : done_) {
      if (work.device == clock.device) work.start += shift;
    }
  }
  return std::move(done_);
}

}  // namespace rushlight::profiler
