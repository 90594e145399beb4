#include "core/stream_uses.h"

#include <algorithm>
#include <utility>

#include "core/stream_control.h"
#include "rushlight/error.h"

namespace rushlight {

void StreamUses::Use::mark_end() {
  if (end == nullptr) end = control->mark(stream, false);
}

void StreamUses::add(StreamControl& control, StreamId stream, std::shared_ptr<Marker> end) {
  const std::lock_guard lock(mutex_);
  // A stream runs in order, so its latest use outlasts the others.
  std::erase_if(uses_,
                [&](const Use& use) { return use.control == &control && use.stream == stream; });
  uses_.push_back({&control, stream, std::move(end)});
}

void StreamUses::mark_ends() noexcept {
  const std::lock_guard lock(mutex_);
  for (Use& use : uses_) {
    try {
      use.mark_end();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): `settle` tries again.
    }
  }
}

bool StreamUses::settle(bool wait) noexcept {
  const std::lock_guard lock(mutex_);
  std::erase_if(uses_, [wait](Use& use) {
    try {
      use.mark_end();
      if (wait) use.end->wait();
      return wait || use.end->is_passed();
    } catch (const DeviceError&) {
      return true;
    } catch (const std::exception&) {
      return false;
    }
  });
  return uses_.empty();
}

}  // namespace rushlight
