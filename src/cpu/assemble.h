#pragma once

#include "core/plans/assembly.h"

namespace rushlight::cpu {

void assemble(const AssemblyPlan& plan);

}  // namespace rushlight::cpu
