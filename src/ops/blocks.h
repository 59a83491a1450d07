// Weights that are quantized in blocks, as those of language models are. Their scales and zero points are
// operands, and not a Quantization, so that they too stay in the model's file until they are packed.
#pragma once

#include "ops/common.h"

namespace ulna::ops {

/// How a matrix of `depth` columns is stored. Its elements are (code - zero point) * scale. The operands are:
///
///   codes         u8[rows, bytes], with `bits` to a code and the low bits first; or i4 or u4[rows, depth]
///   scales        floats as [rows, blocks]
///   zero points   optional. If u8, they are packed like the codes, and each row starts a new byte. Otherwise
///                 they are numbers as [rows, blocks]. The default is half the range for u8 codes, and else 0
struct BlockFormat {
  std::int64_t bits = 4;
  std::int64_t block_size = 32;
  std::int64_t depth = 0;
  ULNA_FIELDS(bits, block_size, depth)

  std::int64_t blocks() const;
  /// Checks the three operands, and gives the number of rows.
  std::int64_t count_rows(Inputs stored) const;
};

/// Reads the rows of such a matrix. Signed codes and their zero points are shifted to be unsigned.
class BlockedMatrix {
 public:
  /// `stored` starts with the three operands.
  BlockedMatrix(const BlockFormat& format, Tensors stored)
      : format(format), codes(stored[0]), scales(stored[1]), zero_points(stored[2]) {}

  std::int64_t rows() const { return codes.shape()[0]; }
  /// Each fills `values` from the start of a row.
  void read_codes(std::int64_t row, std::span<float> values) const;
  void read_scales(std::int64_t row, std::span<float> values) const;
  void read_zero_points(std::int64_t row, std::span<float> values) const;
  void read_real(std::int64_t row, std::span<float> values) const;

  const BlockFormat format;
  const Tensor codes;
  const Tensor scales;
  const Tensor zero_points;

 private:
  float zero_point(std::int64_t row, std::int64_t block) const;
  float half_range() const { return static_cast<float>(1 << (format.bits - 1)); }
};

/// Multiplies a by the transpose of a blocked matrix. Operands: floats as [..., depth]; the matrix's three,
/// which are constants; optionally a bias for each of its rows.
///
/// Elsewhere this is called MatMulNBits.
struct BlockMatMul {
  static constexpr std::string_view name = "BlockMatMul";
  BlockFormat format;
  /// A backend may round each block of a to 8 bits.
  bool may_quantize_a = false;
  ULNA_FIELDS(format, may_quantize_a)

  Types infer(Inputs in) const;
  void reference(Tensors in, Tensors out) const;
  bool can_expand(Inputs) const { return false; }
  Refs expand(Inputs in) const;
};

/// Looks up rows of a blocked matrix, as f32. A negative index counts from the end, and one that is out of
/// range gives zeros. Operands: the indices; the matrix's three, which are constants.
///
/// Elsewhere this is called GatherBlockQuantized.
struct BlockGather {
  static constexpr std::string_view name = "BlockGather";
  BlockFormat format;
  ULNA_FIELDS(format)

  /// The row that an index stands for, if there is one.
  static std::optional<std::int64_t> row_at(std::int64_t index, std::int64_t rows);

  Types infer(Inputs in) const;
  void reference(Tensors in, Tensors out) const;
};

}  // namespace ulna::ops
