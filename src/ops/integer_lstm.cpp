#include "ops/integer_lstm.h"

#include <cmath>
#include <numbers>
#include <numeric>

#include "ops/fixed_point.h"

namespace ulna::ops {
namespace {

using fixed_point::Multiplier;
using fixed_point::saturate;
using fixed_point::shift_down;
using Row = std::span<const std::int64_t>;

constexpr float gate_scale = IntegerLstmUnit::gate_scale;

int integer_bits_of(const Quantization& cell) {
  const int bits = 15 + std::ilogb(cell.scale() * std::numbers::sqrt2);
  require_supported(bits >= 0 && bits <= 6 && std::abs(std::ldexp(cell.scale(), 15 - bits) - 1) < 1e-3,
                    "the cell's scale must be a power of two from 2^-15 to 2^-9, not {}", cell.scale());
  return bits;
}

/// Scaled sums of products with the rows of a matrix.
class Product {
 public:
  Product() = default;
  Product(const Tensor& weights, const Tensor& bias, float input_scale, float result_scale)
      : weights_(read<std::int64_t>(weights)),
        bias_(read<std::int64_t>(bias)),
        multiplier_(weights.quantization().scale() * input_scale / result_scale) {}

  std::int64_t operator()(std::size_t row, Row values) const {
    const std::int64_t start = bias_.empty() ? 0 : bias_[row];
    return multiplier_(
        std::inner_product(values.begin(), values.end(), weights_.data() + row * values.size(), start));
  }

 private:
  Ints weights_;
  Ints bias_;
  Multiplier multiplier_;
};

/// What a gate's activation is given.
class GateSum {
 public:
  GateSum() = default;
  GateSum(const IntegerLstm& op, Tensors in, int gate) {
    const auto operand = [&](IntegerLstm::GateOperand which) {
      return in[IntegerLstm::position(gate, which)];
    };
    const auto scale_of = [&](IntegerLstm::Operand which) { return in[which].quantization().scale(); };
    const Tensor norm = operand(IntegerLstm::norm_weights);
    const Tensor bias = operand(IntegerLstm::bias);
    const float scale = norm ? static_cast<float>(op.sum_scales[gate]) : gate_scale;
    from_input_ = {operand(IntegerLstm::input_weights), norm ? Tensor() : bias, scale_of(IntegerLstm::x),
                   scale};
    from_state_ = {operand(IntegerLstm::state_weights), Tensor(), scale_of(IntegerLstm::state), scale};
    if (const Tensor peephole = operand(IntegerLstm::peephole)) {
      peephole_ = read<std::int64_t>(peephole);
      peephole_multiplier_ =
          Multiplier(scale_of(IntegerLstm::cell) * peephole.quantization().scale() / scale);
    }
    if (norm) {
      norm_weights_ = read<std::int64_t>(norm);
      norm_bias_ = bias ? read<std::int64_t>(bias) : Ints(norm_weights_.size());
      norm_multiplier_ = Multiplier(norm.quantization().scale() / gate_scale);
    }
  }

  Ints operator()(Row x, Row state, Row cell) const {
    Ints sums(cell.size());
    for (std::size_t i = 0; i < sums.size(); ++i) {
      sums[i] = saturate(saturate(from_input_(i, x), 16) + from_state_(i, state), 16);
      if (!peephole_.empty()) sums[i] = saturate(sums[i] + peephole_multiplier_(peephole_[i] * cell[i]), 16);
    }
    if (!norm_weights_.empty()) normalise(sums);
    return sums;
  }

 private:
  /// The mean and the normalised values carry 10 fraction bits.
  void normalise(Ints& sums) const {
    const std::int64_t count = std::ssize(sums);
    const std::int64_t mean = std::accumulate(sums.begin(), sums.end(), std::int64_t{0}) * 1024 / count;
    const std::int64_t squares = std::inner_product(sums.begin(), sums.end(), sums.begin(), std::int64_t{0});
    const std::int64_t variance = (squares * ((1 << 20) / count) - mean * mean) / (1 << 20);
    const Multiplier inverse_deviation(1 /
                                       std::sqrt(static_cast<double>(std::max<std::int64_t>(variance, 1))));
    for (std::size_t i = 0; i < sums.size(); ++i) {
      const std::int64_t weighted =
          inverse_deviation(1024 * sums[i] - mean) * norm_weights_[i] + norm_bias_[i];
      sums[i] = saturate(norm_multiplier_(shift_down(weighted, 10)), 16);
    }
  }

  Product from_input_;
  Product from_state_;
  Ints peephole_;
  Multiplier peephole_multiplier_;
  Ints norm_weights_;
  Ints norm_bias_;
  Multiplier norm_multiplier_;
};

/// One step in time. x and the state are given less their zero points.
class Step {
 public:
  Step(const IntegerLstm& op, Tensors in)
      : op_(op),
        is_coupled_(!in[IntegerLstm::position(IntegerLstm::input_gate, IntegerLstm::input_weights)]),
        state_(in[IntegerLstm::state].quantization()),
        unit_(op, in[IntegerLstm::cell].quantization()) {
    for (int gate = is_coupled_ ? 1 : 0; gate < IntegerLstm::gates; ++gate)
      sums_[gate] = GateSum(op, in, gate);
    if (const Tensor& weights = in[IntegerLstm::projection]) {
      projection_.emplace(weights, in[IntegerLstm::projection_bias], op.hidden.scale(), state_.scale());
    }
  }

