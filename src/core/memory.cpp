#include "core/memory.h"

#include <sys/mman.h>

#include <cstdlib>

#include "core/error.h"

namespace ulna {

std::shared_ptr<std::byte> allocate(std::size_t size) {
  const bool huge = size >= huge_page_size;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? huge_page_size : memory_alignment, std::max<std::size_t>(size, 1)) !=
      0) {
    fail(ErrorKind::limit, "out of memory: could not allocate {} bytes", size);
  }
  if (huge) madvise(memory, size - size % huge_page_size, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(memory), [](std::byte* block) { std::free(block); }};
}

Tensor uninitialised_tensor(TensorType type) {
  std::shared_ptr<std::byte> memory = allocate(type.byte_size());
  void* data = memory.get();
  return Tensor::borrow(std::move(type), data, std::move(memory));
}

}  // namespace ulna
