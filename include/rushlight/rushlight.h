#pragma once

// The whole public API.

#include "rushlight/creation.h"
#include "rushlight/devices.h"
#include "rushlight/error.h"
#include "rushlight/generated/functions.h"
#include "rushlight/io.h"
#include "rushlight/operators.h"
#include "rushlight/random.h"
#include "rushlight/tensor.h"
