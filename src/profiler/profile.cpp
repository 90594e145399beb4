// Joins a profile to its thread.

#include <pthread.h>

#include <atomic>
#include <list>

#include "core/fail.h"
#include "core/queued_work.h"
#include "core/trace_hook.h"
#include "profiler/collector.h"

namespace rushlight::profiler {
namespace {

/// Passes on what a thread does, to a collector and to the observer that was there before. It lasts
/// as long as the thread: a profile can end inside a call, or beneath a tracer that holds its tap.
class Tap final : public CallObserver, public WorkObserver {
 public:
  Tap() = default;
  Tap(const Tap&) = delete;
  Tap& operator=(const Tap&) = delete;
  ~Tap() override { withdraw(); }

  std::shared_ptr<Collector> collector() const { return collector_.lock(); }
  bool is_in_a_call() const { return !calls_.empty(); }
  /// Whether a trace that it began in has ended, and has taken it off the thread.
  bool is_cut_off() const {
    return began_in_trace_ && trace_hook() == nullptr && thread_modes.observer != this;
  }

  void install(const std::shared_ptr<Collector>& collector) {
    collector_ = collector;
    previous_ = std::exchange(thread_modes.observer, this);
    began_in_trace_ = trace_hook() != nullptr;
    work_observer = this;
  }
  void withdraw() noexcept {
    collector_.reset();
    if (work_observer == this) work_observer = nullptr;
    if (thread_modes.observer == this) thread_modes.observer = previous_;
  }

  void enter(const Call& call) override {
    calls_.reserve(calls_.size() + 1);
    if (previous_ != nullptr) previous_->enter(call);
    const auto receiver = collector();
    calls_.push_back(receiver ? receiver->open(call) : std::nullopt);
    if (!receiver) withdraw();
  }
  void leave(const Call& call, ArrayRef<const Tensor*> results) noexcept override {
    if (const auto receiver = collector(); receiver && calls_.back())
      receiver->close(*calls_.back());
    calls_.pop_back();
    if (previous_ != nullptr) previous_->leave(call, results);
  }
  void memory_changed(Device device, std::int64_t bytes) noexcept override {
    if (const auto receiver = collector()) receiver->memory_changed(device, bytes);
    if (previous_ != nullptr) previous_->memory_changed(device, bytes);
  }
  void before_work(Device device, const char* kind) noexcept override {
    if (const auto receiver = collector()) receiver->before_work(device, kind);
  }
  void after_work() noexcept override {
    if (const auto receiver = collector()) receiver->after_work();
  }

 private:
  std::weak_ptr<Collector> collector_;
  CallObserver* previous_ = nullptr;
  bool began_in_trace_ = false;
  /// The calls that it has entered and not left, with their positions in the report.
  std::vector<std::optional<std::size_t>> calls_;
};

/// The latest comes first. Only that one may have a collector.
thread_local std::list<Tap> taps;

std::shared_ptr<Collector> running_collector() {
  return is_any_thread_watched() && !taps.empty() ? taps.front().collector() : nullptr;
}

void withdraw_taps() {
  for (Tap& tap : taps) tap.withdraw();
}

}  // namespace

Profile::Profile(const Options& options) {
  if (options.max_records < 0) {
    fail<ValueError>("profile: max_records is {}; expected 0 or more", options.max_records);
  }
  if (running_collector()) {
    fail("profile: this thread is being profiled already; expected that profile to stop first");
  }
  // A loader's workers are no part of their parent's profile.
  static constinit std::atomic<bool> watches_forks = false;
  if (!watches_forks) watches_forks = pthread_atfork(nullptr, nullptr, withdraw_taps) == 0;
  withdraw_taps();
  if (taps.empty() || taps.front().is_in_a_call() || thread_modes.observer != nullptr) {
    taps.emplace_front();
  }
  obstruct_trace("starts a profile");
  collector_ = std::make_shared<Collector>(options);
  taps.front().install(collector_);
}

// The tap withdraws at the thread's next call. This may be another thread, or one that is ending.
Profile::~Profile() = default;

Report Profile::stop() {
  if (collector_ == nullptr) fail("profile: it has stopped already; expected one call of stop");
  if (!collector_->is_of_this_thread()) {
    fail("profile: another thread has started it; expected that one to stop it");
  }
  const bool is_cut_off = taps.front().is_cut_off();
  if (running_collector() == collector_) withdraw_taps();
  const std::shared_ptr<Collector> collector = std::move(collector_);
  if (is_cut_off) {
    fail("profile: it began in a compiled function and outlasted it; expected it to begin outside");
  }
  return collector->finish();
}

RecordFunction::RecordFunction(std::string_view name) {
  if (const auto collector = running_collector()) {
    collector_ = collector;
    call_ = collector->open(std::string(name));
  }
}

RecordFunction::~RecordFunction() {
  const auto collector = call_ ? collector_.lock() : nullptr;
  if (collector != nullptr && collector->is_of_this_thread()) collector->close(*call_);
}

}  // namespace rushlight::profiler
