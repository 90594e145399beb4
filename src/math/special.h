#pragma once

// The bodies of the maps of ops/special.toml.

#include "math/error_function.h"
#include "math/gamma.h"
#include "math/hypergeometric.h"
#include "math/incomplete_gamma.h"
#include "math/probability.h"
#include "math/zeta.h"
