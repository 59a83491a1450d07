// Arm's TOSA reference model, which is a program of its own.
#pragma once

#include <filesystem>

#include "graph/ref.h"

namespace ulna::tosa {

/// The program that ULNA_TOSA_REFERENCE_MODEL names, or else the one on the PATH. If there is none, the
/// `device` error says how to install it.
std::filesystem::path find_reference_model();

/// Runs a file from `write_numbered`, and gives its outputs in whatever types the program saves them.
std::vector<Tensor> run_reference_model(const std::filesystem::path& program, std::string_view file,
                                        ir::Tensors inputs, std::size_t output_count);

}  // namespace ulna::tosa
