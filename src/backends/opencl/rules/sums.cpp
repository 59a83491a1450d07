#include "backends/opencl/rules/sums.h"

#include "core/memory.h"
#include "core/thread_pool.h"
#include "ops/blocks.h"
#include "ops/products.h"

namespace ulna::opencl {
namespace {

/// The greatest distance of a stored integer from its zero point.
double reach_of(const TensorType& type) {
  const auto [least, greatest] = std::ranges::minmax(type.quantization.zero_points());
  return std::max(highest_of(type.dtype) - least, greatest - lowest_of(type.dtype));
}

/// Calls `place(group, k, column)` for the position of each weight, and gives the packed tensor. Integers get
/// `zero_point` for theirs.
Tensor rearranged(const WeightView& weights, const TensorType& type, int threads, const auto& place,
                  std::int32_t zero_point = 0) {
  const std::vector<float> source = centred_weights(weights.tensor, is_float(type.dtype));
  std::vector<float> packed(type.shape.elements());
  // Tasks take a few columns each, so that both sides stay in the cache.
  constexpr std::int64_t block = 32;
  const std::int64_t columns = weights.group_outputs();
  const std::int64_t blocks = divide_up(columns, block);
  if (packed.size() < 1 << 16) threads = 1;
  parallel_for(weights.groups * blocks, threads, [&](std::int64_t task, int) {
    const std::int64_t group = task / blocks;
    const std::int64_t first = task % blocks * block;
    for (std::int64_t k = 0; k < weights.depth(); ++k) {
      const float* row = source.data() + group * weights.group_stride + weights.row_offset(k);
      for (std::int64_t column = first; column < std::min(first + block, columns); ++column)
        packed[place(group, k, column)] =
            row[column * weights.output_stride] + static_cast<float>(zero_point);
    }
  });
  const Tensor result = uninitialised_tensor(type);
  constexpr std::int64_t piece = 1 << 13;
  parallel_for(divide_up(std::ssize(packed), piece), threads, [&](std::int64_t task, int) {
    const std::int64_t count = std::min(piece, std::ssize(packed) - task * piece);
    const auto first = packed.begin() + task * piece;
    write(Tensor::borrow({type.dtype, {count}}, &result.mutable_bytes()[task * piece * size_of(type.dtype)]),
          std::vector(first, first + count));
  });
  return result;
}

std::string layout_of(const WeightView& weights, std::string_view order) {
  return text("{} {} {}", order, weights.groups, weights.key());
}

}  // namespace

std::vector<float> centred_weights(const Tensor& weights, bool as_reals) {
  // Floats hold every 16-bit integer, and dequantizing is an fp32 multiplication.
  std::vector<float> values = read<float>(weights);
  if (const Quantization& quantization = weights.quantization()) {
    const ScaleIndex index_of(weights.type());
    const std::span scales = quantization.scales();
    const std::span zero_points = quantization.zero_points();
    const bool has_no_offsets = std::ranges::all_of(zero_points, std::logical_not());
    for (std::int64_t i = 0; (as_reals || !has_no_offsets) && i < std::ssize(values); ++i) {
      const std::int64_t index = index_of(i);
      values[i] = (values[i] - static_cast<float>(zero_points[index])) * (as_reals ? scales[index] : 1);
    }
  }
  return values;
}

Geometry::Geometry(const Lowering& lowering, const ir::Node& node, const ops::Slides& slides,
                   bool is_transposed)
    : Geometry(lowering.sizes(node.inputs[0]), lowering.sizes(node.outputs[0]), slides, is_transposed) {}

Geometry::Geometry(const Sizes& x, const Sizes& y, const ops::Slides& slides, bool is_transposed)
    : slides(slides), is_transposed(is_transposed) {
  images = x.front();
  std::copy(x.begin() + 1, x.end() - 1, input.end() - (x.rank() - 2));
  std::copy(y.begin() + 1, y.end() - 1, output.end() - (y.rank() - 2));
}

bool is_pointwise(const ops::Slides& slides) {
  return std::ranges::all_of(slides, [](const ops::Slide& slide) {
    return slide.size == 1 && slide.stride == 1 && slide.before == 0 && slide.input == slide.output;
  });
}

bool Geometry::overhangs(int axis) const {
  const ops::Slide& slide = slides[axis];
  return is_transposed || input[axis].is_open() || slide.before > 0 ||
         slide.source(slide.output - 1, slide.size - 1) >= slide.input;
}

void Geometry::define(Kernel& kernel) const {
  for (int axis = 0; axis < 3; ++axis) {
    const ops::Slide& slide = slides[axis];
    const std::initializer_list<std::pair<std::string_view, Size>> sizes{
        {"INPUT", input[axis]},       {"OUTPUT", output[axis]},
        {"SIZE", slide.size},         {"STRIDE", slide.stride},
        {"DILATION", slide.dilation}, {"BEFORE", before(axis)},
        {"AFTER", after(axis)},       {"OVERHANGS", overhangs(axis) ? 1 : 0}};
    for (const auto& [name, size] : sizes)
      kernel.define(text("{}_{}", name, std::string(1, "ZYX"[axis])), kernel.number(size));
  }
}

std::string refuse_window(const ops::Slides& slides) {
  constexpr std::int64_t largest = std::int64_t{1} << 26;
  const bool fits = std::ranges::all_of(slides, [](const ops::Slide& slide) {
    return std::max({slide.reach(), slide.stride, slide.dilation, slide.before, slide.after}) <= largest &&
           std::max(slide.input, slide.output) <= 8 * largest;
  });
  return fits && Shape{slides[0].size, slides[1].size, slides[2].size}.elements() <= largest
             ? ""
             : "the window is too large";
}

Table pack_weights(Lowering& lowering, const WeightView& weights, DType dtype) {
  const TensorType type{dtype, {weights.groups, weights.depth(), packed_stride(weights.group_outputs())}};
  const auto place = [depth = type.shape[1], stride = type.shape[2]](std::int64_t group, std::int64_t k,
                                                                     std::int64_t column) {
    return (group * depth + k) * stride + column;
  };
  return {lowering.shared({&weights.tensor, 1}, layout_of(weights, "by depth"), type,
                          [&] { return rearranged(weights, type, lowering.threads, place); }),
          dtype};
}

Table pack_words(Lowering& lowering, const WeightView& weights, std::int32_t zero_point) {
  const TensorType type{DType::i8,
                        {weights.groups, divide_up<std::int64_t>(weights.depth(), 4),
                         packed_stride(weights.group_outputs()), 4}};
  const auto place = [words = type.shape[1], stride = type.shape[2]](std::int64_t group, std::uint64_t k,
                                                                     std::uint64_t column) {
    return ((group * words + k / 4) * stride + column) * 4 + k % 4;
  };
  return {lowering.shared({&weights.tensor, 1}, layout_of(weights, "by word"), type,
                          [&] { return rearranged(weights, type, lowering.threads, place, zero_point); }),
          DType::i32};
}

Constant pack_for_tensor_cores(Lowering& lowering, const WeightView& weights, DType dtype,
                               std::int32_t zero_point) {
  // A lane reads 16 bytes of the depth, and four lanes make a step.
  const int shift = dtype == DType::i8 ? 4 : 3;
  const std::int64_t panels = divide_up<std::int64_t>(weights.group_outputs(), 32);
  const std::int64_t steps = divide_up<std::int64_t>(weights.depth(), 4 << shift);
  const TensorType type{dtype, {weights.groups, panels, steps, 4, 32, 1 << shift}};
  const auto place = [panels, steps, shift](std::int64_t group, std::uint64_t k, std::uint64_t column) {
    const std::uint64_t instruction = column % 8 / 2;
    const std::uint64_t lane = (column % 32 / 8 * 2 + column % 2) * 4 + (k >> shift) % 4;
    const std::uint64_t step = (group * panels + column / 32) * steps + (k >> shift) / 4;
    return (((step * 4 + instruction) * 32 + lane) << shift) + (k & ((1U << shift) - 1));
  };
  return lowering.shared({&weights.tensor, 1}, layout_of(weights, "by lane"), type,
                         [&] { return rearranged(weights, type, lowering.threads, place, zero_point); });
}

Sums::Sums(Lowering& lowering, const ir::Node& node, std::int64_t depth, const ops::Bounds& bounds)
    : lowering_(lowering),
      node_(node),
      bias_(operand(node, node.op.is<ops::BlockMatMul>() ? 4 : 2)),
      bounds_(bounds),
      are_integers_(lowering.type(node.inputs[0]).quantization),
      are_narrow_(lowering.narrow_products.contains(&node)) {
  if (!are_integers_) return;
  const TensorType& x = lowering.type(node.inputs[0]);
  const TensorType& weights = lowering.type(node.inputs[1]);
  const TensorType& result = lowering.type(node.outputs[0]);
  double largest_bias = 0;
  if (bias_ != ir::none) {
    const Tensor& known = lowering.graph.value(bias_).constant;
    largest_bias = known ? 0 : highest_of(lowering.type(bias_).dtype);
    for (const double value : read<double>(known)) largest_bias = std::max(largest_bias, std::abs(value));
  }
  are_long_ =
      reach_of(x) * reach_of(weights) * static_cast<double>(depth) + largest_bias > highest_of(DType::i32);
  if (result.dtype == DType::i32) return;

  const std::int64_t channels = result.shape[-1];
  const std::vector<float> multipliers = ops::product_multipliers(x, weights, result, channels);
  const std::string_view bytes(reinterpret_cast<const char*>(multipliers.data()),
                               std::span(multipliers).size_bytes());
  const Tensor& source = lowering.graph.value(node.inputs[1]).constant;
  Tensor tensor({channels}, multipliers);
  multipliers_ = {source ? lowering.shared({&source, 1}, bytes, tensor.type(), [&] { return tensor; })
                         : lowering.upload(tensor),
                  DType::f32};
}

DType Sums::weight_dtype() const {
  if (!are_integers_) return are_narrow_ ? DType::f16 : DType::f32;
  const TensorType& type = lowering_.type(node_.inputs[1]);
  const bool is_symmetric =
      std::ranges::all_of(type.quantization.zero_points(), [](std::int32_t zero) { return zero == 0; });
  return (type.dtype == DType::i8 && is_symmetric) || reach_of(type) <= 127 ? DType::i8 : DType::i16;
}

Tensor Sums::take_constant_bias() {
  if (bias_ == ir::none || !lowering_.graph.value(bias_).constant) return {};
  return lowering_.graph.value(std::exchange(bias_, ir::none)).constant;
}

void Sums::define(KernelWriter& kernel, Access access) const {
  kernel.define_sizes({{"WIDTH", access.width}});
  kernel.define("OPERAND", are_integers_ ? "int" : "float");
  kernel.define("SUM", sum_type());
  kernel.define_flags({{"INTEGERS", are_integers_},
                       {"HAS_BIAS", bias_ != ir::none},
                       {"HAS_MULTIPLIERS", multipliers_.buffer != nullptr}});
  kernel.stored_reader("bias", bias_, access);
  kernel.reader("multipliers", multipliers_, access);
  kernel.writer("y", node_.outputs[0], access, bounds_);
}

std::string Sums::multiply_add(Expression& code, const std::string& x, const std::string& w,
                               const std::string& sum) const {
  return code.let(sum_type(),
                  are_integers_ ? text("{} + {} * {}", sum, x, w) : text("fma({}, {}, {})", x, w, sum));
}

Lanes Sums::finish(Expression& code, Lanes sums, const Run& channels) const {
  if (bias_ != ir::none) {
    // A bias may have a scale for each channel, so its stored values are read.
    const Lanes biases =
        lowering_.graph.value(bias_).constant
            ? code.read(Table{lowering_.constant(bias_), lowering_.type(bias_).dtype}, channels)
            : code.read(bias_, channels);
    for (int lane = 0; lane < channels.width; ++lane)
      sums[lane] = code.let(sum_type(), text("{} + ({}){}", sums[lane], sum_type(), biases[lane]));
  }
  const TensorType& result = lowering_.type(node_.outputs[0]);
  const Lanes multipliers = are_integers_ ? code.read(multipliers_, channels) : Lanes();
  for (int lane = 0; lane < channels.width; ++lane) {
    const std::string scaled =
        are_integers_ ? code.let("float", text("convert_float({}) * {}", sums[lane], multipliers[lane]))
                      : sums[lane];
    sums[lane] = result.quantization ? code.from_steps(scaled, result, bounds_)
                                     : code.from_real(scaled, result, bounds_);
  }
  return sums;
}

std::string refuse_sums(const ir::Graph& graph, const ir::Node& node) {
  const TensorType& x = graph.type(node.inputs[0]);
  const TensorType& weights = graph.type(node.inputs[1]);
  const bool fits = x.quantization ? bits_of(weights.dtype) <= 8 : is_float(x.dtype);
  if (!fits) return text("no kernel multiplies {} by {}", x.dtype, weights.dtype);
  const ir::ValueId bias = operand(node, 2);
  if (bias == ir::none) return "";
  const DType dtype = graph.type(bias).dtype;
  const bool takes_bias =
      dtype == DType::f32 || dtype == DType::f16 || dtype == DType::i32 || dtype == DType::i64;
  return takes_bias && (graph.value(bias).constant || !graph.type(bias).quantization)
             ? ""
             : text("no kernel takes a bias of {}", graph.type(bias));
}

}  // namespace ulna::opencl
