// A matrix product: its packed weights, and the loops over their blocks and
// panels.
#pragma once

#include "backends/cpu/packing/gemm_schemes.h"
#include "core/function_ref.h"

namespace ulna::cpu {

/// Rows of one segment that are `stride` bytes apart.
GemmRows plain_rows(const void* data, Size stride, Size words);
/// Arguments for a product of floats or for bare sums, with no bias, clamp or residual.
GemmArgs plain_gemm(const GemmRows& input, Size rows, const Panel& panel, const void* packed,
                    MutableRows output);

/// Where the operands lie that a product's Feed names.
struct FedOperands {
  const std::byte* weights = nullptr;
  const std::byte* bias = nullptr;
};

struct GemmCall {
  /// Its `segments` and `segment_words` need not be set.
  GemmRows input;
  Size rows;
  Interval panels;
  /// These point at column 0 of the first row. The residual's data may be null.
  MutableRows output;
  Rows residual;
  std::byte* scratch;
  FedOperands fed = {};
  /// Memory that is needed next. If the weights stay in the cache, the product fetches this in their place.
  std::span<const std::byte> upcoming = {};
};

class Gemm {
 public:
  Gemm(const GemmProblem& problem, const GemmScheme& scheme);
  explicit Gemm(const GemmProblem& problem) : Gemm(problem, choose_scheme(problem)) {}

  void multiply(const GemmCall& call) const { scheme_.multiply(*this, call); }
  std::size_t scratch_size(Size rows) const;
  const char* kernel_name() const { return microkernels_[0].entry.name; }

  /// Null, or the kernel that the left side must go through first.
  const Kernel<UnaryArgs>* conversion() const {
    return scheme_.conversion == nullptr ? nullptr : &(kernels_.*scheme_.conversion);
  }
  /// Whether the microkernel reads on past the end of a segment, by at most `overread` bytes.
  bool overreads() const { return overreads_; }
  static constexpr Size overread = 8;

  const std::string& node() const { return node_; }
  const Kernels& kernels() const { return kernels_; }
  Word word() const { return scheme_.word; }
  /// True if the left side is bytes, or floats that are rounded to bytes.
  bool multiplies_bytes() const {
    return input_element_ == 1 || word() == Word::i8x4 || word() == Word::i16x2_by_i8;
  }
  const Panels& panels() const { return panels_; }
  const GemmParameters& parameters() const { return parameters_; }
  /// The element size and the zero point of the left side, before any conversion.
  Size input_element() const { return input_element_; }
  std::int32_t zero_point() const { return zero_point_; }
  /// K, in elements and in words.
  Size depth() const { return depth_; }
  Size words() const { return segments_ * segment_words_; }
  Size segments() const { return segments_; }
  Size segment_words() const { return segment_words_; }
  /// The bytes of a pixel of the left side that belong to one group.
  Size group_size() const { return group_size_; }
  Size weight_size() const { return words() * panels_.padded_columns() * weight_size_of(word()); }
  /// A rough figure for one row of the left side.
  Size row_cycles() const { return (words() / 2 + 1) * panels_.padded_columns() / kernels_.lanes; }
  /// The bytes of a row that one block reads.
  Size block_row_size() const { return block_segments_ * block_words_ * 4; }

  // The schemes build their products from the rest.
  Size blocks() const;
  /// Calls `visit(block, first_word)` for each block of the depth.
  void for_each_block(const GemmRows& input, FunctionRef<void(GemmRows, Size)> visit) const;
  const std::byte* panel_data(const Panel& panel, Size word) const;
  /// Packs `rows`, which are the whole depth of a panel `width` wide, into zeroed memory. Each segment is
  /// padded to whole words.
  void pack_segments(const float* rows, Size width, std::byte* packed) const;
  /// Sums the blocks in the output, and finishes with the epilogue in `args`.
  void accumulate_blocks(GemmArgs& args, const GemmCall& call) const;

 private:
  /// What was packed for one panel during the run. Either may be null.
  struct FedPanel {
    const std::byte* weights = nullptr;
    const void* bias = nullptr;
  };

  PackedWeights pack_weights(const GemmProblem& problem) const;
  Size panel_size(Size width) const { return words() * width * weight_size_of(word()); }
  Size row_scratch_size(Size rows) const;
  FedPanel pack_fed(const Panel& panel, const GemmCall& call) const;
  void pack_fed_bias(const Panel& panel, const std::byte* fed, const float* rows, std::byte* packed) const;
  void multiply_block(GemmArgs& args, const GemmRows& input, Size first_word, const GemmCall& call,
                      const FedPanel& fed) const;

  const Kernels& kernels_;
  const GemmScheme& scheme_;
  const Kernel<GemmArgs>* microkernels_;
  Panels panels_;
  Size depth_;
  Size segments_;
  Size segment_words_;
  Size block_segments_;
  Size block_words_;
  Size group_size_;
  Size input_element_;
  Size output_element_;
  std::int32_t zero_point_;
  bool overreads_;
  PackedWeights weights_;
  GemmParameters parameters_;
  /// It is kept only if something is fed.
  std::optional<Product> fed_;
  std::string node_;
};

}  // namespace ulna::cpu
