#pragma once

// Keeping Python's threads from changing tensors under each other. A call claims its tensors before
// it gives up the interpreter's lock, and first waits for earlier calls that write what it uses or
// use what it writes. The lock guards all claims, so a program with one thread pays next to
// nothing.

#include <Python.h>

#include <cstdint>
#include <vector>

#include "gil.h"
#include "rushlight/interpreter.h"

namespace rushlight::python {

/// What a call does with one tensor, or with none if that is null.
struct Use {
  const Tensor* tensor = nullptr;
  bool writes = false;
};

using Uses = ArrayRef<Use>;

inline Use reads(const Tensor& tensor) { return {&tensor}; }
inline Use reads(const Operand& operand) {
  return operand.is_tensor() ? reads(operand.tensor()) : Use();
}
inline Use writes(const Tensor& tensor) { return {&tensor, true}; }
/// Leaves out undefined tensors.
void append_reads(std::vector<Use>& uses, TensorList tensors);

/// It is made and destroyed with the lock held, and its uses outlive it.
class Claim {
 public:
  enum class Kind : std::uint8_t {
    Call,
    /// A backward pass, which may also reach any tensor or storage that C++ holds.
    Pass,
    /// The same for a replay. It has checked its tensors already, and so cannot wait.
    Replay,
    /// A change of the written tensors' form or history.
    Change,
  };

  explicit Claim(Uses uses, Kind kind = Kind::Call);
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim();

  /// Whether any thread has one.
  static bool any() { return first_ != nullptr; }

  /// Sets aside the thread's claim while Python code runs, which may wait for any other thread.
  class Suspended {
   public:
    Suspended() noexcept;
    Suspended(const Suspended&) = delete;
    Suspended& operator=(const Suspended&) = delete;
    ~Suspended();

   private:
    Claim* claim_;
  };

  /// Tells the library how to reach the claims, and how to hear of Ctrl-C.
  static void install_hooks();

 private:
  enum class State : std::uint8_t { Queued, Running, Paused };

  void join(bool waits) noexcept;
  void leave() noexcept;

  bool is_pass() const { return kind_ == Kind::Pass || kind_ == Kind::Replay; }
  bool changes_history() const;
  bool disturbs(const Claim& other) const;
  bool needs_pause_of(const Claim& other) const;
  void pause_others(const Tensor& tensor, detail::Change change);

  static int begin_change(const Tensor& tensor, detail::Change change);
  static void forget_other_threads();

  /// All threads' claims but the suspended ones, oldest first.
  static inline Claim* first_ = nullptr;
  Claim* next_ = nullptr;

  Uses uses_;
  Kind kind_;
  State state_ = State::Queued;
  bool is_recorded_ = false;
  /// Whether C++ held a written tensor when the call began, so that a pass could reach it.
  bool is_reachable_ = false;
  /// While it is paused, the tensor whose storage is to move, if any.
  const Tensor* moving_ = nullptr;
  /// Any that the thread had before, which Python code has interrupted.
  Suspended outer_;
};

/// Runs `work` on the tensors, and lets other threads run meanwhile unless it `is_small`.
template <class Work>
auto work_on(Uses uses, bool is_small, const Work& work) {
  if (is_small && !Claim::any()) return work();
  const Claim claim(uses);
  return is_small ? work() : without_gil(work);
}

/// For a pass over one tensor.
template <class Work>
auto work_on(const Tensor& tensor, const Work& work) {
  return work_on({reads(tensor)}, is_small_cpu(tensor), work);
}

/// For work that may take long whatever the sizes.
template <class Work>
auto without_gil(Uses uses, const Work& work) {
  return work_on(uses, /*is_small=*/false, work);
}

/// Spans a call of Python code from the library, on any thread.
class Reentry {
 private:
  HeldGil lock_;
  Claim::Suspended suspended_;
};

}  // namespace rushlight::python
