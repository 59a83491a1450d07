// A convolution of floats whose taps fall mostly on padding, as the widely dilated ones of DeepLab's pyramid
// do. Each tap is a product of its own, over just the outputs for which it falls on the input.
#pragma once

#include "backends/cpu/tasks/gemm.h"

namespace ulna::cpu {

/// The share of all the taps of all the outputs that fall on the input.
double share_on_input(const Geometry& geometry);

/// `gemm` must multiply floats, have a segment for each tap, and outlive the job.
std::unique_ptr<WindowJob> make_sparse_taps_job(const Task& task, const Operands& operands,
                                                const Geometry& geometry, const Gemm& gemm);

}  // namespace ulna::cpu
