// One engine for the recurrent layers in floats. The products with the input are made for many time steps at
// once, which leaves each step only the product with its own last output, and its cell.
#include "ops/recurrent.h"

#include <cstring>

#include "backends/cpu/kernels/dispatch.h"
#include "backends/cpu/packing/stored_types.h"
#include "backends/cpu/tasks/gemm.h"
#include "backends/cpu/tasks/row_job.h"
#include "backends/cpu/tasks/rules.h"
#include "core/memory.h"

namespace ulna::cpu {
namespace {

namespace at = ops::recurrent;
using ops::BinaryFunction;

/// Floats with a row for each sequence. One row serves them all if the stride is 0.
struct Lanes {
  float* data;
  Size stride;

  Lanes from(Size column) const { return {data + column, stride}; }
  explicit operator bool() const { return data != nullptr; }
};

/// What a cell is given in one step, for some of the sequences.
struct Step {
  const Frame& frame;
  Size sequences;
  Size turn;
  /// The products with the input, and room for as many sums and for one more gate.
  Lanes from_input;
  Lanes gates;
  Lanes spare;
  /// The state, which the cell updates.
  Lanes output;
  Lanes cell;
  std::byte* gemm_scratch;
};

/// A layer's task has each of the node's operands as the input in the same position, unless that is packed.
class Recurrent : public Task {
 public:
  /// `takes_bias` says whether the product with the input adds the bias.
  Recurrent(const Context& context, const Fusion& fusion, const ops::Recurrence& recurrence, Size gates,
            bool takes_bias = true)
      : Task(context, fusion, ports_of(context, fusion)),
        recurrence_(recurrence),
        gate_activation_(activation_of(recurrence.gate_activation)),
        activation_(activation_of(recurrence.activation)),
        input_product_(linear(
            context,
            product_for(context, at::input_weights, takes_bias ? std::optional(at::bias) : std::nullopt),
            at::input_weights, at::bias)),
        units_(context.sample.extent(fusion.input(at::input_weights), 0) / gates),
        gates_(gates),
        outputs_(context.sample.extent(fusion.input(at::recurrent_weights), 1)),
        length_type_(fusion.input(at::lengths) != ir::none
                         ? context.graph.type(fusion.input(at::lengths)).dtype
                         : DType::i64) {
    for (const BinaryFunction function :
         {BinaryFunction::add, BinaryFunction::subtract, BinaryFunction::multiply})
      arithmetic_[static_cast<int>(function)] = &binary_kernel(kernels, function);
    gemms_.push_back(&input_product_.gemm);
  }

  std::unique_ptr<Job> reshape(const Operands& operands) const final {
    const Shape& x = operands.shape(fusion.input(at::x));
    const Size products = x[0] * x[1] * (x[2] + outputs_) * gates_ * units_;
    // Threads share out the sequences, and so each would read all the weights for its own few.
    constexpr Size fewest_sequences = 4;
    const Size groups = divide_up(x[1], fewest_sequences);
    std::unique_ptr<Job> job = make_row_job(
        {name(), groups, products / kernels.lanes / 2,
         static_cast<std::size_t>(floats_size(x[1], x) + gemm_scratch_size(x))},
        [=, this](const Frame& frame, Interval own, std::byte* scratch) {
          run(frame, x, {own.first * fewest_sequences, std::min(own.end * fewest_sequences, x[1])}, scratch);
        });
    job->operations = 2 * products;
    return job;
  }

 protected:
  struct Linear {
    Gemm gemm;
    at::Operand weights;
    at::Operand bias;
  };
  struct Activation {
    const Kernel<UnaryArgs>& kernel;
    float alpha;
    float beta;
  };

  virtual const char* name() const = 0;
  virtual void update(const Step& step) const = 0;

  Activation activation_of(const ops::Unary& op) const {
    return {unary_kernel(kernels, to_string(op.function)), op.alpha, op.beta};
  }

