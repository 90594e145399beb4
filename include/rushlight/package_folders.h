#pragma once

// Lets a binding say where its language keeps packages. It may change in any release.

#include <string>
#include <vector>

#include "rushlight/export.h"

namespace rushlight::detail {

/// The folders in which NVIDIA's wheels are then looked for first, in this order. Call it once.
RUSHLIGHT_API void set_package_folders(std::vector<std::string> folders);

}  // namespace rushlight::detail
