#pragma once

// The bodies of the maps of ops/angles.toml.

#include "math/complex_trigonometric.h"
#include "math/exponential.h"
#include "math/logarithm.h"
#include "math/trigonometric.h"