  Product product_for(const Context& context, at::Operand weights, std::optional<at::Operand> bias) const {
    Product product{.weights = WeightView::of_matrix(weights_for(context, fusion.input(weights)), true)};
    if (is_fed(context.graph, fusion.input(weights))) product.feed_weights();
    if (bias && is_fed(context.graph, fusion.input(*bias))) product.feed_bias(DType::f32);
    if (bias) product.bias = as_floats(context.constant(fusion.input(*bias)));
    return product;
  }
  static Linear linear(const Context& context, const Product& product, at::Operand weights,
                       at::Operand bias) {
    return {Gemm({context.packer, product}), weights, bias};
  }
  /// Makes room in the scratch for a product of the cell's, which must not move afterwards.
  void use(const Linear& product) { gemms_.push_back(&product.gemm); }

  static Tensor as_floats(const Tensor& constant) {
    return constant && constant.dtype() != DType::f32
               ? make_tensor({DType::f32, constant.shape()}, read_real(constant))
               : constant;
  }

  /// Threads each take the same columns every time, so their share of the weights stays in their own cache.
  /// If it overflows that, it is walked back and forth, so that each step starts with what is still there.
  void multiply(const Step& step, const Linear& product, GemmCall call) const {
    // A smaller share would take less time than handing it over does.
    constexpr Size least_share = Size{128} << 10;
    const Gemm& gemm = product.gemm;
    const Interval all{0, gemm.panels().size()};
    const Size threads =
        gemm.scratch_size(call.rows) > 0 ? 1 : std::min<Size>(step.frame.threads(), all.size());
    const Size shares = std::clamp<Size>(gemm.weight_size() * call.rows / least_share, 1, threads);
    call.scratch = step.gemm_scratch;
    call.fed = fed_for(step.frame, product);
    step.frame.for_each(shares, [&](Size share, int) {
      const Interval own = all.piece(share, shares);
      const Size pieces = gemm.weight_size() / shares > cache_size() / 2 ? std::min<Size>(own.size(), 16) : 1;
      GemmCall part = call;
      for (Size piece = 0; piece < pieces; ++piece) {
        part.panels = own.piece(step.turn % 2 == 0 ? piece : pieces - 1 - piece, pieces);
        gemm.multiply(part);
      }
    });
  }
  void multiply(const Step& step, const Linear& product, Lanes input, Lanes output,
                Lanes residual = {}) const {
    multiply(step, product,
             {.input = plain_rows(input.data, input.stride * 4, 0),
              .rows = step.sequences,
              .output = {output.data, output.stride * 4},
              .residual = {residual.data, residual.stride * 4}});
  }

  /// These work on one gate's units.
  void combine(const Step& step, BinaryFunction function, Lanes a, Lanes b, Lanes result,
               const ops::Bounds& bounds = {}) const {
    (*arithmetic_[static_cast<int>(function)])({{a.data, a.stride * 4},
                                                {b.data, b.stride * 4},
                                                false,
                                                false,
                                                {result.data, result.stride * 4},
                                                step.sequences,
                                                units_,
                                                float_range(bounds)});
  }
  void apply(const Step& step, const Activation& activation, Lanes x, Lanes result) const {
    activation.kernel({{x.data, x.stride * 4},
                       {result.data, result.stride * 4},
                       step.sequences,
                       units_,
                       activation.alpha,
                       activation.beta});
  }
  void activate_gate(const Step& step, const Activation& activation, Lanes gate) const {
    if (const FloatRange range = float_range(recurrence_.gate_bounds);
        recurrence_.gate_bounds != ops::Bounds{})
      apply(step, {kernels.clamp, range.low, range.high}, gate, gate);
    apply(step, activation, gate, gate);
  }

  const ops::Recurrence& recurrence_;
  Activation gate_activation_;
  Activation activation_;
  Linear input_product_;
  Size units_;

 private:
  static std::vector<Port> ports_of(const Context& context, const Fusion& fusion) {
    std::vector<Port> ports(at::layer_norm + 1, Port{ir::none});
    for (std::size_t i = 0; i < ports.size(); ++i) {
      const bool is_data = i == at::x || i == at::lengths || i == at::first_output ||
                           (i == at::first_cell && fusion.node->op.is<ops::Lstm>());
      if (is_data || is_fed(context.graph, fusion.input(i))) ports[i].value = fusion.input(i);
    }
    return ports;
  }

