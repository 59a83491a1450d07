// What Ulna will not go past, so that a stranger's file cannot exhaust the machine. To pass a limit is an
// Error of the kind `limit`.
#pragma once

#include <cstdint>

namespace ulna {

/// Each holds for the whole process, and starts as its environment variable says, such as
/// ULNA_MAX_TENSOR_BYTES.
enum class Limit {
  /// Of one tensor. The default is 4 GiB.
  tensor_bytes,
  /// Of all the tensors, packed weights and workspaces that Ulna has allocated. The default is the machine's
  /// memory.
  total_bytes,
  /// The default is 8, which is also the most.
  rank,
  /// Of a model, in which a function or subgraph counts each time that it is used. The default is 1,000,000.
  nodes,
  /// Of functions and subgraphs. The default is 64, and the most 256.
  nesting,
  /// Of a picture that the command reads. The default is 2^28.
  picture_pixels,
};

std::int64_t limit(Limit which);
void set_limit(Limit which, std::int64_t value);

}  // namespace ulna
