#include "workloads.h"

#include <array>

#include "backends/cpu/packing/gemm.h"

namespace ulna::bench {
namespace {

using namespace cpu;

// A block of 16 rows of 256 floats and its result fill a small L1 cache.
constexpr Size rows = 16;
constexpr Size columns = 256;
constexpr Size elements = rows * columns;
constexpr ByteRange byte_range{0, 0, 127};

/// No kernel's speed depends on its data, as long as floats are ordinary numbers.
template <int which>
float* buffer() {
  // The odd size keeps different buffers out of the same cache sets.
  alignas(64) static std::array<float, (1 << 17) + 272> data = [] {
    decltype(data) filled;
    filled.fill(0.25F);
    return filled;
  }();
  return data.data();
}
float* input() { return buffer<0>(); }
float* other() { return buffer<1>(); }
float* output() { return buffer<2>(); }
const std::int32_t* integers() { return reinterpret_cast<const std::int32_t*>(other()); }

class Collector {
 public:
  explicit Collector(const Kernels& kernels) : k_(kernels) {}

  std::vector<Workload> collect() && {
    add_products();
    add_narrow_products();
    add_attention();
    add_depthwise();
    add_winograd();
    add_elementwise();
    add_reductions();
    add_movement();
    return std::move(workloads_);
  }

 private:
  template <typename Args>
  void add(const Kernel<Args>& kernel, const Args& args, Size amount, std::string variant = {},
           Limit limit = Limit::cache_traffic) {
    workloads_.push_back({&kernel.entry, std::move(variant), [&kernel, args] { kernel(args); }, limit,
                          static_cast<double>(amount)});
  }

  void add_products() {
    constexpr Size height = 48;
    constexpr Size words = 64;
    for (int index = 0; index < static_cast<int>(Word::count); ++index) {
      const auto word = static_cast<Word>(index);
      const bool is_float = word == Word::f32 || word == Word::f16x2 || word == Word::bf16x2;
      for (Size nr = 1; nr <= max_panel_vectors; ++nr) {
        const Size width = nr * k_.lanes;
        GemmArgs args = plain_gemm(plain_rows(input(), words * 4, words), height, {0, width, nr}, other(),
                                   {output(), width * 4});
        const Size products = height * width * words * elements_in(word);
        const Limit limit = is_float ? Limit::float_products : Limit::byte_products;
        add(k_.gemm[index].to_words[nr - 1], args, products, text("NR {}", nr), limit);
        args.integer.multipliers = other();
        args.integer.range = byte_range;
        add(k_.gemm[index].to_bytes[nr - 1], args, products, text("NR {} to bytes", nr), limit);
      }
    }
  }

  void add_narrow_products() {
    constexpr Size depth = 128;
    const Size width = Size{narrow_vectors} * k_.lanes;
    for (int format = 0; format < static_cast<int>(Narrow::count); ++format) {
      const bool has_codes = format < code_formats;
      const NarrowPanels weights{other(), depth / 32, 32,
                                 width * (4 * narrow_bits[format] + (has_codes ? 4 : 0))};
      NarrowGemmArgs args{weights, 2 * width, {input(), depth * 4}, 1, nullptr, {output(), 2 * width * 4},
                          {},      unbounded};
      add(k_.narrow_by_floats[format], args, 2 * width * depth, "one row", Limit::float_products);
      add(k_.widen_panel[format], {weights, output()}, width * depth * 4);
      if (!has_codes) continue;
      add(k_.round_blocks[format], {weights, {input(), depth * 4}, rows, depth, output()}, rows * depth * 5,
          text("for {} bits", narrow_bits[format]));
      args.rows = rows;
      add(k_.codes_by_bytes[format], args, rows * 2 * width * depth, {}, Limit::byte_products);
    }
  }

  void add_attention() {
    constexpr Size size = 64;
    constexpr Size group = 3;
    const AttendArgs args{{other(), size * 4}, group, {input(), size * 4}, size, size, {output(), size * 4}};
    for (const auto* kernel : {&k_.score_keys, &k_.mix_values})
      add(*kernel, args, group * size * size, {}, Limit::float_products);
    const Rows x{input(), columns * 4};
    static FloatRange range;
    add(k_.extremes, {x, rows, columns, &range}, elements * 4);
    add(k_.rotate, {x, {other(), 0}, {other(), 0}, {output(), x.stride}, rows, columns, columns / 2},
        elements * 8);
  }

