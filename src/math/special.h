#pragma once

// The bodies of the maps of ops/special.toml.

#include "math/bessel.h"
#include "math/error_function.h"
#include "math/gamma.h"
#include "math/incomplete_gamma.h"
