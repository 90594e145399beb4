#pragma once

// The body of every map operator: a function in `rushlight::math` with the operator's name, whose
// arguments all have one type, either lanes or a `Complex` of them. It returns that type, the real
// type, or a mask.

#include "math/arithmetic.h"
#include "math/complex_functions.h"
#include "math/division.h"
#include "math/exponential.h"
#include "math/logarithm.h"
#include "math/trigonometric.h"
