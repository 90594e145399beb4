#pragma once

// The bodies of the maps of ops/bessel.toml.

#include "math/airy.h"
#include "math/modified_bessel.h"
#include "math/ordinary_bessel.h"
