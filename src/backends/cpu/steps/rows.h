// Steps whose work is many independent rows.
#pragma once

#include "backends/cpu/lowering.h"

namespace ulna::cpu {

/// A step that shares `count` independent items among threads, as `run(frame, items)`.
void add_shared_step(Lowering& lowering, const Fusion& fusion, std::string kernel,
                     std::vector<ir::ValueId> inputs, Size count, Size cycles,
                     std::function<void(const Frame&, Interval)> run);

/// A step that runs `kernel` on rows of floats. Inputs after the first are its scale and bias.
void add_row_step(Lowering& lowering, const Fusion& fusion, const Kernel<RowArgs>& kernel,
                  std::vector<ir::ValueId> inputs, RowArgs args);

}  // namespace ulna::cpu
