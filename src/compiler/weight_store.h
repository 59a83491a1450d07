#pragma once

#include <mutex>
#include <unordered_map>

#include "compiler/disk_cache.h"
#include "compiler/memory_budget.h"
#include "core/function_ref.h"
#include "graph/ref.h"

namespace ulna::compiler {

using PackedWeights = std::shared_ptr<const std::byte>;

/// Constants in the layouts that kernels want, packed once and shared by all of a model's plans.
class WeightStore {
 public:
  explicit WeightStore(MemoryBudget memory = MemoryBudget()) : memory_(std::move(memory)) {}

  /// The `size` aligned bytes that `pack` makes from `sources`. `layout` must name the packing and everything
  /// else that it depends on. `pack` is given zeroed memory, and afterwards the sources' file pages are let
  /// go.
  PackedWeights get(ir::Tensors sources, std::string_view layout, std::size_t size,
                    FunctionRef<void(std::byte*)> pack);

  /// The same for bytes that take long to make, and so are also kept on disk. There `layout` stands for all
  /// that the packing depends on besides the sources, the instruction set included.
  PackedWeights get_cached(ir::Tensors sources, std::string_view layout, std::size_t size,
                           FunctionRef<void(std::byte*)> pack);

  /// The same for `size` bytes that `make` puts on a device.
  template <typename T>
  std::shared_ptr<const T> get_object(ir::Tensors sources, std::string_view layout, std::size_t size,
                                      FunctionRef<std::shared_ptr<const T>()> make) {
    return std::reinterpret_pointer_cast<const T>(find_or_make(
        sources, layout, size, [&] { return std::reinterpret_pointer_cast<const std::byte>(make()); }));
  }

  /// The bytes that the store holds.
  std::size_t size() const;
  /// Gives back the rest of the last huge page, for when no more is about to be packed.
  void trim();
  /// Lets go of what was packed from constants that no longer exist, and returns its size.
  std::size_t drop_orphans();
  /// Lets go of everything. Plans keep what they use.
  void clear();

 private:
  /// Identifies a constant without keeping it alive: one that was folded for a single plan must die with it.
  struct Source {
    explicit Source(const Tensor& tensor);
    bool is(const Tensor& tensor) const;
    bool is_gone() const { return owned && owner.expired(); }

    const std::byte* data;
    TensorType type;
    std::weak_ptr<const void> owner;
    bool owned;
  };

  struct Entry {
    std::vector<Source> sources;
    std::string layout;
    PackedWeights packed;
    std::size_t size;
  };

  PackedWeights find_or_make(ir::Tensors sources, std::string_view layout, std::size_t size,
                             FunctionRef<PackedWeights()> make);
  PackedWeights pack_anew(std::size_t size, FunctionRef<void(std::byte*)> pack);
  std::shared_ptr<std::byte> carve(std::size_t size);
  void sweep();

  MemoryBudget memory_;
  mutable std::mutex mutex_;
  std::optional<DiskCache> disk_ = DiskCache::from_environment();
  /// By the address of the first source.
  std::unordered_multimap<const std::byte*, Entry> entries_;
  std::shared_ptr<std::byte> block_;
  std::span<std::byte> rest_of_block_;
  std::size_t size_ = 0;
  std::size_t size_after_sweep_ = 0;
  std::size_t size_after_trim_ = 0;
};

}  // namespace ulna::compiler
