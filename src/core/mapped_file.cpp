#include "core/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>

#include "core/arithmetic.h"
#include "core/error.h"
#include "core/memory.h"

namespace ulna {
namespace {

struct Unmap {
  std::size_t size;
  void operator()(const void* address) const { munmap(const_cast<void*>(address), size); }
};

struct OpenFile {
  int descriptor;
  ~OpenFile() {
    if (descriptor >= 0) close(descriptor);
  }
};

[[noreturn]] void fail_to_read(const std::filesystem::path& path, std::string_view reason) {
  fail(ErrorKind::io, "cannot read {}: {}", path.string(), reason);
}

}  // namespace

SharedBytes map_file(const std::filesystem::path& path, Paging paging) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const OpenFile file{open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  struct stat status{};
  if (file.descriptor < 0 || fstat(file.descriptor, &status) != 0) {
    fail_to_read(path, std::generic_category().message(errno));
  }
  if (S_ISDIR(status.st_mode)) fail_to_read(path, "it is a directory");
  if (!S_ISREG(status.st_mode)) fail_to_read(path, "it is not a regular file");
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size == 0) return {};

  const void* address =
      mmap(nullptr, size, PROT_READ, MAP_PRIVATE | (paging == Paging::resident ? MAP_POPULATE : 0),
           file.descriptor, 0);
  if (address == MAP_FAILED) fail_to_read(path, std::generic_category().message(errno));
  return {{static_cast<const std::byte*>(address), size}, std::shared_ptr<const void>(address, Unmap{size})};
}

void release_file_pages(const Tensor& tensor) {
  const Unmap* mapping = std::get_deleter<Unmap>(tensor.owner());
  static const auto page_size = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::span<const std::byte> bytes = tensor.bytes();
  if (mapping == nullptr || bytes.size() < page_size) return;
  // Reading a page may have brought in a huge page's worth around it, which is worth undoing for a large
  // tensor.
  const std::size_t unit = bytes.size() >= huge_page_size / 8 ? huge_page_size : page_size;
  auto* file = static_cast<std::byte*>(const_cast<void*>(tensor.owner().get()));
  const auto offset = static_cast<std::size_t>(bytes.data() - file);
  const std::size_t first = offset / unit * unit;
  madvise(file + first, std::min(round_up(offset + bytes.size(), unit), mapping->size) - first,
          MADV_DONTNEED);
}

}  // namespace ulna
