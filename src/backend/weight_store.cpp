#include "backend/weight_store.h"

#include <cstring>

#include "core/mapped_file.h"
#include "core/memory.h"

namespace ulna::backend {

WeightStore::Source::Source(const Tensor& tensor)
    : data(tensor.bytes().data()),
      type(tensor.type()),
      owner(tensor.owner()),
      owned(tensor.owner() != nullptr) {}

bool WeightStore::Source::is(const Tensor& tensor) const {
  return data == tensor.bytes().data() && type == tensor.type() && !is_gone();
}

PackedWeights WeightStore::get(ir::Tensors sources, std::string_view layout, std::size_t size,
                               FunctionRef<void(std::byte*)> pack) {
  const std::scoped_lock lock(mutex_);
  const std::byte* key = sources[0].bytes().data();
  for (auto [found, last] = entries_.equal_range(key); found != last; ++found) {
    const Entry& entry = found->second;
    if (entry.layout == layout && std::ranges::equal(entry.sources, sources, &Source::is))
      return entry.packed;
  }
  // Sweeping whenever the store has grown by half bounds both the waste and the time spent sweeping.
  if (size_ > size_after_sweep_ + size_after_sweep_ / 2) drop_orphans();

  const std::shared_ptr<std::byte> packed = allocate(size);
  std::memset(packed.get(), 0, size);
  pack(packed.get());
  for (const Tensor& source : sources) release_file_pages(source);
  entries_.emplace(
      key, Entry{std::vector<Source>(sources.begin(), sources.end()), std::string(layout), packed, size});
  size_ += size;
  return packed;
}

std::size_t WeightStore::size() const {
  const std::scoped_lock lock(mutex_);
  return size_;
}

void WeightStore::drop_orphans() {
  std::erase_if(entries_, [this](const auto& item) {
    const bool orphan = std::ranges::any_of(item.second.sources, &Source::is_gone);
    if (orphan) size_ -= item.second.size;
    return orphan;
  });
  size_after_sweep_ = size_;
}

}  // namespace ulna::backend
