// A matrix product whose right side is constant: the packed weights, and the loops around the kernel.
#pragma once

#include "backends/cpu/layers/weights.h"
#include "backends/cpu/lowering.h"

namespace ulna::cpu {

/// Rows of one segment that are `stride` bytes apart.
GemmRows plain_rows(const void* data, Size stride, Size words);
/// Arguments for a product of floats, with no bias, clamp or residual.
GemmArgs plain_gemm(const GemmRows& input, Size rows, const Panel& panel, const void* packed,
                    MutableRows output);

/// Why a convolution or matmul cannot use packed weights; empty if it can.
std::string refuse_constant_product(const ir::Graph& graph, const ir::Node& node);

class Gemm {
 public:
  /// A row of the left side is `taps` taps, of which every `taps_per_segment` lie side by side in memory.
  /// With `quantize_rows`, rows of floats are rounded to bytes as they come, to meet 8-bit weights.
  Gemm(Lowering& lowering, const Fusion& fusion, const ops::Bounds& bounds, const WeightMatrix& matrix,
       Size groups, Size taps_per_segment, bool quantize_rows = false);

  const Panels& panels() const { return panels_; }
  Size segments() const { return segments_; }
  Size segment_words() const { return segment_words_; }
  Size weight_size() const { return segments_ * segment_words_ * panels_.padded_columns() * 4; }
  /// The bytes of a row that are needed at once.
  Size row_size_in_cache() const { return block_segments_ * block_words_ * 4; }
  std::size_t scratch_size(Size rows) const;
  const char* kernel_name() const { return kernels_[0].entry.name; }

  /// `output` and `residual` point at column 0 of the first row. `input` needs only its rows and offsets set.
  void multiply(GemmRows input, Size rows, Interval panels, MutableRows output, const std::byte* residual,
                std::byte* scratch) const;

 private:
  void prepare_floats(Lowering& lowering, const Fusion& fusion, const WeightMatrix& matrix);
  void prepare_bytes(Lowering& lowering, const Fusion& fusion, const WeightMatrix& matrix,
                     Size taps_per_segment);
  void multiply_block(GemmArgs& args, const GemmRows& input, Size first_word, Interval panels,
                      std::byte* output, const std::byte* residual, std::byte* scratch) const;
  const std::byte* panel_data(const Panel& panel, Size word) const;

  const Kernels& table_;
  const Kernel<GemmArgs>* kernels_ = nullptr;
  Panels panels_;
  Size segments_;
  Size segment_words_ = 0;
  /// Deep products go a block at a time, so that a panel and the rows fit in the L2 cache together.
  Size block_segments_ = 0;
  Size block_words_ = 0;
  Size group_size_ = 0;
  Size output_element_;
  bool quantize_rows_;
  Size depth_;
  backend::PackedWeights weights_;
  backend::PackedWeights parameters_;
  /// For weights with a zero point: a panel of ones, whose product with a row is the row's sum.
  const std::byte* ones_ = nullptr;
  /// The epilogue, with arrays that start at column 0.
  GemmArgs epilogue_{};
};

/// For each column, padded as `panels` are: the bias of a product of floats.
backend::PackedWeights pack_float_bias(Lowering& lowering, const Tensor& weights, const Tensor& bias,
                                       const Panels& panels);
/// Float weights as panels whose rows are in the order tap, input.
backend::PackedWeights pack_float_panels(Lowering& lowering, const WeightMatrix& matrix,
                                         const Panels& panels);

}  // namespace ulna::cpu
