// The operators that the backend has kernels for, by family.
#pragma once

#include "backends/cpu/lowering.h"

namespace ulna::cpu {

std::span<const Rule> conv_rules();
std::span<const Rule> conv_transpose_rules();
std::span<const Rule> matmul_rules();
std::span<const Rule> attention_rules();
std::span<const Rule> normalize_rules();
std::span<const Rule> elementwise_rules();
std::span<const Rule> movement_rules();
std::span<const Rule> reduction_rules();
std::span<const Rule> resize_rules();
std::span<const Rule> sequence_rules();
std::span<const Rule> scalar_rules();
std::span<const Rule> gather_rules();
std::span<const Rule> integer_lstm_rules();
std::span<const Rule> detection_rules();

}  // namespace ulna::cpu
