// The one table of kernels, and the plain structs that they take. Dispatch, tests and benchmarks all read it.
//
// The sources in this folder are compiled once for each instruction set, each in its own namespace. They call
// no inline code from outside it, `std::` included, because the linker may keep the newest CPU's copy of a
// weak symbol. Strides are in bytes. No kernel reads or writes outside the elements that it is given.
//
// "Bytes" are quantized 8-bit activations of the signedness that the instruction set's dot product takes.
// "Shorts" are signed 16-bit integers, and "halves" 16-bit floats.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ulna::cpu {

using Size = std::ptrdiff_t;

/// Rows that may be read, and rows that may be written.
struct Rows {
  const void* data;
  Size stride;
};
struct MutableRows {
  void* data;
  Size stride;
};

struct FloatRange {
  float low;
  float high;
};
inline constexpr FloatRange unbounded{-__builtin_inff(), __builtin_inff()};

/// The zero point and stored range of a result in bytes, or in shorts.
struct ByteRange {
  std::int32_t zero_point;
  std::int32_t low;
  std::int32_t high;
};

/// (a * `a_multiplier` + b * `b_multiplier` + `offset`) >> `shift`, as steps from the result's zero point.
struct ByteSum {
  std::int32_t a_multiplier;
  std::int32_t b_multiplier;
  std::int32_t offset;
  std::int32_t shift;
  ByteRange range;
};

/// What the 32-bit words that a GEMM multiplies hold.
enum class Word {
  f32,
  i8x4,
  i16x2,
  /// The activations are pairs of shorts, and the weights are stored as signed bytes.
  i16x2_by_i8,
  /// The products are summed in halves too.
  f16x2,
  bf16x2,
  count
};

/// The left side of a GEMM, which is read in place, so that a convolution needs no im2col. Its unit is the
/// Word. A row is one or more segments, which are the taps of a convolution. Rows are `step` apart, plus
/// `wrap_step` at the end of each line of an image.
struct GemmRows {
  const void* data;
  Size step;
  Size until_wrap;
  Size wrap_every;
  Size wrap_step;
  const Size* segment_offsets;
  Size segments;
  Size segment_words;
};

/// Multiplies rows by one panel of weights, which holds some vectors of words for each word of a row.
/// Arrays with an entry for each column are padded to whole vectors.
struct GemmArgs {
  GemmRows input;
  Size rows;
  Size columns;
  const void* panel;
  /// Weights that are needed next, fetched a little with each step of the product.
  const void* upcoming;
  Size upcoming_size;
  /// What each column's sum starts from, as floats or as int32; null for zero.
  const void* bias;
  MutableRows output;
  /// Null, or values of the output's type that are added after the first clamp.
  Rows residual;

  /// Start from the output's present values, which are floats or bare sums.
  bool accumulate;
  /// The output and the residual may not be in the cache.
  bool prefetch_output;

  /// For a result in floats.
  struct {
    FloatRange range;
    FloatRange residual_range;
  } real;

  /// For integer sums.
  struct {
    /// If there are any, row_terms[row] * column_terms[column] is added, which is how zero points are
    /// removed.
    const std::int32_t* row_terms;
    const std::int32_t* column_terms;
    /// For each column. If null, the result is the bare int32 sums.
    const float* multipliers;
    /// For a result in floats, optionally: a factor for each row, and then a term for each column.
    const float* row_multipliers;
    const float* real_bias;
    /// For a result in bytes. In `residual_sum`, a is the product's result less its zero point, and b is the
    /// residual.
    ByteRange range;
    ByteSum residual_sum;
  } integer;
};

/// How weights are stored that stay as narrow in memory as in their file. Codes are unsigned integers.
enum class Narrow { codes2, codes4, codes8, f16, bf16, count };
inline constexpr int code_formats = 3;
inline constexpr int narrow_bits[] = {2, 4, 8, 16, 16};
/// The vectors of columns in a panel of such weights.
inline constexpr int narrow_vectors = 2;
/// A block's depth is a multiple of the first, and at most the second.
inline constexpr Size narrow_unit = 16;
inline constexpr Size deepest_narrow_block = 128;

