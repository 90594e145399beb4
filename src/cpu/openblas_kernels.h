#pragma once

namespace rushlight::cpu {

/// Makes OpenBLAS use kernels that fit this processor. No thread may be inside it.
void correct_openblas_kernels();

}  // namespace rushlight::cpu