  static FedOperands fed_for(const Frame& frame, const Linear& product) {
    return {frame.input(product.weights), frame.input(product.bias)};
  }

  static Size rows_at_once(const Shape& x) { return std::max<Size>(std::min<Size>(x[0] * x[1], 96), x[1]); }
  Size floats_size(Size sequences, const Shape& x) const {
    return round_up<Size>(((rows_at_once(x) + sequences) * gates_ + sequences) * units_ * 4,
                          memory_alignment);
  }
  Size gemm_scratch_size(const Shape& x) const {
    return static_cast<Size>(std::ranges::max(gemms_ | std::views::transform([&](const Gemm* gemm) {
                                                return gemm->scratch_size(rows_at_once(x));
                                              })));
  }

  Size length_of(const Frame& frame, Size time, Size sequence) const {
    if (frame.input(at::lengths) == nullptr) return time;
    const Size length = with_integer_type(length_type_, [&]<typename T>(T) {
      return static_cast<Size>(load<T>(frame.input(at::lengths), sequence));
    });
    require_argument(length >= 0 && length <= time, "{}: a sequence of {} steps cannot have the length {}",
                     fusion.node->op.name(), time, length);
    return length;
  }

  /// Neighbouring sequences of one length go together.
  void run(const Frame& frame, const Shape& x, Interval sequences, std::byte* scratch) const {
    for (Interval same{sequences.first, sequences.first}; same.first < sequences.end; same.first = same.end) {
      const Size length = length_of(frame, x[0], same.first);
      while (same.end < sequences.end && length_of(frame, x[0], same.end) == length) ++same.end;
      run_sequences(frame, x, same, length, scratch);
    }
  }

  Lanes start_state(const Frame& frame, at::Operand first, std::size_t last, Interval sequences,
                    Size width) const {
    std::byte* state = frame.output(last) + sequences.first * width * 4;
    const Size size = sequences.size() * width * 4;
    frame.input(first) != nullptr ? std::memcpy(state, frame.input(first) + sequences.first * width * 4, size)
                                  : std::memset(state, 0, size);
    return {reinterpret_cast<float*>(state), width};
  }

  void run_sequences(const Frame& frame, const Shape& x, Interval sequences, Size length,
                     std::byte* scratch) const {
    const Size count = sequences.size();
    const Size width = gates_ * units_;
    auto* products = reinterpret_cast<float*>(scratch);
    float* gates = products + rows_at_once(x) * width;
    Step step{frame,
              count,
              0,
              {products, width},
              {gates, width},
              {gates + count * width, units_},
              start_state(frame, at::first_output, 1, sequences, outputs_),
              outputs.size() > 2 ? start_state(frame, at::first_cell, 2, sequences, units_) : Lanes{},
              scratch + floats_size(count, x)};
    const auto results_at = [&](Size time) {
      return frame.output(0) + (time * x[1] + sequences.first) * outputs_ * 4;
    };
    while (step.turn < length) {
      const Size steps = std::min(rows_at_once(x) / count, length - step.turn);
      const Size first = recurrence_.reverse ? length - step.turn - steps : step.turn;
      GemmRows input =
          plain_rows(frame.input(at::x) + (first * x[1] + sequences.first) * x[2] * 4, x[2] * 4, 0);
      input.until_wrap = input.wrap_every = count;
      input.wrap_step = (x[1] - count) * input.step;
      multiply(step, input_product_,
               {.input = input, .rows = steps * count, .output = {products, width * 4}});
      for (Size i = 0; i < steps; ++i, ++step.turn) {
        const Size place = recurrence_.reverse ? steps - 1 - i : i;
        step.from_input.data = products + place * count * width;
        update(step);
        std::memcpy(results_at(first + place), step.output.data, count * outputs_ * 4);
      }
    }
    for (Size time = length; time < x[0]; ++time) std::memset(results_at(time), 0, count * outputs_ * 4);
  }

