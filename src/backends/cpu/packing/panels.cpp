#include "backends/cpu/packing/panels.h"

#include <cstring>

#include "core/arithmetic.h"
#include "core/half.h"

namespace ulna::cpu {
namespace {

Size count_panels(const PanelFormat& format, Size vectors) {
  return std::max<Size>(vectors / format.vectors, divide_up<Size>(vectors, format.most_vectors));
}

}  // namespace

Panels::Panels(const Kernels& kernels, Size columns, Size groups, Word word)
    : lanes_(kernels.lanes),
      groups_(groups),
      group_columns_(columns / groups),
      group_vectors_(divide_up(group_columns_, lanes_)),
      per_group_(count_panels(panel_format(kernels, word), group_vectors_)),
      narrow_(group_vectors_ / per_group_),
      wider_(group_vectors_ % per_group_) {}

void pack_panel(const Kernels& kernels, Rows matrix, bool transposed, Size depth, const Panel& panel,
                void* packed) {
  const Size row_size = panel.vectors * kernels.lanes * 4;
  const auto* data = static_cast<const std::byte*>(matrix.data);
  // Whatever was there before might be subnormal, which is slow even in lanes that are never stored.
  if (panel.columns * 4 < row_size) std::memset(packed, 0, depth * row_size);
  if (transposed) {
    kernels.transpose_words({{data + panel.first_column * matrix.stride, matrix.stride},
                             {packed, row_size},
                             panel.columns,
                             depth});
  } else {
    kernels.copy({.input = {data + panel.first_column * 4, matrix.stride},
                  .output = {packed, row_size},
                  .rows = depth,
                  .columns = panel.columns * 4});
  }
}

PackedWeights pack_float_panels(const Packer& packer, const WeightView& weights, const Panels& panels) {
  const Kernels& kernels = packer.kernels;
  const Size depth = weights.depth();
  return packer.store.get_cached(
      {&weights.tensor, 1}, text("{} float panels {} {}", kernels.isa, weights.key(), panels.key()),
      depth * panels.padded_columns() * 4, [&](std::byte* packed) {
        for (Size index = 0; index < panels.size(); ++index) {
          const Panel panel = panels[index];
          read_columns(kernels, weights, WeightValues::real, panel.first_column, panel.columns,
                       reinterpret_cast<float*>(packed) + panel.first_vector * kernels.lanes * depth,
                       panel.vectors * kernels.lanes);
        }
      });
}

PackedWeights pack_float_bias(const Packer& packer, const Tensor& bias, const Panels& panels) {
  return packer.store.get({&bias, 1}, text("bias {}", panels.key()), panels.padded_columns() * 4,
                          [&](std::byte* packed) {
                            const std::vector<float> values = read<float>(bias);
                            for (Size column = 0; column < std::ssize(values); ++column)
                              reinterpret_cast<float*>(packed)[panels.padded(column)] = values[column];
                          });
}

void pack_words(Word word, Size run, const float* rows, Size count, Size width, std::byte* packed) {
  Size row = 0;
  // Where a run is a word, its integers are shifted together, which a compiler does for a vector of columns
  // at once.
  const auto pack_whole_words = [&]<typename Stored, Size length>(Stored,
                                                                  std::integral_constant<Size, length>) {
    constexpr Size bits = 8 * sizeof(Stored) / length;
    constexpr Size narrowest_vector = 4;
    for (; run == length && row + length <= count; row += length) {
      for (Size column = 0; column < width; column += narrowest_vector) {
        std::array<Stored, narrowest_vector> words{};
#pragma GCC unroll 4
        for (Size k = 0; k < length; ++k) {
          for (Size i = 0; i < narrowest_vector; ++i)
            words[i] |=
                (static_cast<std::uint32_t>(static_cast<std::int32_t>(rows[(row + k) * width + column + i])) &
                 ((1U << bits) - 1))
                << k * bits;
        }
        std::memcpy(packed + (row / length * width + column) * sizeof(Stored), words.data(), sizeof words);
      }
    }
  };
  const auto pack_rest = [&](const auto& convert) {
    for (; row < count; ++row) {
      auto* elements =
          reinterpret_cast<decltype(convert(0.0F))*>(packed) + row / run * width * run + row % run;
      for (Size i = 0; i < width; ++i) elements[i * run] = convert(rows[row * width + i]);
    }
  };
  if (word == Word::f16x2 || word == Word::bf16x2) return pack_rest(word == Word::f16x2 ? to_f16 : to_bf16);
  if (word == Word::i16x2) {
    pack_whole_words(std::uint32_t{}, std::integral_constant<Size, 2>());
    return pack_rest([](float weight) { return static_cast<std::int16_t>(weight); });
  }
  word == Word::i8x4 ? pack_whole_words(std::uint32_t{}, std::integral_constant<Size, 4>())
                     : pack_whole_words(std::uint16_t{}, std::integral_constant<Size, 2>());
  pack_rest([](float weight) { return static_cast<std::int8_t>(weight); });
}

}  // namespace ulna::cpu
