#include "backends/opencl/lowering.h"

namespace ulna::opencl {

std::string to_string(const Tile& tile) {
  return text("{}x{} in {}x{}{}{}", tile.rows, tile.columns, tile.group_y, tile.group_x,
              tile.split > 1 ? text(" split {}", tile.split) : "",
              tile.unroll > 1 ? text(" unroll {}", tile.unroll) : "");
}

Constant Lowering::shared(ir::Tensors sources, std::string_view layout, const TensorType& type,
                          FunctionRef<Tensor()> make) {
  // A session may have several devices.
  const std::string key = text("{} as {} on {}", layout, type, reinterpret_cast<std::uintptr_t>(&slabs_));
  return weights_.get_object<Buffer>(sources, key, type.byte_size(), [&] { return upload(make()); });
}

Constant Lowering::constant(ir::ValueId value) {
  const Tensor& tensor = graph.value(value).constant;
  return shared({&tensor, 1}, "unchanged", {tensor.dtype(), tensor.shape()}, [&] { return tensor; });
}

Place Lowering::add_scratch(std::size_t size) {
  scratch_sizes_.push_back(size);
  return {static_cast<ir::ValueId>(storage.size() + scratch_sizes_.size() - 1)};
}

std::vector<std::size_t> Lowering::slot_sizes() const {
  std::vector<std::size_t> sizes;
  sizes.reserve(storage.size() + scratch_sizes_.size());
  for (ir::ValueId value = 0; value < std::ssize(storage); ++value)
    sizes.push_back(storage[value].is_stored && !storage[value].piece && !graph.value(value).constant
                        ? stored_bytes(value)
                        : 0);
  sizes.insert(sizes.end(), scratch_sizes_.begin(), scratch_sizes_.end());
  return sizes;
}

const Rule* rule_for(const ir::Node& node) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Rule*> rules;
    for (const std::span<const Rule> family :
         {elementwise_rules(), movement_rules(), product_rules(), window_rules(), line_rules(),
          recurrent_rules(), attention_rules(), quantized_attention_rules(), decoder_rules(),
          sampling_rules(), scatter_rules(), winograd_rules()}) {
      for (const Rule& rule : family) rules[rule.op] = &rule;
    }
    return rules;
  }();
  const auto found = by_name.find(node.op.name());
  return found == by_name.end() ? nullptr : found->second;
}

Tensor derived_constant(compiler::WeightStore& weights, ir::Tensors sources, std::string_view layout,
                        const TensorType& type, FunctionRef<void(const Tensor&)> fill) {
  const compiler::PackedWeights bytes =
      weights.get(sources, layout, type.byte_size(),
                  [&](std::byte* memory) { fill(Tensor::borrow(type, static_cast<void*>(memory))); });
  return Tensor::borrow(type, static_cast<const void*>(bytes.get()), bytes);
}

std::vector<Tile> group_sizes(const Device& device, std::int64_t items) {
  // Small groups spread little work over more of the device.
  const bool is_small = items < 256 * device.compute_units;
  std::vector<Tile> tiles;
  for (const std::int32_t size : {is_small ? 64 : 128, is_small ? 128 : 64, 256, 32, 16}) {
    if (size <= device.most_group_size) tiles.push_back({.group_x = size});
  }
  if (tiles.empty()) tiles.emplace_back();
  return tiles;
}

}  // namespace ulna::opencl
