#pragma once

// The whole public API.

#include "rushlight/autocast.h"
#include "rushlight/autograd.h"
#include "rushlight/combining.h"
#include "rushlight/compile.h"
#include "rushlight/creation.h"
#include "rushlight/devices.h"
#include "rushlight/error.h"
#include "rushlight/files.h"
#include "rushlight/function.h"
#include "rushlight/generated/functions.h"
#include "rushlight/histogram.h"
#include "rushlight/indexing.h"
#include "rushlight/io.h"
#include "rushlight/nn.h"
#include "rushlight/operators.h"
#include "rushlight/optim.h"
#include "rushlight/precision.h"
#include "rushlight/random.h"
#include "rushlight/streams.h"
#include "rushlight/tensor.h"