enum class Real { f32, f16, bf16 };

/// A panel is a run of blocks. A block of codes has its columns' scales, then perhaps their zero points, and
/// then rows of words, each of which holds the next codes of one column, low bits first. A block of halves
/// has only rows of those.
struct NarrowPanels {
  const void* data;
  Size blocks;
  Size block_depth;
  /// The bytes of a block.
  Size block_size;
  /// The type of the scales and zero points.
  Real parameters;
  /// If not, the zero point is half the range.
  bool has_zero_points;
};

/// Multiplies rows by some panels of narrow weights.
struct NarrowGemmArgs {
  NarrowPanels weights;
  Size columns;
  /// Floats, padded with zeros to whole blocks; or what `round_blocks` has made of these very rows.
  Rows input;
  Size rows;
  /// Null, or padded to whole panels.
  const float* bias;
  MutableRows output;
  /// As for a GEMM of floats.
  Rows residual;
  FloatRange range;
  FloatRange residual_range;
};

/// Rounds each block of some rows of floats to signed bytes, for a product with `weights`.
struct RoundBlocksArgs {
  NarrowPanels weights;
  Rows input;
  Size rows;
  Size depth;
  /// For each row and block, it takes the block's depth and `rounded_block_header`.
  void* output;
};
inline constexpr Size rounded_block_header = 12;

/// Writes the blocks of one panel as a panel of floats.
struct WidenPanelArgs {
  NarrowPanels weights;
  float* output;
};

/// How a window moves along one axis of an image.
struct Sweep {
  Size input;
  Size taps;
  Size stride;
  Size dilation;
  /// Where the first output's first tap falls; negative if on padding.
  Size start;
  Size outputs;
};

/// One output row of a depthwise convolution over rows of words. An integer word holds several rows of one
/// channel, as `interleave` makes them; such rows have their padding in them, and then a vector more that may
/// be read. For floats, taps outside the input are skipped.
struct DepthwiseArgs {
  const void* const* rows;
  Size row_count;
  Size input_offset;
  Size input_pixel_stride;
  Sweep x;
  Size channels;
  /// For each vector of channels, `filter_size` apart: [row_count][x.taps][group_inputs] vectors of words.
  const void* weights;
  Size filter_size;
  const void* bias;
  const float* multipliers;
  void* output;
  Size output_pixel_stride;
  FloatRange real_range;
  ByteRange byte_range;
  /// For narrow groups. The outputs of one are a power of two, at most half the lanes, and no fewer than its
  /// inputs.
  Size group_inputs = 1;
  Size group_outputs = 1;
};

/// Word i of the output is element i of each of the rows, of which a pair has two.
struct InterleaveArgs {
  const void* rows[4];
  Size count;

  void* output;
};

/// The outputs of a Winograd tile, down and across. An axis with 1 is not transformed, and has one tap.
struct WinogradForm {
  int height;
  int width;
};
inline constexpr WinogradForm winograd_forms[] = {{2, 2}, {4, 4}, {1, 4}, {4, 1}};
inline constexpr int winograd_form_count = sizeof winograd_forms / sizeof(WinogradForm);

/// How tiles lie along one axis of an image. A tile's pixels are `dilation` apart, and that many tiles in a
/// row are interleaved.
struct TiledAxis {
  Size size;
  /// Where the first tile starts; negative if on padding.
  Size start;
  Size dilation;
};