  Size gates_;
  Size outputs_;
  DType length_type_;
  std::array<const Kernel<BinaryArgs>*, 3> arithmetic_;
  std::vector<const Gemm*> gemms_;
};

class Rnn final : public Recurrent {
 public:
  Rnn(const Context& context, const Fusion& fusion)
      : Recurrent(context, fusion, fusion.op<ops::Rnn>().recurrence, 1),
        recurrent_(linear(context, product_for(context, at::recurrent_weights, {}), at::recurrent_weights,
                          at::bias)) {
    use(recurrent_);
  }

 private:
  const char* name() const override { return "rnn f32"; }
  void update(const Step& step) const override {
    multiply(step, recurrent_, step.output, step.gates, step.from_input);
    activate_gate(step, activation_, step.gates);
    kernels.copy({{step.gates.data, units_ * 4}, {step.output.data, units_ * 4}, step.sequences, units_ * 4});
  }

  Linear recurrent_;
};

class Gru final : public Recurrent {
 public:
  Gru(const Context& context, const Fusion& fusion)
      : Recurrent(context, fusion, fusion.op<ops::Gru>().recurrence, 3) {
    const Product whole = product_for(context, at::recurrent_weights, at::recurrent_bias);
    const auto add = [&](const Product& product) {
      use(products_.emplace_back(linear(context, product, at::recurrent_weights, at::recurrent_bias)));
    };
    if (fusion.op<ops::Gru>().reset_after) {
      add(whole);
      return;
    }
    Ints rows(units_);
    std::iota(rows.begin(), rows.end(), 0);
    for (const Interval columns : {Interval{0, 2 * units_}, Interval{2 * units_, 3 * units_}})
      add(whole.select({&rows, 1}, 1, columns));
  }

 private:
  const char* name() const override { return "gru f32"; }
  void update(const Step& step) const override {
    const Lanes keep = step.gates;
    const Lanes reset = step.gates.from(units_);
    const Lanes candidate = step.gates.from(2 * units_);
    multiply(step, products_.front(), step.output, step.gates);
    for (const Size first : {Size{0}, units_}) {
      combine(step, BinaryFunction::add, step.gates.from(first), step.from_input.from(first),
              step.gates.from(first));
      activate_gate(step, gate_activation_, step.gates.from(first));
    }
    if (products_.size() == 1) {
      combine(step, BinaryFunction::multiply, candidate, reset, candidate);
    } else {
      combine(step, BinaryFunction::multiply, step.output, reset, step.spare);
      multiply(step, products_.back(), step.spare, candidate);
    }
    combine(step, BinaryFunction::add, candidate, step.from_input.from(2 * units_), candidate);
    activate_gate(step, activation_, candidate);
    // The output is candidate + keep * (output - candidate).
    combine(step, BinaryFunction::subtract, step.output, candidate, step.output);
    combine(step, BinaryFunction::multiply, step.output, keep, step.output);
    combine(step, BinaryFunction::add, step.output, candidate, step.output);
  }

  /// If the reset gate scales the state, the candidate has a product of its own.
  std::deque<Linear> products_;
};

class Lstm final : public Recurrent {
 public:
  Lstm(const Context& context, const Fusion& fusion)
      : Recurrent(context, fusion, fusion.op<ops::Lstm>().recurrence, 4,
                  fusion.input(at::layer_norm) == ir::none),
        op_(fusion.op<ops::Lstm>()),
        output_activation_(activation_of(op_.output_activation)),
        recurrent_(linear(context, product_for(context, at::recurrent_weights, {}), at::recurrent_weights,
                          at::bias)),
        ones_(op_.coupling != ops::Coupling::none ? units_ : 0, 1) {
    use(recurrent_);
    for (const at::Operand operand : {at::bias, at::peepholes, at::layer_norm})
      vectors_[operand] = as_floats(context.constant(fusion.input(operand)));
    if (fusion.input(at::projection) == ir::none) return;
    Product projection = product_for(context, at::projection, at::projection_bias);
    projection.bounds = op_.projection_bounds;
    use(projection_.emplace(linear(context, projection, at::projection, at::projection_bias)));
  }

