#include <algorithm>
#include <atomic>
#include <mutex>

#include "autograd/history.h"
#include "compile/recorder.h"
#include "compile/trace.h"
#include "core/backlog.h"
#include "core/fail.h"
#include "core/fork.h"
#include "rushlight/tracing.h"

namespace rushlight::detail {
namespace {

using tracing::Trace;

constexpr std::size_t kMostEntries = 16;
/// How many traces in a row may find the function still setting itself up.
constexpr int kMostUnsettled = 3;

/// A trace costs several eager calls, so a function whose traces are not replayed gets few.
class Budget {
 public:
  bool allows_trace() {
    if (credit_ >= kTrace) return true;
    ++credit_;
    return false;
  }
  void count_trace() { credit_ -= kTrace; }
  void count_replay() {
    if (credit_.load(std::memory_order_relaxed) < kMost) credit_ += kReplay;
  }
  void exhaust() { credit_ = 0; }
  void reset() { credit_ = kMost; }

 private:
  // In calls that were refused a trace.
  static constexpr int kTrace = 64;
  static constexpr int kReplay = 16;
  static constexpr int kMost = 32 * kTrace;

  std::atomic<int> credit_ = kMost;
};

struct Entry {
  explicit Entry(TensorList arguments) : forms(arguments.begin(), arguments.end()) {}

  bool suits(TensorList arguments) const {
    return std::ranges::equal(forms, arguments, &tracing::Form::describes) && modes.are_current();
  }

  tracing::Modes modes;
  std::vector<tracing::Form> forms;
  std::shared_ptr<Circumstances> circumstances;
  /// Null if such calls run eagerly.
  std::unique_ptr<Trace> trace;
  std::atomic<std::int64_t> last_use = 0;
};

/// Newest first. A list is replaced and never changed, so calls read it without a lock.
using Entries = std::vector<std::shared_ptr<Entry>>;

}  // namespace

class TraceCache::State {
 public:
  void call(Invocation& invocation) {
    // A trace includes the compiled functions that it calls, and a checkpoint must see the same
    // tensors saved each time.
    if (tracing_or_packing()) return run_eagerly(invocation);
    if (has_sparse(invocation.tensors())) {
      run_eagerly(invocation);
      return warn(invocation, "is given a sparse tensor");
    }
    if (try_entries(invocation)) return;
    if (budget_.allows_trace()) return trace(invocation);
    run_eagerly(invocation);
    warn(invocation, "meets other shapes, tensors or numbers in most calls");
  }

  void clear() {
    change_entries([](Entries& list) { list.clear(); });
    budget_.reset();
    unsettled_ = 0;
    has_warned_ = false;
  }

  CompileStats stats() const {
    CompileStats counts{.traces = traces_, .replays = replays_, .eager_calls = eager_calls_};
    std::int64_t latest = -1;
    const std::shared_ptr<const Entries> list = entries();
    for (const std::shared_ptr<Entry>& entry : *list) {
      if (entry->trace == nullptr) continue;
      ++counts.cached;
      if (entry->last_use <= latest) continue;
      latest = entry->last_use;
      counts.recorded_steps = entry->trace->recorded_steps();
      counts.steps = entry->trace->steps();
    }
    return counts;
  }

  void visit(const std::function<void(const Circumstances&)>& visitor) const {
    const std::lock_guard lock(mutex_);
    if (entries_.use_count() > 1) return;
    for (const std::shared_ptr<Entry>& entry : *entries_) {
      if (entry.use_count() == 1 && entry->circumstances.use_count() == 1)
        visitor(*entry->circumstances);
    }
  }

 private:
  static bool tracing_or_packing() { return trace_hook() != nullptr || autograd::has_packer(); }

  std::shared_ptr<const Entries> entries() const {
    const std::lock_guard lock(mutex_);
    return entries_;
  }

  void change_entries(FunctionRef<void(Entries&)> change) {
    // What is dropped holds tensors, so it outlives the lock; see rushlight/binding.h.
    std::shared_ptr<const Entries> old;
    const std::lock_guard lock(mutex_);
    auto changed = std::make_shared<Entries>(*entries_);
    change(*changed);
    old = std::exchange(entries_, std::move(changed));
  }

