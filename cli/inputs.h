#pragma once

#include <span>
#include <vector>

#include "arguments.h"

namespace ulna::cli {

/// What becomes of an input that the command line does not give.
enum class Missing { refuse, make_random };

/// The tensors for the model's inputs, in its order.
std::vector<Tensor> gather_inputs(std::span<const Port> ports, const Arguments& arguments, Missing missing);

}  // namespace ulna::cli