  void add_depthwise() {
    constexpr Size width = 28;
    constexpr Size channels = 64;
    static const std::array<const void*, 3> lines{input(), input() + 32 * channels, input() + 64 * channels};
    // A 3x3 filter has three rows of floats, two of pairs and one of quads.
    const auto add_filter = [&](const Kernel<DepthwiseArgs>& kernel, Size row_count, Size element,
                                const char* variant) {
      add(kernel,
          {lines.data(),
           row_count,
           0,
           channels * 4,
           {width + 2, 3, 1, 1, 0, width},
           channels,
           other(),
           row_count * 3 * k_.lanes * 4,
           other(),
           other(),
           output(),
           channels * element,
           unbounded,
           byte_range},
          9 * width * channels, variant, row_count == 3 ? Limit::float_products : Limit::byte_products);
    };
    add_filter(k_.depthwise_floats, 3, 4, "3x3");
    add_filter(k_.grouped_floats, 3, 4, "3x3");
    add_filter(k_.depthwise_quads, 1, 1, "3x3");
    add_filter(k_.depthwise_pairs, 2, 1, "3x3");
    add_filter(k_.depthwise_sums, 2, 4, "3x3 to sums");
    const InterleaveArgs interleaved{{lines[0], lines[1], lines[2], other()}, elements, output()};
    add(k_.interleave_quads, interleaved, elements * 8, "quads");
    add(k_.interleave_pairs, interleaved, elements * 6, "pairs");
    add(k_.interleave_shorts, interleaved, elements * 8, "shorts");
    static const std::array<double, columns> bias{};
    add(k_.requantize_wide_sums,
        {{input(), columns * 4},
         1,
         0,
         bias.data(),
         other(),
         {output(), columns * 2},
         rows,
         columns,
         byte_range},
        elements * 6);
  }

  void add_transforms(const WinogradKernels& kernels, WinogradForm form, Size element) {
    constexpr Size tiles = 4;
    constexpr Size channels = 32;
    static std::array<bool, tiles> spoiled;
    const Size filter_height = form.height == 1 ? 1 : 3;
    const Size filter_width = form.width == 1 ? 1 : 3;
    const Size points = (form.height + filter_height - 1) * (form.width + filter_width - 1);
    const Size width = tiles * form.width + 2;
    const Size transformed = element == 1 ? 2 : 4;
    WinogradArgs args{.tiles = tiles,
                      .tiles_per_row = tiles,
                      .channels = channels,
                      .planes = {output(), channels * 4},
                      .plane_stride = tiles * channels * 4 + 64,
                      .image = {input(), width * channels * element},
                      .pixel_stride = channels * element,
                      .y = {form.height + 2, 0, 1},
                      .x = {width, 0, 1},
                      .bias = other(),
                      .range = unbounded,
                      .spoiled = spoiled.data(),
                      .byte_range = byte_range,
                      .least_sums = integers(),
                      .multipliers = other()};
    add(kernels.input, args, tiles * channels * points * (element + transformed), "input");
    args.planes.data = input();
    args.image.data = output();
    add(kernels.output, args, tiles * channels * (points * 4 + element * form.height * form.width), "output");
    add(kernels.filter, {input(), 512, {output(), 512 + 64}}, 512 * (filter_height * filter_width + points),
        "filter");
  }

  void add_winograd() {
    for (int form = 0; form < winograd_form_count; ++form) {
      add_transforms(k_.winograd_floats[form], winograd_forms[form], 4);
      add_transforms(k_.winograd_bytes[form], winograd_forms[form], 1);
    }
  }

  /// `from` and `to` are the sizes of the elements.
  void add_unary(const Kernel<UnaryArgs>& kernel, Size from, Size to) {
    add(kernel,
        {{input(), columns * from}, {output(), columns * to}, rows, columns, 0.5F, 1, byte_range, other()},
        elements * (from + to));
  }

  void add_binary(const Kernel<BinaryArgs>& kernel, Size element) {
    const Size stride = columns * element;
    add(kernel,
        {{input(), stride},
         {other(), 0},
         false,
         false,
         {output(), stride},
         rows,
         columns,
         unbounded,
         {1, 1, 0, 1, byte_range},
         0,
         0,
         0.5F},
        elements * 3 * element);
  }

