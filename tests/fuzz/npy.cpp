// Reads an array. What is read must come back the same from the file that Ulna writes for it.
#include "ulna/unstable/npy.h"

#include <algorithm>
#include <cstdlib>

#include "ulna/error.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  ulna::Tensor tensor;
  try {
    tensor = ulna::unstable::parse_npy({reinterpret_cast<const char*>(data), size});
  } catch (const ulna::Error&) {
    return 0;
  }
  const ulna::Tensor again = ulna::unstable::parse_npy(ulna::unstable::to_npy(tensor));
  if (again.type() != tensor.type() || !std::ranges::equal(again.bytes(), tensor.bytes())) std::abort();
  return 0;
}