  void operator()(Row x, std::span<std::int64_t> state, std::span<std::int64_t> cell) const {
    const auto gate = [&](IntegerLstm::Gate which, const auto& activation) {
      Ints values = sums_[which](x, state, cell);
      for (std::int64_t& value : values) value = activation(value, IntegerLstmUnit::gate_integer_bits);
      return values;
    };
    const Ints forget = gate(IntegerLstm::forget_gate, fixed_point::sigmoid);
    const Ints admit = is_coupled_ ? Ints() : gate(IntegerLstm::input_gate, fixed_point::sigmoid);
    const Ints candidate = gate(IntegerLstm::cell_gate, fixed_point::tanh);
    for (std::size_t i = 0; i < cell.size(); ++i)
      cell[i] = unit_.next_cell(cell[i], forget[i], is_coupled_ ? 32767 - forget[i] : admit[i], candidate[i]);

    Ints hidden = gate(IntegerLstm::output_gate, fixed_point::sigmoid);
    const std::int64_t hidden_zero = op_.hidden.zero_point();
    for (std::size_t i = 0; i < cell.size(); ++i)
      hidden[i] =
          unit_.hidden(hidden[i], fixed_point::tanh(cell[i], unit_.cell_integer_bits())) - hidden_zero;
    const std::int64_t zero = state_.zero_point();
    for (std::size_t i = 0; i < state.size(); ++i) {
      const std::int64_t stored = projection_ ? clip_stored(saturate((*projection_)(i, hidden) + zero, 8),
                                                            op_.projection_clip, state_.scale())
                                              : hidden[i] + hidden_zero;
      state[i] = stored - zero;
    }
  }

 private:
  const IntegerLstm& op_;
  bool is_coupled_;
  Quantization state_;
  IntegerLstmUnit unit_;
  std::array<GateSum, IntegerLstm::gates> sums_;
  std::optional<Product> projection_;
};

void require_operand(Ref operand, DType dtype, const Shape& shape) {
  require(may_equal(operand.shape(), shape), "an operand of shape {} should be {}", operand.shape(), shape);
  require_supported(
      operand.dtype() == dtype && (dtype == DType::i32 || operand.quantization().is_per_tensor()),
      "an integer LSTM needs {} with one scale, not {}", dtype, operand.type());
}

void require_optional(Ref operand, DType dtype, const Shape& shape) {
  if (operand) require_operand(operand, dtype, shape);
}

}  // namespace

std::int64_t clip_stored(std::int64_t stored, float clip, float scale) {
  const auto limit = static_cast<std::int64_t>(std::min(clip / scale, 32767.0F));
  return limit > 0 ? std::clamp(stored, -limit, limit) : stored;
}

IntegerLstmUnit::IntegerLstmUnit(const IntegerLstm& op, const Quantization& cell)
    : cell_bits_(integer_bits_of(cell)),
      least_cell_(clip_stored(-32768, op.cell_clip, cell.scale())),
      greatest_cell_(clip_stored(32767, op.cell_clip, cell.scale())),
      hidden_multiplier_(static_cast<float>(0x1p-30 / op.hidden.scale())),
      hidden_zero_(op.hidden.zero_point()) {}

Types IntegerLstm::infer(Inputs in) const {
  const Shape sequence = with_rank(in[x].shape(), 3);
  const std::int64_t units = with_rank(in[cell].shape(), 2)[1];
  const std::int64_t width = in[projection] ? with_rank(in[state].shape(), 2)[1] : units;
  require_operand(in[x], DType::i8, sequence);
  require_operand(in[state], DType::i8, {sequence[0], width});
  require_operand(in[cell], DType::i16, {sequence[0], units});
  require_optional(in[projection], DType::i8, {width, units});
  require_optional(in[projection_bias], DType::i32, {width});
  require(hidden.is_per_tensor() && sum_scales.size() == gates,
          "the scales of its intermediate values are missing");
  require(cell_clip >= 0 && projection_clip >= 0, "it cannot clip at {} and {}", cell_clip, projection_clip);
  integer_bits_of(in[cell].quantization());
  for (int gate = in [position(input_gate, input_weights)] ? 0 : 1; gate < gates; ++gate) {
    require_operand(in[position(gate, input_weights)], DType::i8, {units, sequence[2]});
    require_operand(in[position(gate, state_weights)], DType::i8, {units, width});
    require_optional(in[position(gate, peephole)], DType::i16, {units});
    require_optional(in[position(gate, bias)], DType::i32, {units});
    require_optional(in[position(gate, norm_weights)], DType::i16, {units});
  }
  return {with_shape(in[state], {sequence[0], sequence[1], width}), in[state].type(), in[cell].type()};
}

void IntegerLstm::reference(Tensors in, Tensors out) const {
  const Step step(*this, in);
  const Shape& shape = in[x].shape();
  const std::int64_t width = in[state].shape()[1];
  const std::int64_t units = in[cell].shape()[1];
  const Ints sequence = read_centred(in[x]);
  Ints states = read_centred(in[state]);
  Ints cells = read<std::int64_t>(in[cell]);
  Ints history;
  for (std::int64_t item = 0; item < shape[0]; ++item) {
    const std::span own_state = std::span(states).subspan(item * width, width);
    for (std::int64_t time = 0; time < shape[1]; ++time) {
      step(Row(sequence).subspan((item * shape[1] + time) * shape[2], shape[2]), own_state,
           std::span(cells).subspan(item * units, units));
      history.insert(history.end(), own_state.begin(), own_state.end());
    }
  }
  for (Ints* centred : {&history, &states}) {
    for (std::int64_t& value : *centred) value += in[state].quantization().zero_point();
  }
  write(out[0], history);
  write(out[1], states);
  write(out[2], cells);
}

}  // namespace ulna::ops
