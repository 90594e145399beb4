#include "rushlight/streams.h"

#include <gtest/gtest.h>

#include <functional>
#include <vector>

#include "core/backend.h"
#include "core/recorded_work.h"
#include "rushlight/rushlight.h"

namespace rushlight {
namespace {

std::vector<Device> gpus() {
  std::vector<Device> devices = available_devices();
  std::erase(devices, Device(kCPU));
  return devices;
}

TEST(Streams, AGuardedStreamCopiesComputesAndIsWaitedFor) {
  for (const Device device : gpus()) {
    const Stream side(device);
    const Tensor host = empty_pinned({2, 2}, kFloat).fill_(3);
    Tensor result;
    Event done;
    {
      const StreamGuard guard(side);
      EXPECT_EQ(get_current_stream(device), side);
      result = (host.to(device, std::nullopt, true) * 2).to(kCPU, std::nullopt, true);
      done.record(side);
    }
    EXPECT_EQ(get_current_stream(device), get_default_stream(device));
    done.synchronize();
    EXPECT_TRUE(is_pinned(result));
    EXPECT_EQ(result.sum().item<float>(), 24);
  }
}

TEST(Streams, WhatTouchesAStreamCannotBeRecorded) {
  for (const Device device : gpus()) {
    const Stream side(device);
    const Tensor host = empty_pinned({4}, kFloat);
    const Tensor remote = zeros({4}, device);
    Event event;
    event.record(side);
    const std::function<void()> calls[] = {[&] { Event(true).record(side); },
                                           [&] { event.synchronize(); },
                                           [&] { side.wait_event(event); },
                                           [&] { side.synchronize(); },
                                           [&] { side.query(); },
                                           [&] { remote.copy_(host, true); },
                                           [&] { host.copy_(remote, true); }};
    for (const auto& call : calls) EXPECT_THROW(backend_for(device).record(call), NotRecordable);
  }
}

TEST(Streams, RecordedWorkIsReplayedInTheCurrentStream) {
  for (const Device device : gpus()) {
    const Tensor count = zeros({4}, device).add_(1);
    const auto work = backend_for(device).record([&] {
      for (int i = 0; i < 5; ++i) count.add_(1);
    });
    const Stream side(device);
    side.wait_stream(get_current_stream(device));
    const StreamGuard guard(side);
    work->replay();
    EXPECT_EQ(count.mul_(2).sum().item<float>(), 48);
  }
}

}  // namespace
}  // namespace rushlight
