#pragma once

#include <memory>

#include "core/backend.h"

namespace rushlight::cpu {

std::unique_ptr<Backend> make_backend();

}  // namespace rushlight::cpu
