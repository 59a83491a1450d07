#include "dma_buf.h"

#include <fcntl.h>
#include <linux/dma-buf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>

#include "internal.h"
#include "ulna/unstable/dma_buf.h"

namespace armnn {

DmaBuf::DmaBuf(int descriptor, const ulna::TensorType& type, bool is_written, const ulna::Session& session)
    : is_written_(is_written) {
  const auto refusal = [&](std::string_view reason) {
    return MemoryImportException(
        text("the DmaBuf with the descriptor {} cannot be used: {}", descriptor, reason));
  };
  struct stat status{};
  if (fstat(descriptor, &status) != 0) throw refusal(std::generic_category().message(errno));
  // Older kernels give a dma-buf no size, but then refuse to map more than it has.
  if ((status.st_size != 0 || S_ISREG(status.st_mode)) && std::cmp_less(status.st_size, type.byte_size()))
    throw refusal(text("it has {} bytes, and {} needs {}", status.st_size, type, type.byte_size()));
  tensor_ = ulna::unstable::try_importing_dma_buf(session, type, descriptor);
  if (tensor_) return;
  void* memory =
      mmap(nullptr, type.byte_size(), PROT_READ | (is_written ? PROT_WRITE : 0), MAP_SHARED, descriptor, 0);
  if (memory == MAP_FAILED) throw refusal(std::generic_category().message(errno));
  tensor_ = ulna::Tensor::borrow(type, memory);
  descriptor_ = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  if (descriptor_ >= 0) return;
  munmap(memory, type.byte_size());
  throw refusal("the process has too many open files");
}

// NOLINTNEXTLINE(bugprone-exception-escape): a mapped tensor is on the host, and writable.
DmaBuf::~DmaBuf() {
  if (descriptor_ < 0) return;
  munmap(tensor_.mutable_bytes().data(), tensor_.bytes().size());
  close(descriptor_);
}

/// Other shared memory, such as a memfd, does not know the request and needs none.
void DmaBuf::synchronise(std::uint64_t moment) const {
  dma_buf_sync request{moment | (is_written_ ? DMA_BUF_SYNC_RW : DMA_BUF_SYNC_READ)};
  while (descriptor_ >= 0 && ioctl(descriptor_, DMA_BUF_IOCTL_SYNC, &request) != 0 &&
         (errno == EINTR || errno == EAGAIN)) {
  }
}

DmaBuf::Access::Access(std::shared_ptr<const DmaBuf> buffer) : buffer_(std::move(buffer)) {
  buffer_->synchronise(DMA_BUF_SYNC_START);
}
DmaBuf::Access::~Access() { buffer_->synchronise(DMA_BUF_SYNC_END); }

}  // namespace armnn
