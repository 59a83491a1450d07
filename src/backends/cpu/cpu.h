#pragma once

#include "backend/backend.h"
#include "backends/cpu/kernels/table.h"

namespace ulna::cpu {

/// The backend that runs `kernels`, which must outlive it, on the process's thread pool.
std::unique_ptr<backend::Backend> make_backend(const Kernels& kernels, bool has_mixed_cores);

}  // namespace ulna::cpu
