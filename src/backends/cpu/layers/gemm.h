// A matrix product whose right side is constant: the packed weights, and the loops around the kernel.
#pragma once

#include "backends/cpu/layers/integer_weights.h"
#include "backends/cpu/layers/panels.h"

namespace ulna::cpu {

/// Rows of one segment that are `stride` bytes apart.
GemmRows plain_rows(const void* data, Size stride, Size words);
/// Arguments for a product of floats or for bare sums, with no bias, clamp or residual.
GemmArgs plain_gemm(const GemmRows& input, Size rows, const Panel& panel, const void* packed,
                    MutableRows output);

/// Why a convolution or matmul cannot use packed weights; empty if it can.
std::string refuse_constant_product(const ir::Graph& graph, const ir::Node& node);

/// Whether rows of x can be rounded to bytes, to meet these weights.
bool suits_quantized_rows(const TensorType& x, const WeightMatrix& matrix);

/// All of a convolution or matmul but its weights and geometry. Types are as steps find them in memory.
struct Product {
  static Product of(const Lowering& lowering, const Fusion& fusion, const ops::Bounds& bounds);

  TensorType x;
  TensorType result;
  Tensor bias = {};
  ops::Bounds bounds = {};
  /// For a residual.
  FloatRange sum_range = unbounded;
  ByteSum byte_sum = {};
  /// Rows of floats are rounded to bytes as they come, to meet 8-bit weights.
  bool quantize_rows = false;
  /// The narrow floats that the user allows and the CPU multiplies, if any.
  std::optional<Word> reduced = {};
};

class Gemm {
 public:
  /// A row of the left side is `matrix.taps` taps, of which every `taps_per_segment` lie side by side in
  /// memory.
  Gemm(Lowering& lowering, const Product& product, const WeightMatrix& matrix, Size groups = 1,
       Size taps_per_segment = 1);

  const Panels& panels() const { return panels_; }
  /// Null, or the kernel that the left side must go through first, which gives elements of two bytes. It is
  /// to take away their zero point.
  const Kernel<MapArgs>* conversion() const;
  /// Whether the kernel reads on past the end of a segment, by at most `overread` bytes.
  bool overreads() const { return overreads_; }
  static constexpr Size overread = 8;
  /// In a row.
  Size words() const { return segments_ * segment_words_; }
  Size weight_size() const { return words() * panels_.padded_columns() * word_size_; }
  /// The bytes of a row that are needed at once.
  Size row_size_in_cache() const { return block_segments_ * block_words_ * 4; }
  std::size_t scratch_size(Size rows) const;
  const char* kernel_name() const { return kernels_[0].entry.name; }

  /// `output` and `residual` point at column 0 of the first row. `input` needs only its rows and offsets set.
  void multiply(GemmRows input, Size rows, Interval panels, MutableRows output, const std::byte* residual,
                std::byte* scratch) const;

 private:
  bool is_widened() const { return (word_ == Word::pair || word_ == Word::narrow_pair) && !wide_sums_; }
  Size blocks() const;
  void cut_into_blocks(Size most_words);
  void pack_weights(Lowering& lowering, const WeightMatrix& matrix, Size segment_rows);
  void pack_parameters(Lowering& lowering, const Product& product, const WeightMatrix& matrix);
  GemmRows quantize(const GemmRows& input, GemmArgs& args, std::byte* scratch) const;
  void multiply_block(GemmArgs& args, const GemmRows& input, Size first_word, Interval panels,
                      std::byte* output, const std::byte* residual, std::byte* scratch) const;
  void finish_wide_sums(Rows sums, Size rows, Interval panels, MutableRows output) const;
  const std::byte* panel_data(const Panel& panel, Size word) const;

  const Kernels& table_;
  const Kernel<GemmArgs>* kernels_ = nullptr;
  bool quantize_rows_;
  /// Products of shorts may pass 32 bits, so each block's are summed apart and totalled afterwards.
  bool wide_sums_;
  /// Absent for floats.
  std::optional<Word> word_;
  Size word_size_ = 4;
  bool overreads_ = false;
  Panels panels_;
  Size segments_;
  Size segment_words_ = 0;
  /// Deep products go a block at a time, so that a panel and the rows fit in the L2 cache together.
  Size block_segments_ = 0;
  Size block_words_ = 0;
  Size group_size_ = 0;
  Size output_element_;
  Size depth_;
  backend::PackedWeights weights_;
  backend::PackedWeights parameters_;
  /// For quads of weights with a zero point: a panel of ones, whose product with a row is the row's sum.
  const std::byte* ones_ = nullptr;
  /// The epilogue, with arrays that start at column 0.
  GemmArgs epilogue_{};
};

}  // namespace ulna::cpu