 private:
  enum Gate : std::uint8_t { input_gate, output_gate, forget_gate, candidate };

  const char* name() const override { return "lstm f32"; }

  /// A gate's part of an operand that all sequences share. It is null if the operand is left out.
  Lanes part_of(const Step& step, at::Operand operand, Gate gate) const {
    const std::byte* data = vectors_[operand] ? vectors_[operand].bytes().data() : step.frame.input(operand);
    return {
        data == nullptr ? nullptr : reinterpret_cast<float*>(const_cast<std::byte*>(data)) + gate * units_,
        0};
  }

  Lanes activate(const Step& step, Gate which) const {
    const Lanes gate = step.gates.from(which * units_);
    if (const Lanes peepholes = which != candidate ? part_of(step, at::peepholes, which) : Lanes{}) {
      combine(step, BinaryFunction::multiply, step.cell, peepholes, step.spare);
      combine(step, BinaryFunction::add, gate, step.spare, gate);
    }
    if (const Lanes scales = part_of(step, at::layer_norm, which)) {
      kernels.normalize({.input = {gate.data, gate.stride * 4},
                         .output = {gate.data, gate.stride * 4},
                         .rows = step.sequences,
                         .columns = units_,
                         .parameter = ops::Lstm::norm_epsilon,
                         .subtract_mean = true,
                         .scale = scales.data,
                         .bias = part_of(step, at::bias, which).data});
    }
    activate_gate(step, which == candidate ? activation_ : gate_activation_, gate);
    return gate;
  }

  void update(const Step& step) const override {
    multiply(step, recurrent_, step.output, step.gates, step.from_input);
    const Lanes admit = activate(step, input_gate);
    const Lanes keep = activate(step, forget_gate);
    const Lanes ones{const_cast<float*>(ones_.data()), 0};
    if (op_.coupling == ops::Coupling::input_from_forget)
      combine(step, BinaryFunction::subtract, ones, keep, admit);
    if (op_.coupling == ops::Coupling::forget_from_input)
      combine(step, BinaryFunction::subtract, ones, admit, keep);
    combine(step, BinaryFunction::multiply, admit, activate(step, candidate), admit);
    combine(step, BinaryFunction::multiply, keep, step.cell, keep);
    combine(step, BinaryFunction::add, keep, admit, step.cell, op_.cell_bounds);
    const Lanes show = activate(step, output_gate);
    apply(step, output_activation_, step.cell, step.spare);
    combine(step, BinaryFunction::multiply, show, step.spare, projection_ ? step.spare : step.output);
    if (projection_) multiply(step, *projection_, step.spare, step.output);
  }

  const ops::Lstm& op_;
  Activation output_activation_;
  Linear recurrent_;
  std::optional<Linear> projection_;
  /// The constants that have a float for each unit, by their position among the operands.
  std::array<Tensor, at::layer_norm + 1> vectors_;
  std::vector<float> ones_;
};

std::string refuse_recurrent(const ir::Graph& graph, const ir::Node& node) {
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const bool is_state = i == at::first_output || (i == at::first_cell && node.op.is<ops::Lstm>());
    if (node.inputs[i] == ir::none || i == at::lengths || (!is_state && !is_fed(graph, node.inputs[i])))
      continue;
    if (const TensorType& type = graph.type(node.inputs[i]); !is_f32(type))
      return text("no {} kernel for an operand of {} that is not constant", node.op.name(), type.dtype);
  }
  return unless_f32(graph, node);
}

}  // namespace

std::span<const Rule> recurrent_rules() {
  static constexpr std::array rules{Rule{ops::Rnn::name, refuse_recurrent, construct<Rnn>},
                                    Rule{ops::Gru::name, refuse_recurrent, construct<Gru>},
                                    Rule{ops::Lstm::name, refuse_recurrent, construct<Lstm>}};
  return rules;
}

}  // namespace ulna::cpu