/// A run of Winograd tiles, in row-major order over one image of floats or bytes. A transformed tile has one
/// value in each plane: floats, or for bytes, shorts on the way in and int32 on the way out.
struct WinogradArgs {
  Size first_tile;
  Size tiles;
  Size tiles_per_row;
  Size channels;
  /// Each plane holds `tiles` rows, padded to whole vectors.
  MutableRows planes;
  Size plane_stride;
  /// The image that is read or written.
  MutableRows image;
  Size pixel_stride;
  TiledAxis y;
  TiledAxis x;
  /// Only the output transform reads this and what follows.
  const void* bias;
  /// For an output of floats. The residual is null, or an image laid out like it.
  const void* residual;
  FloatRange range;
  FloatRange residual_range;
  /// For an output of floats: a flag for each tile, which is set if the tile must be computed again directly.
  bool* spoiled;
  /// For bytes: the image's range. For an output also, for each channel, the least that its sum of products
  /// can be, and its multiplier.
  ByteRange byte_range;
  const std::int32_t* least_sums;
  const float* multipliers;
};

/// Transforms filters of floats or shorts, with three taps along each axis that is transformed. Each tap, and
/// each point of the result, is a plane of `size` bytes, which is whole vectors.
struct WinogradFilterArgs {
  const void* taps;
  Size size;
  MutableRows planes;
};

/// Adds a bias and one or more planes of sums, exactly, and requantizes them to shorts. A plane's rows and
/// the arrays are padded to whole vectors.
struct WideSumArgs {
  Rows sums;
  Size planes;
  Size plane_stride;
  const double* bias;
  const float* multipliers;
  MutableRows output;
  Size rows;
  Size columns;
  ByteRange range;
};

/// A function of each element. The output may be the input.
struct UnaryArgs {
  Rows input;
  MutableRows output;
  Size rows;
  Size columns;
  /// The function's parameters; for a clamp its bounds, and for a conversion the scale.
  float alpha;
  float beta;
  /// For a conversion, the side that is in bytes.
  ByteRange range;
  /// For a look-up: 256 entries, indexed by the input's bit pattern.
  const void* table;
};

/// A function of two elements. An operand that `repeats` has one element for a whole row.
struct BinaryArgs {
  Rows a;
  Rows b;
  bool a_repeats;
  bool b_repeats;
  MutableRows output;
  Size rows;
  Size columns;
  FloatRange range;
  /// The rest is for bytes. Of `sum`, a multiplication uses only the range.
  ByteSum sum;
  std::int32_t a_zero_point;
  std::int32_t b_zero_point;
  float multiplier;
};

enum class Reduction { sum, product, max, min, count };

/// Pools windows of one size, and so also reduces axes.
struct PoolArgs {
  /// The first tap of the first window, and the step to the next window.
  Rows input;
  MutableRows output;
  Size windows;
  Size channels;
  Size tap_rows;
  Size tap_row_stride;
  Size taps;
  Size tap_stride;
  /// A sum is multiplied by this. For bytes, `offset` is added first.
  float multiplier;
  std::int32_t offset;
  FloatRange real_range;
  ByteRange byte_range;
};

/// Weights are e to the power of their scores less `greatest`, which is never minus infinity.
struct SoftmaxPart {
  float greatest;
  float total;
};

/// Work on each row of floats as a whole. The output may be the input.
struct RowArgs {
  Rows input;
  MutableRows output;
  Size rows;
  Size columns;
  /// Softmax's beta, or a normalisation's epsilon.
  float parameter;
  /// Null, or what softmax adds after scaling.
  Rows mask;
  /// Null, or booleans. Softmax takes the input to be zero where they are false.
  Rows keep;
  /// Softmax gives the logarithms of its weights.
  bool logarithm;
  /// For a normalisation. Scale and bias may be null.
  bool subtract_mean;
  const void* scale;
  const void* bias;
  /// Where quantizing puts each row's scale and zero point.
  float* row_scales;
  std::int32_t* row_zero_points;
  /// A softmax that is given these leaves its rows undivided, so that they can be parts of longer ones.
  SoftmaxPart* parts;
};

/// The products of a few queries with keys, or of their weights with values, where those lie.
struct AttendArgs {
  /// There are `rows` for each head. Each has `size` floats if it is a query, and `count` if it is weights.
  Rows input;
  Size rows;
  /// These are `count` keys or values. Each has `heads` heads of `size` floats, side by side.
  Rows cache;
  Size count;
  Size size;
  MutableRows output;
  /// For values: start from the output's present values.
  bool accumulate = false;
  Size heads = 1;
};

