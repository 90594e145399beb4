#pragma once

#include "core/backend.h"

namespace rushlight {

/// Throws a `DeviceError` that says why if there is no such device.
void check_exists(Device device);

/// Null until the device is first used, so that asking about a GPU does not start it.
Backend* backend_if_started(Device device);

}  // namespace rushlight
