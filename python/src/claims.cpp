#include "claims.h"

#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "rushlight/autograd.h"
#include "rushlight/binding.h"

namespace rushlight::python {
namespace {

using detail::Change;

/// Null while it is suspended.
constinit thread_local Claim* own_claim = nullptr;

/// Wakes threads that wait for claims. The interpreter's lock is held when either member is called.
class Bell {
 public:
  void wait() {
    ++sleepers_;
    const std::uint64_t heard = rings_;
    without_gil([&] {
      std::unique_lock lock(mutex_);
      rung_.wait(lock, [&] { return rings_ != heard; });
    });
    --sleepers_;
  }

  void ring() noexcept {
    if (sleepers_ == 0) return;
    const std::lock_guard lock(mutex_);
    ++rings_;
    rung_.notify_all();
  }

 private:
  int sleepers_ = 0;
  std::uint64_t rings_ = 0;
  std::mutex mutex_;
  std::condition_variable rung_;
};

/// Never destroyed, since daemon threads may be asleep in it.
Bell* bell = nullptr;

/// At shutdown a daemon thread stops for good when it asks for the lock, and keeps its claim.
template <class Condition>
void wait_while(const Condition& condition) {
  while (Py_IsInitialized() != 0 && condition()) bell->wait();
}

// NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): a use's tensor outlives its claim
const Tensor& owner_of(const Tensor& tensor) { return tensor.is_view() ? tensor._base() : tensor; }

template <class Test>
bool any_use(Uses uses, const Test& test) {
  return std::ranges::any_of(uses,
                             [&](const Use& use) { return use.tensor != nullptr && test(use); });
}

// What `begin_change` returns, beside zero for nothing to undo.
constexpr int kTookLock = 1;

void end_change(int /*begun*/) noexcept { PyGILState_Release(PyGILState_UNLOCKED); }

}  // namespace

void append_reads(std::vector<Use>& uses, TensorList tensors) {
  for (const Tensor& tensor : tensors) {
    if (tensor.defined()) uses.push_back(reads(tensor));
  }
}

Claim::Claim(Uses uses, Kind kind) : uses_(uses), kind_(kind) {
  is_recorded_ = any_use(uses_, std::mem_fn(&Use::writes)) && GradMode::is_enabled();
  join(/*waits=*/kind != Kind::Replay);
  is_reachable_ = any_use(
      uses_, [](const Use& use) { return use.writes && detail::use_count(*use.tensor) > 1; });
}

Claim::~Claim() { leave(); }

void Claim::join(bool waits) noexcept {
  Claim** end = &first_;
  while (*end != nullptr) end = &(*end)->next_;
  *end = this;
  own_claim = this;
  state_ = State::Queued;
  if (waits && first_ != this) {
    // Only for earlier ones, so that no two wait for each other and none waits for ever.
    const auto is_blocked = [this] {
      for (const Claim* other = first_; other != this; other = other->next_) {
        if (disturbs(*other) || other->disturbs(*this)) return true;
        if (other->state_ == State::Paused && other->needs_pause_of(*this)) return true;
      }
      return false;
    };
    wait_while(is_blocked);
  }
  state_ = State::Running;
}

void Claim::leave() noexcept {
  Claim** link = &first_;
  while (*link != this) link = &(*link)->next_;
  *link = std::exchange(next_, nullptr);
  own_claim = nullptr;
  bell->ring();
}

bool Claim::changes_history() const {
  const auto needs_grad = [](const Use& use) { return use.tensor->requires_grad(); };
  return kind_ == Kind::Change || (is_recorded_ && any_use(uses_, needs_grad));
}

bool Claim::disturbs(const Claim& other) const {
  return any_use(uses_, [&](const Use& own) {
    const Tensor& written = *own.tensor;
    return own.writes && any_use(other.uses_, [&](const Use& theirs) {
             const Tensor& used = *theirs.tensor;
             // Views of one base share its history.
             return written.is_same(used) || written.is_same(owner_of(used)) ||
                    (owner_of(written).is_same(owner_of(used)) && changes_history()) ||
                    (kind_ != Kind::Change && detail::may_share_memory(written, used));
           });
  });
}

bool Claim::needs_pause_of(const Claim& other) const {
  if (other.is_pass() && (is_reachable_ || moving_ != nullptr)) return true;
  return moving_ != nullptr && any_use(other.uses_, [&](const Use& use) {
           return detail::have_one_storage(*moving_, *use.tensor);
         });
}

/// Only the call itself finds out whether `out` must be resized, so this wait comes in its midst.
/// Another call that is paused here has taken no address yet, and need not be waited for.
void Claim::pause_others(const Tensor& tensor, Change change) {
  if (change == Change::History) return;
  moving_ = change == Change::Storage ? &tensor : nullptr;
  const auto is_blocked = [this] {
    for (const Claim* other = first_; other != nullptr; other = other->next_) {
      if (other->state_ == State::Running && needs_pause_of(*other)) return true;
    }
    return false;
  };
  state_ = State::Paused;
  bell->ring();
  wait_while(is_blocked);
  state_ = State::Running;
  moving_ = nullptr;
  bell->ring();
}

/// Attributes and views claim nothing, so a change is made with the lock held.
int Claim::begin_change(const Tensor& tensor, Change change) {
  Claim* const own = own_claim;
  if (own == nullptr) {
    if (Py_IsInitialized() == 0 || PyGILState_Check() == 0 || !any()) return 0;
    const Use use = writes(tensor);
    Claim brief(use, Kind::Change);
    brief.pause_others(tensor, change);
    return 0;
  }
  const auto is_meant = [&](const Use& use) {
    return use.writes && owner_of(*use.tensor).is_same(owner_of(tensor));
  };
  // Any other tensor is one that the call has made.
  if (!any_use(own->uses_, is_meant)) return 0;
  const bool takes_lock = PyGILState_Check() == 0;
  if (takes_lock) take_gil();
  own->pause_others(tensor, change);
  return takes_lock ? kTookLock : 0;
}

void Claim::forget_other_threads() {
  first_ = own_claim;
  if (first_ != nullptr) first_->next_ = nullptr;
  std::construct_at(bell);
  ReleasedGil::forget_other_threads();
}

void Claim::install_hooks() {
  bell = new Bell;
  pthread_atfork(nullptr, nullptr, forget_other_threads);
  detail::set_interpreter_hooks({begin_change, end_change, raise_if_interrupted});
}

Claim::Suspended::Suspended() noexcept : claim_(any() ? own_claim : nullptr) {
  if (claim_ != nullptr) claim_->leave();
}

Claim::Suspended::~Suspended() {
  // A pass may hold the lock of a gradient, which a running one could be waiting for.
  if (claim_ != nullptr) claim_->join(/*waits=*/!claim_->is_pass());
}

}  // namespace rushlight::python
