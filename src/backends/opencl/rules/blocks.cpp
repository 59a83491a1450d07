#include "backends/opencl/rules/blocks.h"

#include "core/thread_pool.h"

namespace ulna::opencl {
namespace {

/// A table whose columns `read_column(column, values)` gives.
template <typename T>
Tensor transposed(const TensorType& type, std::int64_t columns, int threads, const auto& read_column) {
  const Tensor table(type);
  const std::span elements(reinterpret_cast<T*>(table.mutable_bytes().data()), type.shape.elements());
  // A task takes a cache line's worth of columns, or more.
  constexpr std::int64_t block = 64;
  parallel_for(divide_up(columns, block), threads, [&](std::int64_t task, int) {
    std::vector<T> values(type.shape[0]);
    for (std::int64_t column = task * block; column < std::min((task + 1) * block, columns); ++column) {
      read_column(column, std::span(values));
      for (std::int64_t i = 0; i < std::ssize(values); ++i) elements[i * type.shape[1] + column] = values[i];
    }
  });
  return table;
}

template <typename Word>
Tensor packed_codes(const ops::BlockedMatrix& matrix, const TensorType& type, int threads) {
  return transposed<Word>(type, matrix.rows(), threads, [&](std::int64_t row, std::span<Word> words) {
    std::vector<float> codes(matrix.format.depth);
    matrix.read_codes(row, codes);
    std::ranges::fill(words, 0);
    for (std::size_t k = 0; k < codes.size(); ++k)
      words[k / 4] |= static_cast<std::uint32_t>(codes[k]) << (k % 4 * matrix.format.bits);
  });
}

}  // namespace

BlockTables::BlockTables(Lowering& lowering, const ir::Node& node, const ops::BlockFormat& format)
    : format(format) {
  std::vector<Tensor> stored = lowering.graph.constants_of(node);
  stored.resize(4);
  const ops::BlockedMatrix matrix(format, ir::Tensors(stored).subspan(1));
  rows = matrix.rows();
  const auto table = [&](const Tensor& source, std::string_view what, const TensorType& type,
                         FunctionRef<Tensor()> make) {
    const std::string layout =
        text("{} of {} bits in blocks of {} up to {}", what, format.bits, format.block_size, format.depth);
    return Table{lowering.shared({&source, 1}, layout, type, make), type.dtype};
  };
  const TensorType words{format.bits == 2   ? DType::u8
                         : format.bits == 4 ? DType::i16
                                            : DType::i32,
                         {divide_up<std::int64_t>(format.depth, 4), packed_stride(rows)}};
  const auto pack = format.bits == 2   ? packed_codes<std::uint8_t>
                    : format.bits == 4 ? packed_codes<std::uint16_t>
                                       : packed_codes<std::uint32_t>;
  codes = table(matrix.codes, "codes", words, [&] { return pack(matrix, words, lowering.threads); });

  const TensorType reals{DType::f32, {format.blocks(), packed_stride(rows)}};
  const auto numbers = [&](auto read) {
    return transposed<float>(reals, rows, lowering.threads,
                             [&](std::int64_t row, std::span<float> values) { (matrix.*read)(row, values); });
  };
  scales = table(matrix.scales, "scales", reals, [&] { return numbers(&ops::BlockedMatrix::read_scales); });
  if (matrix.zero_points) {
    zero_points = table(matrix.zero_points, text("zero points for {}", matrix.codes.dtype()), reals,
                        [&] { return numbers(&ops::BlockedMatrix::read_zero_points); });
  } else {
    matrix.read_zero_points(0, {&zero_point, 1});
  }
}

void BlockTables::define(KernelWriter& kernel) const {
  kernel.define_sizes({{"BITS", format.bits}, {"BLOCK_SIZE", format.block_size}});
  kernel.reader("codes", codes, {4});
  kernel.reader("scales", scales, {4});
  if (zero_points.buffer) return kernel.reader("zero_points", zero_points, {4});
  kernel.define("read_zero_points(index, count)", literal(zero_point));
}

}  // namespace ulna::opencl
