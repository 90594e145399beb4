#pragma once

#include <memory>

#include "rushlight/export.h"

namespace rushlight::detail {

/// A flag that compiled functions guard on: a trace that read it is replayed only while it lives
/// and has the same value.
class RUSHLIGHT_API TracedFlag {
 public:
  enum class State : unsigned char { Off, On, Gone };

  explicit TracedFlag(bool value);
  /// The copy is a flag of its own.
  TracedFlag(const TracedFlag& other) : TracedFlag(other.get()) {}
  TracedFlag& operator=(const TracedFlag&) = delete;
  ~TracedFlag() { *state_ = State::Gone; }

  bool get() const;
  void set(bool value);

 private:
  std::shared_ptr<State> state_;
};

}  // namespace rushlight::detail
