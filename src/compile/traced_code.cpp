// What a traced function tells its thread's recorder, other than by calling operators.

#include "compile/recorder.h"
#include "rushlight/traced_flag.h"
#include "rushlight/traced_reads.h"
#include "rushlight/tracing.h"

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

bool is_tracing() { return tracing::Recorder::active() != nullptr; }

void stop_tracing(const std::string& what) { obstruct_trace(what.c_str()); }

void note_form_read(const Tensor& tensor) {
  if (tracing::Recorder* recorder = tracing::Recorder::active()) recorder->guard_form(tensor);
}

void note_offset_read(const Tensor& tensor) {
  if (tracing::Recorder* recorder = tracing::Recorder::active()) recorder->guard_offset(tensor);
}

void run_untraced(const std::function<void(TensorList)>& work, TensorList tensors) {
  if (tracing::Recorder* recorder = tracing::Recorder::active())
    return recorder->run_untraced(work, tensors);
  work(tensors);
}

}  // namespace rushlight::detail
