#include "backends/cpu/tasks/attention.h"

#include "backends/cpu/packing/stored_types.h"
#include "backends/cpu/tasks/row_job.h"
#include "backends/cpu/tasks/rules.h"

namespace ulna::cpu {
namespace {

ops::DecoderAttention operator_of(const ir::Node& node) {
  const auto* plain = node.op.as<ops::Attention>();
  return plain != nullptr ? ops::DecoderAttention{*plain} : *node.op.as<ops::DecoderAttention>();
}

class Attention final : public Task {
 public:
  Attention(const Context& context, const Fusion& fusion)
      : Task(context, fusion, ports_of(fusion), Layout::dense_rows) {}

  std::unique_ptr<Job> reshape(const Operands& operands) const override {
    constexpr Size few_queries = 4;
    return (operands.shape(fusion.input(0))[2] <= few_queries ? make_streamed_attention
                                                              : make_packed_attention)(*this, operands);
  }

 private:
  static std::vector<Port> ports_of(const Fusion& fusion) {
    std::vector<Port> ports(ops::DecoderAttention::operand_count);
    for (std::size_t i = 0; i < ports.size(); ++i) ports[i] = {fusion.input(i), Layout::dense_rows};
    return ports;
  }
};

std::string refuse_attention(const ir::Graph& graph, const ir::Node& node) {
  const bool has_keys =
      graph.type(node.inputs[1]).shape[2] > 0 || node.input(ops::DecoderAttention::past_keys) != ir::none;
  return has_keys ? unless_f32(graph, node) : "no kernel for empty tensors";
}

}  // namespace

AttentionJob::AttentionJob(const Task& task, const Operands& operands)
    : task_(task), kernels_(task.kernels), op_(operator_of(*task.fusion.node)) {
  using enum Operand;
  const auto has = [&](Operand operand) { return task.fusion.input(operand) != ir::none; };
  const auto shape_of = [&](Operand operand) -> const Shape& {
    return operands.shape(task.fusion.input(operand));
  };
  const Shape& result = operands.shape(task.fusion.result);
  std::tie(batch_, heads_, queries_, value_size_) = std::tuple(result[0], result[1], result[2], result[3]);
  size_ = shape_of(queries)[3];
  new_keys_ = shape_of(keys)[2];
  if (has(past_keys)) past_keys_ = shape_of(past_keys)[2];
  most_keys_ = op_.overwrites ? past_keys_ : past_keys_ + new_keys_;
  mask_columns_ = !has(mask) ? most_keys_ : shape_of(mask).rank() > 0 ? shape_of(mask)[-1] : 1;

  const auto note_strides = [&](std::size_t index, const Shape& shape, const PerAxis& own, Size element) {
    const PerAxis strides = broadcast_strides(shape, own, result);
    strides_[index] = {strides[0] * element, strides[1] * element, strides[2] * element};
  };
  for (const Operand operand : {queries, keys, values, mask, keep, past_keys, past_values}) {
    if (has(operand))
      note_strides(operand, shape_of(operand), operands.inputs[operand].strides, operand == keep ? 1 : 4);
  }
  note_strides(operand_count, result, operands.outputs[0].strides, 4);
  if (op_.softcap != 0) {
    multiply_ = &binary_kernel(kernels_, ops::BinaryFunction::multiply);
    tanh_ = &unary_kernel(kernels_, "tanh");
  }
  operations = 2 * batch_ * heads_ * queries_ * most_keys_ * (size_ + value_size_);
}

AttentionJob::Sequence AttentionJob::sequence(const Frame& frame, Size batch) const {
  Sequence result{};
  naming_errors(task_, [&] {
    result = op_.sequence(
        past_keys_, new_keys_, mask_columns_, [&](Operand operand) -> std::optional<std::int64_t> {
          if (frame.input(operand) == nullptr) return std::nullopt;
          return load<std::int64_t>(frame.input(operand), operand == Operand::held ? 0 : batch);
        });
  });
  return result;
}

Interval AttentionJob::visible_keys(const Sequence& sequence, Size query) const {
  const auto [first, end] = op_.visible_keys(sequence, query);
  return {first, end};
}

Rows AttentionJob::rows_of(const Frame& frame, Operand operand, Head head, Size query) const {
  const auto& [batch_stride, head_stride, row_stride] = strides_[operand];
  const std::byte* data = frame.input(operand);
  if (data == nullptr) return {};
  return {data + head.batch * batch_stride + head.index * head_stride + query * row_stride, row_stride};
}

Rows AttentionJob::heads_of(const Frame& frame, Operand operand, Head head, Size query) const {
  return {rows_of(frame, operand, head, query).data, strides_[operand][1]};
}

MutableRows AttentionJob::result_rows(const Frame& frame, Head head, Size query) const {
  const auto& [batch_stride, head_stride, row_stride] = strides_.back();
  return {frame.output() + head.batch * batch_stride + head.index * head_stride + query * row_stride,
          row_stride};
}

AttentionJob::Run AttentionJob::first_run(const Frame& frame, Operand operand, const Sequence& sequence,
                                          Head head, Interval wanted) const {
  head.index /= op_.group;
  if (wanted.first >= sequence.start && wanted.first < sequence.end) {
    return {{wanted.first, std::min<Size>(wanted.end, sequence.end)},
            rows_of(frame, operand, head, wanted.first - sequence.start),
            strides_[operand][1]};
  }
  if (wanted.first < sequence.start) wanted.end = std::min<Size>(wanted.end, sequence.start);
  const Operand past = operand == Operand::keys ? Operand::past_keys : Operand::past_values;
  return {wanted, rows_of(frame, past, head, wanted.first), strides_[past][1]};
}

void AttentionJob::for_each_run(const Frame& frame, Operand operand, const Sequence& sequence, Head head,
                                Interval wanted, FunctionRef<void(const Run&)> visit) const {
  while (wanted.size() > 0) {
    const Run run = first_run(frame, operand, sequence, head, wanted);
    visit(run);
    wanted.first = run.keys.end;
  }
}

void AttentionJob::weigh(MutableRows scores, Size rows, Interval keys, Rows mask, Rows keep,
                         SoftmaxPart* parts) const {
  const auto from_first_key = [&](Rows operand, Size element) {
    if (operand.data != nullptr)
      operand.data = static_cast<const std::byte*>(operand.data) + keys.first * element;
    return operand;
  };
  if (op_.softcap != 0) {
    const float factor = op_.plain.scale / op_.softcap;
    (*multiply_)({read_only(scores), {&factor, 0}, false, true, scores, rows, keys.size(), unbounded});
    (*tanh_)({read_only(scores), scores, rows, keys.size()});
  }
  kernels_.softmax({.input = read_only(scores),
                    .output = scores,
                    .rows = rows,
                    .columns = keys.size(),
                    .parameter = op_.softcap != 0 ? op_.softcap : op_.plain.scale,
                    .mask = from_first_key(mask, 4),
                    .keep = from_first_key(keep, 1),
                    .parts = parts});
}

SoftmaxPart AttentionJob::sink_of(const Frame& frame, Head head) const {
  const std::byte* sinks = frame.input(Operand::sinks);
  return sinks != nullptr ? SoftmaxPart{load<float>(sinks, head.index), 1}
                          : SoftmaxPart{std::numeric_limits<float>::lowest(), 0};
}

std::span<const Rule> attention_rules() {
  static constexpr std::array rules{
      Rule{ops::Attention::name, refuse_attention, construct<Attention>},
      Rule{ops::DecoderAttention::name, refuse_attention, construct<Attention>}};
  return rules;
}

}  // namespace ulna::cpu