  void run_eagerly(Invocation& invocation) {
    ++eager_calls_;
    invocation.run_eagerly();
  }

  void warn(Invocation& invocation, const char* what, const std::string& location = {}) {
    if (has_warned_.exchange(true)) return;
    invocation.warn(text("compile: the function {}{}{}, so it runs eagerly", what,
                         location.empty() ? "" : " at ", location));
  }

  /// Returns whether the call is done.
  bool try_entries(Invocation& invocation) {
    const std::shared_ptr<const Entries> list = entries();
    for (const std::shared_ptr<Entry>& entry : *list) {
      if (!entry->suits(invocation.tensors()) || !invocation.fits(*entry->circumstances)) continue;
      std::vector<Tensor> results;
      const Trace::Outcome outcome =
          entry->trace ? entry->trace->replay(invocation, results) : Trace::Outcome::Busy;
      if (outcome == Trace::Outcome::Abandoned)
        change_entries([&](Entries& changed) { std::erase(changed, entry); });
      if (outcome == Trace::Outcome::Abandoned || outcome == Trace::Outcome::Unfit) continue;
      entry->last_use.store(now(), std::memory_order_relaxed);
      if (outcome == Trace::Outcome::Busy) {
        run_eagerly(invocation);
      } else {
        ++replays_;
        budget_.count_replay();
        invocation.deliver(*entry->circumstances, std::move(results));
      }
      return true;
    }
    return false;
  }

  void trace(Invocation& invocation) {
    ++traces_;
    const auto entry = std::make_shared<Entry>(invocation.tensors());
    Invocation::Traced traced;
    std::optional<tracing::Obstacle> obstacle;
    std::string location;
    {
      const BacklogScope compiling;
      tracing::Recorder recorder(invocation);
      traced = invocation.run_traced(recorder.stand_ins());
      clear_backlog();
      entry->trace = recorder.finish(traced.results);
      obstacle = recorder.obstacle();
      location = recorder.location();
    }
    budget_.count_trace();
    if (!traced.unsettled.empty() && !obstacle)
      obstacle.emplace(traced.unsettled, /*may_pass=*/true);
    const bool is_unsettled = obstacle && obstacle->may_pass();
    if (!is_unsettled) {
      unsettled_ = 0;
      entry->circumstances = traced.circumstances;
      add(entry);
    }
    invocation.deliver(*traced.circumstances, std::move(traced.results));
    if (!obstacle || (is_unsettled && ++unsettled_ < kMostUnsettled)) return;
    if (is_unsettled) budget_.exhaust();
    warn(invocation, obstacle->what(), location);
  }

  void add(const std::shared_ptr<Entry>& entry) {
    entry->last_use = now();
    change_entries([&](Entries& list) {
      if (list.size() == kMostEntries) {
        list.erase(std::ranges::min_element(
            list, {}, [](const auto& each) { return each->last_use.load(); }));
      }
      list.insert(list.begin(), entry);
    });
  }

  std::int64_t now() const { return traces_ + replays_ + eager_calls_ + 1; }

  mutable std::mutex mutex_;
  HeldAcrossForks held_{mutex_};
  std::shared_ptr<const Entries> entries_ = std::make_shared<Entries>();
  Budget budget_;
  std::atomic<int> unsettled_ = 0;
  std::atomic<bool> has_warned_ = false;
  std::atomic<std::int64_t> traces_ = 0;
  std::atomic<std::int64_t> replays_ = 0;
  std::atomic<std::int64_t> eager_calls_ = 0;
};

TraceCache::TraceCache() : state_(std::make_unique<State>()) {}
TraceCache::~TraceCache() = default;

void TraceCache::call(Invocation& invocation) { state_->call(invocation); }
void TraceCache::clear() { state_->clear(); }
CompileStats TraceCache::stats() const { return state_->stats(); }
void TraceCache::visit(const std::function<void(const Circumstances&)>& visitor) const {
  state_->visit(visitor);
}

}  // namespace rushlight::detail
