#pragma once

#include <cstdint>

#include "core/function_ref.h"

namespace rushlight::cpu {

/// The threads that one call may use. At first it is the number of cores that the affinity mask and
/// the control group's quota allow, or OMP_NUM_THREADS if that is less.
int thread_count();
/// Also tells OpenBLAS, if that is the BLAS. Throws unless `count` is positive.
void set_thread_count(int count);

/// Calls `body` on ranges that together cover [0, count), each starting at a multiple of `grain`,
/// which should be worth some 10 microseconds. If `body` throws, one of its exceptions is rethrown
/// here once all calls have ended.
///
/// The caller does all of the work, in one call, if there are fewer than two grains or the threads
/// are taken, as they are in a nested call. So a result must not depend on how the range is cut.
void parallel_for(std::int64_t count, std::int64_t grain,
                  FunctionRef<void(std::int64_t begin, std::int64_t end)> body);

}  // namespace rushlight::cpu
