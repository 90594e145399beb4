#pragma once

// Neural networks in libtorch's spelling.

#include "rushlight/autograd.h"
#include "rushlight/nn/containers.h"
#include "rushlight/nn/functional.h"
#include "rushlight/nn/init.h"
#include "rushlight/nn/layers.h"
#include "rushlight/nn/module.h"