  void add_elementwise() {
    for (const auto& kernel : k_.unary) add_unary(kernel, 4, 4);
    for (const auto* kernel : {&k_.look_up, &k_.flip_sign, &k_.copy}) add_unary(*kernel, 1, 1);
    for (const auto* kernel : {&k_.narrow_to_f16, &k_.narrow_to_bf16}) add_unary(*kernel, 4, 2);
    add_unary(k_.quantize, 4, 1);
    add_unary(k_.dequantize, 1, 4);
    add_unary(k_.widen_f16, 2, 4);
    add_unary(k_.clamp, 4, 4);
    add_unary(k_.widen_bytes, 1, 2);
    for (const auto& kernel : k_.binary) add_binary(kernel, 4);
    for (const auto* kernel : {&k_.add_bytes, &k_.multiply_bytes}) add_binary(*kernel, 1);
  }

  void add_pool(const Kernel<PoolArgs>& kernel, Size from, Size to) {
    constexpr Size channels = 128;
    const Size pixel = channels * from;
    add(kernel,
        {{input(), pixel},
         {output(), channels * to},
         rows,
         channels,
         3,
         18 * pixel,
         3,
         pixel,
         0.5F,
         0,
         unbounded,
         byte_range},
        rows * channels * (9 * from + to), "3x3");
  }

  void add_reductions() {
    for (const auto& kernel : k_.pool_floats) add_pool(kernel, 4, 4);
    for (const auto* kernel : {&k_.max_pool_bytes, &k_.sum_pool_bytes}) add_pool(*kernel, 1, 1);
    add_pool(k_.partial_sum_bytes, 1, 4);
    add_pool(k_.total_partial_sums, 4, 1);
    RowArgs args{.input = {input(), columns * 4},
                 .output = {output(), columns * 4},
                 .rows = rows,
                 .columns = columns,
                 .parameter = 1,
                 .subtract_mean = true};
    for (const auto* kernel : {&k_.softmax, &k_.normalize}) add(*kernel, args, elements * 8);
    add(k_.softmax_columns, args, elements * 8, "columns");
    add(k_.moments, {args.input, rows, columns, output(), output() + columns}, elements * 4);
    static std::array<float, rows> scales;
    static std::array<std::int32_t, rows> zero_points;
    args.row_scales = scales.data();
    args.row_zero_points = zero_points.data();
    add(k_.quantize_rows, args, elements * 5);
  }

  void add_movement() {
    for (const auto& [kernel, size] :
         {std::pair(&k_.transpose_words, 4), {&k_.transpose_shorts, 2}, {&k_.transpose_bytes, 1}})
      add(*kernel, {{input(), columns * size}, {output(), rows * size}, rows, columns}, 2 * elements * size);
    constexpr Size points = 64;
    add(k_.fft_pass, {input(), output(), points, 4, 4, other()}, 2 * points * k_.lanes * 8, "radix 4");
    constexpr Size width = 32;
    constexpr Size channels = 32;
    static const std::array<Size, 4 * width> sources{};
    for (const auto& [kernels, element] : {std::pair(&k_.blend_floats, 4), {&k_.blend_bytes, 1}}) {
      add(kernels->across, {input(), width, channels, sources.data(), other(), 2 * width, output()},
          width * channels * (element + 8), "across");
      add(kernels->down, {{input(), other()}, other(), width * channels, 11, output()},
          width * channels * (element + 8), "down");
    }
    add(k_.weighted_sum, {input(), sources.data(), other(), 4, {output(), channels * 4}, width, channels},
        5 * width * channels * 4);
  }

  const Kernels& k_;
  std::vector<Workload> workloads_;
};

}  // namespace

std::vector<Workload> workloads_for(const Kernels& kernels) { return Collector(kernels).collect(); }

Workload probe_for(const Kernels& kernels, Limit limit) {
  const bool reads = limit == Limit::cache_traffic;
  const Kernel<ProbeArgs>& probe = reads                            ? kernels.read_memory
                                   : limit == Limit::float_products ? kernels.peak_floats
                                                                    : kernels.peak_bytes;
  const ProbeArgs args{input(), elements * 4, output()};
  const Size per_count =
      reads ? 1 : Size{peak_vectors} * kernels.lanes * (limit == Limit::byte_products ? 4 : 1);
  return {
      &probe.entry, {}, [&probe, args] { probe(args); }, limit, static_cast<double>(args.count * per_count)};
}

}  // namespace ulna::bench
