#pragma once

// Changes to a program that leave what it does to all but its temporary buffers as it was.

#include "compile/program.h"

namespace rushlight::tracing {

/// Turns loads of buffers that hold one number into constants.
void propagate_constants(Program& program);
void remove_repeated_work(Program& program);
void remove_dead_work(Program& program);
/// Turns a GPU's `linear` of one row into a pass, if a map reads its result next.
void open_vector_products(Program& program);
/// Merges passes wherever their back end gains by it.
void fuse_passes(Program& program);

inline void optimize(Program& program) {
  propagate_constants(program);
  remove_repeated_work(program);
  remove_dead_work(program);
  open_vector_products(program);
  fuse_passes(program);
  remove_dead_work(program);
}

}  // namespace rushlight::tracing
