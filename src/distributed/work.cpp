// Waiting for calls.

#include <algorithm>

#include "core/fail.h"
#include "core/interrupt.h"
#include "core/trace_hook.h"
#include "distributed/agent.h"
#include "distributed/request.h"
#include "rushlight/binding.h"

namespace rushlight::distributed {
namespace {

constexpr Timeout kInterruptPeriod(50);
/// The agent knows better what a call was waiting for, unless it is itself stuck in a library.
constexpr std::chrono::seconds kGrace(5);

}  // namespace

Outcome::Outcome(const char* name, Timeout timeout)
    : name_(name), timeout_(timeout), deadline_(Clock::now() + timeout) {}

void Outcome::settle(Result result) {
  {
    const std::lock_guard lock(mutex_);
    result_ = std::move(result);
  }
  settled_.notify_all();
}

const Outcome::Result* Outcome::peek() {
  const std::lock_guard lock(mutex_);
  return result_ ? &*result_ : nullptr;
}

const Outcome::Result& Outcome::await(std::optional<Timeout> patience,
                                      const std::function<void()>& watch) {
  const Clock::time_point end = patience ? Clock::now() + *patience : deadline_ + kGrace;
  while (true) {
    {
      std::unique_lock lock(mutex_);
      const auto is_settled = [this] { return result_.has_value(); };
      if (settled_.wait_until(lock, std::min(end, Clock::now() + kInterruptPeriod), is_settled))
        return *result_;
    }
    check_interrupt();
    if (watch) watch();
    if (Clock::now() >= end) fail("timed out after {} ms", patience.value_or(timeout_).count());
  }
}

void Work::wait(std::optional<Timeout> timeout) const {
  if (outcome_ == nullptr) return;
  const rushlight::detail::ErrorContext context(outcome_->name());
  obstruct_trace("waits for a collective that it did not start");
  Agent::get().check_process();
  const Outcome::Result& result = outcome_->await(timeout ? checked_timeout(*timeout) : timeout);
  Agent::get().release_finished();
  if (result.error) std::rethrow_exception(result.error);
  if (const auto device = result.event.device())
    get_current_stream(*device).wait_event(result.event);
}

bool Work::is_completed() const {
  if (outcome_ == nullptr) return true;
  obstruct_trace("asks whether a collective is complete");
  Agent::get().check_process();
  const Outcome::Result* result = outcome_->peek();
  return result != nullptr && result->event.query();
}

int Work::source_rank() const {
  wait();
  return outcome_ == nullptr ? -1 : outcome_->peek()->source;
}

}  // namespace rushlight::distributed
