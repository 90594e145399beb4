#pragma once

namespace rushlight::cpu {

/// Whether that many threads can be inside the BLAS at once without its taking more memory.
///
/// OpenBLAS maps a buffer for each caller and keeps it. If that fails, it tries for ever or ends
/// the process, so it is made to map them here, and only where there is room. Throws an
/// `OutOfMemoryError` if there is none for the first.
bool has_blas_buffers(int callers);

}  // namespace rushlight::cpu
