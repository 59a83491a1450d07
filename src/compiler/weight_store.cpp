#include "compiler/weight_store.h"

#include <cstring>

#include "core/arithmetic.h"
#include "core/mapped_file.h"
#include "core/memory.h"

namespace ulna::compiler {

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
  return find_or_make(sources, layout, size, [&] { return pack_anew(size, pack); });
}

PackedWeights WeightStore::get_cached(ir::Tensors sources, std::string_view layout, std::size_t size,
                                      FunctionRef<void(std::byte*)> pack) {
  // Anything smaller is packed in less time than a file takes.
  constexpr std::size_t smallest = std::size_t{256} << 10;
  if (!disk_ || size < smallest || memory_.is_managed()) return get(sources, layout, size, pack);
  return find_or_make(sources, layout, size, [&]() -> PackedWeights {
    CacheKey key;
    for (const Tensor& source : sources) {
      const Quantization& quantization = source.quantization();
      key.add(text("{} of {}", layout, source.type())).add(source.bytes());
      key.add(std::as_bytes(quantization.scales())).add(std::as_bytes(quantization.zero_points()));
    }
    if (const std::optional<SharedBytes> found = disk_->find(key); found && found->bytes.size() == size)
      return {found->owner, found->bytes.data()};
    PackedWeights packed = pack_anew(size, pack);
    disk_->store(key, {packed.get(), size});
    return packed;
  });
}

PackedWeights WeightStore::pack_anew(std::size_t size, FunctionRef<void(std::byte*)> pack) {
  const std::shared_ptr<std::byte> packed = carve(size);
  std::memset(packed.get(), 0, size);
  pack(packed.get());
  return packed;
}

PackedWeights WeightStore::find_or_make(ir::Tensors sources, std::string_view layout, std::size_t size,
                                        FunctionRef<PackedWeights()> make) {
  const std::scoped_lock lock(mutex_);
  const std::byte* key = sources.empty() ? nullptr : sources[0].bytes().data();
  for (auto [found, last] = entries_.equal_range(key); found != last; ++found) {
    const Entry& entry = found->second;
    if (entry.layout == layout && std::ranges::equal(entry.sources, sources, &Source::is))
      return entry.packed;
  }
  // Sweeping whenever the store has grown by half bounds both the waste and the time spent sweeping.
  if (size_ > size_after_sweep_ + size_after_sweep_ / 2) sweep();

  PackedWeights packed = make();
  for (const Tensor& source : sources) release_file_pages(source);
  entries_.emplace(
      key, Entry{std::vector<Source>(sources.begin(), sources.end()), std::string(layout), packed, size});
  size_ += size;
  return packed;
}

// Entries lie one after another in large blocks, so that a run streams through them in order, on huge pages.
std::shared_ptr<std::byte> WeightStore::carve(std::size_t size) {
  if (memory_.is_managed()) return memory_.allocate(size);
  size = round_up(size, memory_alignment);
  if (!block_ || size > rest_of_block_.size()) {
    constexpr std::size_t small_block = std::size_t{256} << 10;
    const std::size_t block_size =
        size_ + size <= small_block ? small_block : round_up(std::max(size, size_ / 2), huge_page_size);
    release_pages(rest_of_block_);
    block_ = allocate(block_size);
    rest_of_block_ = {block_.get(), block_size};
  }
  std::byte* start = rest_of_block_.data();
  rest_of_block_ = rest_of_block_.subspan(size);
  return {block_, start};
}

void WeightStore::trim() {
  const std::scoped_lock lock(mutex_);
  // A small model keeps its one huge page, which is worth more to it than the memory.
  if (size_ > huge_page_size && std::exchange(size_after_trim_, size_) != size_)
    release_pages(rest_of_block_);
}

std::size_t WeightStore::size() const {
  const std::scoped_lock lock(mutex_);
  return size_;
}

void WeightStore::clear() {
  const std::scoped_lock lock(mutex_);
  entries_.clear();
  size_ = size_after_sweep_ = 0;
}

std::size_t WeightStore::drop_orphans() {
  const std::scoped_lock lock(mutex_);
  const std::size_t before = size_;
  sweep();
  return before - size_;
}

void WeightStore::sweep() {
  std::erase_if(entries_, [this](const auto& item) {
    const bool orphan = std::ranges::any_of(item.second.sources, &Source::is_gone);
    if (orphan) size_ -= item.second.size;
    return orphan;
  });
  size_after_sweep_ = size_;
}

}  // namespace ulna::compiler
