#pragma once

#include "rushlight/tensor.h"

namespace rushlight::ops {

/// `write_result` for each pair. No element is written unless all the outputs are fit and apart.
void write_results(TensorList outputs, TensorList results);

}  // namespace rushlight::ops
