#include "backends/cpu/packing/narrow_weights.h"

#include "backends/cpu/packing/narrow_source.h"
#include "backends/cpu/packing/stored_types.h"
#include "core/arithmetic.h"

namespace ulna::cpu {
namespace {

int bits_in(Narrow format) { return narrow_bits[static_cast<int>(format)]; }

/// A deeper block of the source is cut into several, which repeat its scale.
Size depth_of_blocks(const Kernels& kernels, const NarrowSource& source, bool meets_bytes) {
  if (bits_in(source.format) == 16) return narrow_unit;
  // Where the dot product saturates, a block is summed in shorts.
  const Size deepest = meets_bytes && kernels.dot_saturates ? 2 * narrow_unit : deepest_narrow_block;
  const Size whole = round_up(std::min(source.block_depth, source.depth), narrow_unit);
  if (source.block_depth >= source.depth)
    return round_up(divide_up(whole, divide_up(whole, deepest)), narrow_unit);
  Size depth = std::min(whole, deepest);
  while (whole % depth != 0) depth -= narrow_unit;
  return depth;
}

/// The scales of `count` columns and then their zero points, each with a row for each column.
std::vector<float> read_parameters(const NarrowSource& source, Size first, Size count) {
  const Size blocks = divide_up(source.depth, source.block_depth);
  std::vector<float> all(2 * count * blocks);
  for (Size i = 0; i < count; ++i) {
    source.read_parameters(first + i, std::span(all).subspan(i * blocks, blocks),
                           std::span(all).subspan((count + i) * blocks, blocks));
  }
  return all;
}

void store_reals(const Kernels& kernels, Real type, std::span<const float> values, void* target) {
  const UnaryArgs args{{values.data(), 0}, {target, 0}, 1, std::ssize(values) * (type == Real::f32 ? 4 : 1)};
  (type == Real::f32   ? kernels.copy
   : type == Real::f16 ? kernels.narrow_to_f16
                       : kernels.narrow_to_bf16)(args);
}

}  // namespace

NarrowWeights::NarrowWeights(const Packer& packer, const WeightView& matrix, Narrow format, bool meets_bytes)
    : NarrowWeights(packer, *narrow_source(packer.kernels, matrix, format), meets_bytes) {}

NarrowWeights::NarrowWeights(const Packer& packer, const ops::BlockedMatrix& matrix, bool meets_bytes)
    : NarrowWeights(packer, *narrow_source(packer.kernels, matrix), meets_bytes) {}

NarrowWeights::NarrowWeights(const Packer& packer, const NarrowSource& source, bool meets_bytes)
    : kernels_(packer.kernels),
      format_(source.format),
      meets_bytes_(meets_bytes && has_codes()),
      depth_(source.depth),
      columns_(source.columns),
      width_(Size{narrow_vectors} * kernels_.lanes) {
  layout_.block_depth = depth_of_blocks(kernels_, source, meets_bytes_);
  layout_.blocks = divide_up(depth_, layout_.block_depth);
  layout_.block_size = layout_.block_depth * width_ * bits_in(format_) / 8;
  if (has_codes()) choose_parameters(packer, source);
  const std::string key = text("{} narrow panels {} {}", kernels_.isa, source.key, layout_.block_depth);
  packed_ = packer.store.get_cached(source.tensors, key, panels() * panel_size(), [&](std::byte* packed) {
    for (Size panel = 0; panel < panels(); ++panel) pack_panel(source, panel, packed + panel * panel_size());
  });
}

/// Scales that were made from halves often fit halves again, which saves a tenth of what a token reads.
void NarrowWeights::choose_parameters(const Packer& packer, const NarrowSource& source) {
  struct Choice {
    Real parameters;
    bool has_zero_points;
  };
  const auto choose = [&](std::byte* chosen) {
    const auto half_range = static_cast<float>(1 << (bits_in(format_) - 1));
    bool as_bf16 = true;
    bool as_f16 = true;
    bool has_zero_points = false;
    for (Size first = 0; first < columns_; first += width_) {
      const std::vector<float> all = read_parameters(source, first, std::min(width_, columns_ - first));
      as_bf16 = as_bf16 && holds(kernels_, Real::bf16, all);
      as_f16 = as_f16 && holds(kernels_, Real::f16, all);
      has_zero_points =
          has_zero_points || std::ranges::any_of(std::span(all).subspan(all.size() / 2),
                                                 [&](float zero) { return zero != half_range; });
    }
    store(chosen, 0, Choice{as_bf16 ? Real::bf16 : as_f16 ? Real::f16 : Real::f32, has_zero_points});
  };
  const auto choice = load<Choice>(
      packer.store.get(source.tensors, text("parameters {}", source.key), sizeof(Choice), choose).get());
  layout_.parameters = choice.parameters;
  layout_.has_zero_points = choice.has_zero_points;
  layout_.block_size += (choice.has_zero_points ? 2 : 1) * width_ * (choice.parameters == Real::f32 ? 4 : 2);
}

void NarrowWeights::pack_panel(const NarrowSource& source, Size panel, std::byte* packed) const {
  const Size count = std::min(width_, columns_ - panel * width_);
  if (!has_codes()) return source.read_rows(panel * width_, count, {packed, width_ * 2});

  const Size codes_size = layout_.block_depth * width_ * bits_in(format_) / 8;
  std::vector<std::uint32_t> words(layout_.blocks * codes_size / 4);
  source.read_rows(panel * width_, count, {words.data(), width_ * 4});
  const std::vector<float> all = read_parameters(source, panel * width_, count);
  const Size source_blocks = std::ssize(all) / 2 / count;
  std::vector<float> parameters(layout_.has_zero_points ? 2 * width_ : width_);
  for (Size block = 0; block < layout_.blocks; ++block, packed += layout_.block_size) {
    const float* own = &all[block * layout_.block_depth / source.block_depth];
    for (Size first = 0; first < std::ssize(parameters); first += width_, own += count * source_blocks) {
      for (Size i = 0; i < count; ++i) parameters[first + i] = own[i * source_blocks];
    }
    store_reals(kernels_, layout_.parameters, parameters, packed);
    std::memcpy(packed + layout_.block_size - codes_size, &words[block * codes_size / 4], codes_size);
  }
}

Size NarrowWeights::panels() const { return divide_up(columns_, width_); }

NarrowPanels NarrowWeights::from(Size panel) const {
  NarrowPanels panels = layout_;
  panels.data = packed_.get() + panel * panel_size();
  return panels;
}

void NarrowWeights::read_column(Size column, float* values, float* scratch) const {
  kernels_.widen_panel[format()]({from(column / width_), scratch});
  for (Size k = 0; k < depth_; ++k) values[k] = scratch[k * width_ + column % width_];
}

}  // namespace ulna::cpu
