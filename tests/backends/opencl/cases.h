#pragma once

#include "backends/cases.h"

namespace ulna::testing {

/// Cases for what the opencl backend does in its own way.
std::span<const Family> opencl_families();

}  // namespace ulna::testing
