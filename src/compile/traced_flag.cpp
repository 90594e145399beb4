#include "rushlight/traced_flag.h"

#include "compile/recorder.h"

namespace rushlight::detail {

TracedFlag::TracedFlag(bool value)
    : state_(std::make_shared<State>(value ? State::On : State::Off)) {}

bool TracedFlag::get() const {
  if (tracing::Recorder* recorder = tracing::Recorder::active()) recorder->guard(state_);
  return *state_ == State::On;
}

void TracedFlag::set(bool value) {
  // A trace that finds it changed at its end is not kept.
  get();
  *state_ = value ? State::On : State::Off;
}

}  // namespace rushlight::detail
