#include "backends/cpu/layers/panels.h"

#include <cstring>

#include "core/arithmetic.h"

namespace ulna::cpu {
namespace {

Size count_panels(const Kernels& kernels, Size vectors, bool integers) {
  // With 16 registers, the temporaries of an integer product leave a tile three vectors wide only three rows.
  if (integers && kernels.panel_vectors == 3) return std::max<Size>(vectors / 2, 1);
  return divide_up<Size>(vectors, kernels.panel_vectors);
}

template <typename Element, Size per_word>
void pack_elements(const float* rows, Size count, Size width, std::byte* packed) {
  for (Size row = 0; row < count; ++row, rows += width) {
    Element* elements =
        reinterpret_cast<Element*>(packed) + row / per_word * width * per_word + row % per_word;
    for (Size i = 0; i < width; ++i) elements[i * per_word] = static_cast<Element>(rows[i]);
  }
}

}  // namespace

Panels::Panels(const Kernels& kernels, Size columns, Size groups, bool integers)
    : lanes_(kernels.lanes),
      groups_(groups),
      group_columns_(columns / groups),
      group_vectors_(divide_up(group_columns_, lanes_)),
      per_group_(count_panels(kernels, group_vectors_, integers)),
      narrow_(group_vectors_ / per_group_),
      wider_(group_vectors_ % per_group_) {}

void pack_panel(const Kernels& kernels, Rows matrix, bool transposed, Size depth, const Panel& panel,
                void* packed) {
  const Size row_size = panel.vectors * kernels.lanes * 4;
  const auto* data = static_cast<const std::byte*>(matrix.data);
  // Whatever was there before might be subnormal, which is slow even in lanes that are never stored.
  if (panel.columns * 4 < row_size) std::memset(packed, 0, depth * row_size);
  if (transposed) {
    kernels.transpose({{data + panel.first_column * matrix.stride, matrix.stride},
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

backend::PackedWeights pack_float_panels(Lowering& lowering, const WeightMatrix& matrix,
                                         const Panels& panels) {
  const Kernels& kernels = lowering.kernels;
  const Size depth = matrix.taps * matrix.inputs;
  return lowering.weights.get_cached(
      matrix.tensor,
      text("{} float panels {} {} {}", kernels.isa, matrix.key(), panels.size(), panels.padded_columns()),
      depth * panels.padded_columns() * 4, [&](std::byte* packed) {
        for (Size index = 0; index < panels.size(); ++index) {
          const Panel panel = panels[index];
          matrix.read(kernels, WeightMatrix::Values::real, panel.first_column, panel.columns,
                      reinterpret_cast<float*>(packed) + panel.first_vector * kernels.lanes * depth,
                      panel.vectors * kernels.lanes);
        }
      });
}

backend::PackedWeights pack_float_bias(Lowering& lowering, const Tensor& bias, const Panels& panels) {
  return lowering.weights.get({&bias, 1},
                              text("bias {} {}", panels[panels.size() - 1].group, panels.padded_columns()),
                              panels.padded_columns() * 4, [&](std::byte* packed) {
                                const std::vector<float> values = read<float>(bias);
                                for (Size column = 0; column < std::ssize(values); ++column)
                                  reinterpret_cast<float*>(packed)[panels.padded(column)] = values[column];
                              });
}

void pack_words(Word word, const float* rows, Size count, Size width, std::byte* packed) {
  (word == Word::quad   ? pack_elements<std::int8_t, 4>
   : word == Word::pair ? pack_elements<std::int16_t, 2>
                        : pack_elements<std::int8_t, 2>)(rows, count, width, packed);
}

}  // namespace ulna::cpu
