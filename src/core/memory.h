// Blocks of aligned host memory.
#pragma once

#include <cstddef>
#include <memory>

#include "ulna/tensor.h"

namespace ulna {

/// A cache line, which is also the widest vector.
inline constexpr std::size_t memory_alignment = 64;

/// Uninitialised bytes. Throws a `limit` error if there are not that many to be had.
std::shared_ptr<std::byte> allocate(std::size_t size);

/// A tensor whose every element the caller will write.
Tensor uninitialised_tensor(TensorType type);

}  // namespace ulna