/// Finds the least and the greatest of some floats. Both are NaN if any is.
struct ExtremesArgs {
  Rows input;
  Size rows;
  Size columns;
  FloatRange* result;
};

/// The operator Rotate, on rows of floats.
struct RotateArgs {
  Rows input;
  Rows cosines;
  Rows sines;
  MutableRows output;
  Size rows;
  Size columns;
  Size pairs;
  bool interleaved;
  bool by_element;
};

/// The mean of each column of floats, and the sum of its squared deviations from that.
struct MomentsArgs {
  Rows input;
  Size rows;
  Size columns;
  float* means;
  float* squares;
};

// A resize blends pairs of pixels across each input row that it needs, and then pairs of those rows. Weights
// are floats, or for bytes int32 with `weight_bits` fraction bits.
struct BlendAcrossArgs {
  const void* input;
  Size input_width;
  Size channels;
  /// Two for each output pixel.
  const Size* sources;
  const void* weights;
  Size width;
  /// Room for a row of words, and a vector more.
  void* output;
};

struct BlendDownArgs {
  const void* rows[2];
  const void* weights;
  Size count;
  int weight_bits;
  void* output;
};

/// Each output pixel is a weighted sum of `taps` pixels of floats, which may lie anywhere in the input.
struct WeightedSumArgs {
  const void* input;
  /// Each output has `taps` of these. A negative offset leaves its tap out.
  const Size* offsets;
  const float* weights;
  Size taps;
  MutableRows output;
  Size outputs;
  Size channels;
  /// Start from the output's present values.
  bool accumulate;
  /// Take the greatest of the weighted pixels in place of their sum.
  bool take_maximum;
};

/// One pass of Stockham's FFT, for as many signals as a vector has lanes. A point is a vector of real parts,
/// and then one of imaginary parts. The signals have `length` points, and earlier passes have split them
/// `stride` ways. A pass of radix 1 only multiplies each point by its entry of `roots`.
struct FftArgs {
  const void* input;
  void* output;
  Size length;
  Size stride;
  Size radix;
  /// The `length` roots of unity, as pairs of floats.
  const float* roots;
};

/// Transposes a matrix that has `rows` and `columns` in the input.
struct TransposeArgs {
  Rows input;
  MutableRows output;
  Size rows;
  Size columns;
};

/// For measuring the machine: `count` rounds of `peak_vectors` independent multiply-adds, or reading `count`
/// bytes.
struct ProbeArgs {
  const void* data;
  Size count;
  void* result;
};
inline constexpr int peak_vectors = 12;

/// Every kernel is stored with this one signature, so that tests can walk the table.
struct KernelEntry {
  void (*function)(const void* args);
  const char* name;
};

template <typename Args>
struct Kernel {
  KernelEntry entry;

  void operator()(const Args& args) const { entry.function(&args); }
};

inline constexpr int max_panel_vectors = 6;

struct WinogradKernels {
  Kernel<WinogradFilterArgs> filter;
  Kernel<WinogradArgs> input;
  Kernel<WinogradArgs> output;
};

struct BlendKernels {
  Kernel<BlendAcrossArgs> across;
  Kernel<BlendDownArgs> down;
};

/// This holds nothing but kernels, so that tests can walk it as an array. Those that the instruction set has
/// no use for are null.
struct KernelSet {
  /// The GEMM microkernels of each Word, indexed by NR less one. `to_words` gives floats or int32 sums. Every
  /// instruction set has f32, and i16x2 to words. For bytes it has i8x4, or the kernels on pairs, or both if
  /// `dot_saturates`.
  struct {
    Kernel<GemmArgs> to_bytes[max_panel_vectors];
    Kernel<GemmArgs> to_words[max_panel_vectors];
  } gemm[static_cast<int>(Word::count)];

