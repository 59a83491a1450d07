#pragma once

#include "backends/cpu/tasks/task.h"

namespace ulna::cpu {

/// For a fusion that is nothing but an epilogue. Its output may overwrite an input of the same shape and
/// size.
std::unique_ptr<Task> prepare_elementwise(const Context& context, const Fusion& fusion);

/// Flips the top bit of each byte of its inputs, which have these sizes, into the output in the same
/// position.
std::unique_ptr<Job> make_flip_job(const Kernels& kernels, std::vector<Size> sizes);

}  // namespace ulna::cpu
