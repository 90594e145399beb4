#pragma once

// The bodies of the maps of ops/elementary.toml.

#include "math/complex_functions.h"
#include "math/exponential.h"
#include "math/logarithm.h"
#include "math/power.h"