  /// For each Narrow. The first widens weights in registers, which suits a few rows.
  Kernel<NarrowGemmArgs> narrow_by_floats[static_cast<int>(Narrow::count)];
  Kernel<WidenPanelArgs> widen_panel[static_cast<int>(Narrow::count)];
  Kernel<RoundBlocksArgs> round_blocks[code_formats];
  Kernel<NarrowGemmArgs> codes_by_bytes[code_formats];

  Kernel<DepthwiseArgs> depthwise_floats;
  Kernel<DepthwiseArgs> grouped_floats;
  /// Null where `dot_saturates`.
  Kernel<DepthwiseArgs> depthwise_quads;
  Kernel<InterleaveArgs> interleave_quads;
  Kernel<DepthwiseArgs> depthwise_pairs;
  Kernel<InterleaveArgs> interleave_pairs;
  /// This gives bare int32 sums of pairs, in whole vectors.
  Kernel<DepthwiseArgs> depthwise_sums;
  Kernel<InterleaveArgs> interleave_shorts;
  Kernel<WideSumArgs> requantize_wide_sums;

  // One for each of `winograd_forms`. For bytes, there are only those that can beat the dot product.
  WinogradKernels winograd_floats[winograd_form_count];
  WinogradKernels winograd_bytes[winograd_form_count];

  /// Functions of floats, which are found by the names that the operators give them.
  Kernel<UnaryArgs> unary[39];
  Kernel<BinaryArgs> binary[13];
  Kernel<UnaryArgs> clamp;
  Kernel<UnaryArgs> quantize;
  Kernel<UnaryArgs> dequantize;
  Kernel<UnaryArgs> widen_f16;
  Kernel<UnaryArgs> narrow_to_f16;
  Kernel<UnaryArgs> narrow_to_bf16;
  /// Converts bytes to shorts, and subtracts their zero point.
  Kernel<UnaryArgs> widen_bytes;
  Kernel<UnaryArgs> look_up;
  Kernel<UnaryArgs> flip_sign;
  /// Its columns count bytes. It is quicker than memcpy for short rows.
  Kernel<UnaryArgs> copy;
  Kernel<BinaryArgs> add_bytes;
  Kernel<BinaryArgs> multiply_bytes;

  Kernel<PoolArgs> pool_floats[static_cast<int>(Reduction::count)];
  Kernel<PoolArgs> max_pool_bytes;
  Kernel<PoolArgs> sum_pool_bytes;
  /// A sum of bytes in two parts: to bare int32 sums, and from those to bytes.
  Kernel<PoolArgs> partial_sum_bytes;
  Kernel<PoolArgs> total_partial_sums;
  Kernel<RowArgs> softmax;
  /// The same down each column, without a mask.
  Kernel<RowArgs> softmax_columns;
  Kernel<RowArgs> normalize;
  Kernel<MomentsArgs> moments;
  Kernel<RowArgs> quantize_rows;
  Kernel<AttendArgs> score_keys;
  Kernel<AttendArgs> mix_values;
  Kernel<ExtremesArgs> extremes;
  Kernel<RotateArgs> rotate;
  BlendKernels blend_floats;
  BlendKernels blend_bytes;
  Kernel<WeightedSumArgs> weighted_sum;
  Kernel<FftArgs> fft_pass;
  Kernel<TransposeArgs> transpose_words;
  Kernel<TransposeArgs> transpose_shorts;
  Kernel<TransposeArgs> transpose_bytes;

  Kernel<ProbeArgs> peak_floats;
  Kernel<ProbeArgs> peak_bytes;
  Kernel<ProbeArgs> read_memory;
};

/// How a GEMM kernel wants its weights.
struct PanelFormat {
  /// The usual width, in vectors, and the greatest.
  int vectors;
  int most_vectors;
  /// How many of a column's weights lie together. The depth is padded to whole words and whole runs.
  int run;
};

struct Kernels : KernelSet {
  const char* isa;
  /// Words in a vector.
  int lanes;
  PanelFormat panel_formats[static_cast<int>(Word::count)];
  bool signed_bytes;
  /// If so, i8x4 products are exact only for weights from -64 to 64.
  bool dot_saturates;
};

}  // namespace ulna::cpu
