#pragma once

// OpenBLAS maps a buffer for each caller and for each of its own threads, and keeps them. If it
// gets no memory, it tries for ever or ends the process. So it is made to take that here, and only
// where there is room. Callers have a `ForkDelay`.

namespace rushlight::cpu {

/// Whether that many threads can be inside the BLAS at once without its taking more memory. Throws
/// an `OutOfMemoryError` if not even one can.
bool has_blas_buffers(int callers);

/// A fork ends the BLAS's threads in both processes, and its next use starts them again. This does
/// so now, or throws an `OutOfMemoryError`.
void revive_blas_threads();

/// Or as many as there is room for. Each call of the BLAS reads the setting once, so a change by
/// another thread costs it time at worst.
void set_blas_threads(int count) noexcept;

/// Whether there is room for the table with which a call shares out its work.
bool can_share_blas_call() noexcept;

}  // namespace rushlight::cpu
