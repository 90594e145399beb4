#include "core/modes.h"

namespace rushlight {

constinit thread_local ThreadModes thread_modes;

}  // namespace rushlight
