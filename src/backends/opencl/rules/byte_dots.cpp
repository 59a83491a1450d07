#include "backends/opencl/rules/byte_dots.h"

namespace ulna::opencl {
namespace {

/// Defines DOT(x, w, sum), of two words of bytes. Those of w are signed, and only Qualcomm's x is not.
void define_dot(Kernel& kernel, ByteDot dot) {
  constexpr std::string_view name = "DOT(x, w, sum)";
  switch (dot) {
    case ByteDot::arm_accumulating:
      kernel.enable("cl_arm_integer_dot_product_accumulate_int8");
      return kernel.define(name, "arm_dot_acc(as_char4(x), as_char4(w), sum)");
    case ByteDot::arm:
      kernel.enable("cl_arm_integer_dot_product_int8");
      return kernel.define(name, "(arm_dot(as_char4(x), as_char4(w)) + (sum))");
    case ByteDot::qualcomm:
      kernel.enable("cl_qcom_dot_product8");
      return kernel.define(name, "qcom_dot8_acc(as_uint(w), as_uint(x), sum)");
    case ByteDot::khronos:
      return kernel.define(name, "(dot_4x8packed_ss_int(as_uint(x), as_uint(w)) + (sum))");
  }
}

std::int32_t word_of(const std::array<std::int8_t, 4>& bytes) { return std::bit_cast<std::int32_t>(bytes); }
std::string repeated(std::int32_t byte) { return text("((int){}u)", (byte & 0xff) * 0x01010101U); }

bool works(Executor& executor, ByteDot dot) {
  constexpr std::array<std::int8_t, 4> x{-128, 127, -3, 100};
  constexpr std::array<std::int8_t, 4> w{-128, -77, 127, 5};
  constexpr std::int32_t addend = -1000;
  std::int32_t expected = addend;
  for (std::size_t i = 0; i < x.size(); ++i)
    expected += w[i] * (dot == ByteDot::qualcomm ? x[i] & 0xff : static_cast<std::int32_t>(x[i]));
  const std::set<ir::ValueId> no_ports;
  Kernel kernel(no_ports);
  define_dot(kernel, dot);
  kernel.define_sizes(
      {{"X", {word_of(x), 1}}, {"W", {word_of(w), 2}}, {"ADDEND", {addend, 3}}, {"EXPECTED", expected}});
  kernel.define("REPORT", kernel.report("the sum is wrong"));
  const Launch launch = std::move(kernel).finish({"dot_test"}, 1, 1);
  try {
    std::vector<Fault> faults;
    const Call call(launch, executor.programs.get(std::array<std::string_view, 1>{launch.source}).front(),
                    faults);
    const bool has_run = call.can_launch(executor, {});
    const StatusWords& status = executor.fetch_status(executor.queue->get());
    check(cl().Finish(executor.queue->get()), "test an instruction");
    executor.clear_status();
    return has_run && status[0] == 0;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

std::optional<ByteDot> working_byte_dot(Executor& executor, const Device& device) {
  const auto found =
      std::ranges::find_if(device.byte_dots, [&](ByteDot dot) { return works(executor, dot); });
  return found == device.byte_dots.end() ? std::nullopt : std::optional(*found);
}

std::optional<ByteProduct> ByteProduct::of(const Lowering& lowering, const ir::Node& node,
                                           const WeightView& weights, Sums& sums) {
  // Until the zero points are taken off, a deeper sum could overflow.
  constexpr std::int64_t most_depth = 1 << 15;
  const TensorType& x = lowering.type(node.inputs[0]);
  const bool on_tensor_cores = lowering.device.has_tensor_cores;
  if (!sums.are_integers() || sums.sum_bytes() > 4 || !is_byte(x.dtype) || weights.depth() > most_depth ||
      !(on_tensor_cores || lowering.byte_dot))
    return std::nullopt;
  ByteProduct product(weights, on_tensor_cores ? std::nullopt : lowering.byte_dot);
  if (sums.weight_dtype() != DType::i8) {
    const auto [least, greatest] = std::ranges::minmax(weights.tensor.quantization().zero_points());
    product.w_zero_ = least - (weights.tensor.dtype() == DType::u8 ? 128 : 0);
    if (least != greatest || std::abs(product.w_zero_) > 127) return std::nullopt;
  }
  product.is_unsigned_ = on_tensor_cores ? x.dtype == DType::u8 : product.dot_ == ByteDot::qualcomm;
  product.flips_ = product.is_unsigned_ != (x.dtype == DType::u8);
  product.x_zero_ = zero_point_of(x) + (!product.flips_ ? 0 : product.is_unsigned_ ? 128 : -128);
  product.bias_ = sums.take_constant_bias();
  return product;
}

/// For each column, the bias less what the zero point of x adds to its sum. They share a table, since each
/// buffer makes a launch slower.
Table ByteProduct::offsets(Lowering& lowering) const {
  if (x_zero_ == 0 && !bias_) return {};
  const TensorType type{DType::i32, {weights_.outputs}};
  const auto add_up = [&] {
    const std::vector<float> centred = centred_weights(weights_.tensor, false);
    const Ints bias = bias_ ? read<std::int64_t>(bias_) : Ints(weights_.outputs);
    Ints sums(weights_.outputs);
    for (std::int64_t output = 0; output < weights_.outputs; ++output) {
      const std::int64_t columns = weights_.group_outputs();
      const float* column = centred.data() + output / columns * weights_.group_stride +
                            output % columns * weights_.output_stride;
      for (std::int64_t tap = 0; tap < weights_.taps; ++tap) {
        for (std::int64_t input = 0; input < weights_.inputs; ++input)
          sums[output] +=
              static_cast<std::int64_t>(column[tap * weights_.tap_stride + input * weights_.input_stride]);
      }
      sums[output] = static_cast<std::int32_t>(bias[output] - sums[output] * x_zero_);
    }
    return make_tensor(type, sums);
  };
  const std::array sources{weights_.tensor, bias_};
  return {
      lowering.shared(std::span(sources).first(bias_ ? 2 : 1),
                      text("offsets by {} of {} {}", x_zero_, weights_.groups, weights_.key()), type, add_up),
      DType::i32};
}

void ByteProduct::define(KernelWriter& kernel, Lowering& lowering, Access access, bool has_padding) const {
  kernel.define_sizes({{"BYTE_DOTS", 1}, {"X_ZERO", x_zero_}});
  kernel.define("X_FLIP", repeated(flips_ ? 0x80 : 0));
  if (w_zero_ != 0) kernel.define("W_SHIFT", repeated(-w_zero_));
  kernel.reader("offsets", offsets(lowering), access);
  if (dot_) {
    define_dot(kernel, *dot_);
    return kernel.reader("w", pack_words(lowering, weights_, w_zero_), {access.width});
  }
  kernel.define("X_SIGN", is_unsigned_ ? R"("u")" : R"("s")");
  kernel.define("W_PANELS",
                kernel.pointer(pack_for_tensor_cores(lowering, weights_, DType::i8, w_zero_), "uint4"));
  if (!has_padding || x_zero_ == 0) return;
  const TensorType type{is_unsigned_ ? DType::u8 : DType::i8, {16}};
  const auto fill = [&] { return make_tensor(type, Ints(type.shape[0], x_zero_)); };
  kernel.define("X_PADDING",
                kernel.pointer(lowering.shared({}, text("padding of {}", x_zero_), type, fill), "uint4"));
}

}  // namespace ulna::opencl
