#include "rushlight/interpreter.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

#include "core/changing.h"
#include "core/interrupt.h"
#include "core/overlap.h"
#include "core/sparse_parts.h"
#include "core/stream_control.h"

namespace rushlight {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// A check takes the interpreter's lock, which a busy thread gives up only after 5 ms.
constexpr auto kBetweenChecks = 100ms;
/// A marker costs about as much as a few launches, so a loop of short reads rarely gets one.
constexpr int kMuchWork = 64;
constexpr auto kBetweenMarkers = 10ms;

detail::InterpreterHooks hooks = {};

struct Patience {
  int uninterrupted = 0;
  bool is_awaiting = false;
  /// Since the thread's last read.
  std::int64_t queued_work = 0;
  Clock::time_point last_check;
  Clock::time_point last_marker;
};

constinit thread_local Patience patience;

bool can_be_interrupted() {
  return hooks.check_interrupt != nullptr && patience.uninterrupted == 0;
}

bool is_main_thread() { return gettid() == getpid(); }

bool read_could_wait_long() {
  const Clock::time_point now = Clock::now();
  const bool has_much = std::exchange(patience.queued_work, 0) >= kMuchWork;
  if (!has_much && now - patience.last_marker < kBetweenMarkers) return false;
  patience.last_marker = now;
  return true;
}

void await(Marker& marker) {
  struct Awaiting {
    Awaiting() { patience.is_awaiting = true; }
    ~Awaiting() { patience.is_awaiting = false; }
  } const awaiting;
  marker.wait();
}

std::vector<const Tensor*> strided_parts(const Tensor& tensor) {
  if (tensor.layout() == kStrided) return {&tensor};
  const SparseParts& parts = parts_of(tensor);
  if (!parts.starts.defined()) return {&parts.values, &parts.indices};
  return {&parts.values, &parts.indices, &parts.starts};
}

template <class Relation>
bool holds_for_any_parts(const Tensor& first, const Tensor& second, Relation relation) {
  if (first.layout() == kStrided && second.layout() == kStrided) return relation(first, second);
  return std::ranges::any_of(strided_parts(first), [&](const Tensor* one) {
    return std::ranges::any_of(strided_parts(second),
                               [&](const Tensor* other) { return relation(*one, *other); });
  });
}

}  // namespace

void detail::set_interpreter_hooks(InterpreterHooks given) { hooks = given; }

bool detail::have_one_storage(const Tensor& first, const Tensor& second) {
  return holds_for_any_parts(first, second, shares_storage);
}

bool detail::may_share_memory(const Tensor& first, const Tensor& second) {
  return holds_for_any_parts(first, second, [](const Tensor& one, const Tensor& other) {
    return overlap(one, other) != Overlap::None;
  });
}

Changing::Changing(const Tensor& tensor, detail::Change change) {
  if (hooks.begin_change != nullptr) begun_ = hooks.begin_change(tensor, change);
}

Changing::~Changing() {
  if (begun_ != 0) hooks.end_change(begun_);
}

void check_interrupt() {
  if (!can_be_interrupted()) return;
  const Clock::time_point now = Clock::now();
  if (now - patience.last_check < kBetweenChecks) return;
  patience.last_check = now;
  if (is_main_thread()) hooks.check_interrupt();
}

void await_interruptibly(Marker& marker) {
  if (can_be_interrupted() && is_main_thread()) await(marker);
}

void await_interruptibly(StreamControl* streams, StreamId stream) {
  if (streams != nullptr && can_be_interrupted() && is_main_thread())
    await(*streams->mark(stream, /*timed=*/false));
}

void await_before_read(StreamControl* streams, StreamId stream) {
  if (can_be_interrupted() && read_could_wait_long()) await_interruptibly(streams, stream);
}

bool is_awaiting_interruptibly() { return patience.is_awaiting && patience.uninterrupted == 0; }

void count_queued_work() noexcept { ++patience.queued_work; }

Uninterrupted::Uninterrupted() { ++patience.uninterrupted; }

Uninterrupted::~Uninterrupted() { --patience.uninterrupted; }

}  // namespace rushlight
