// Look-ups in tables of embeddings. A language model often multiplies by the same table at its end. The rows
// are then read out of that product's panels, so that the table is in memory only once.
#include "backends/cpu/packing/panels.h"
#include "backends/cpu/packing/stored_types.h"
#include "backends/cpu/tasks/narrow_matmul.h"
#include "backends/cpu/tasks/row_job.h"
#include "backends/cpu/tasks/rules.h"
#include "ops/gather.h"
#include "ops/matmul.h"

namespace ulna::cpu {
namespace {

bool are_same_constant(const ir::Graph& graph, ir::ValueId a, ir::ValueId b) {
  if (a == ir::none || b == ir::none) return a == b;
  const Tensor& x = graph.value(a).constant;
  const Tensor& y = graph.value(b).constant;
  return x && y && x.bytes().data() == y.bytes().data() && x.type() == y.type();
}

/// The product whose weights are the table of a Gather or a BlockGather; null if there is none.
const ir::Node* tied_product(const ir::Graph& graph, const ir::Node& look_up) {
  const auto* blocks = look_up.op.as<ops::BlockGather>();
  const auto found = std::ranges::find_if(graph.nodes(), [&](const ir::Node& node) {
    if (const auto* op = node.op.as<ops::MatMul>(); op != nullptr && blocks == nullptr) {
      return op->transpose_b && are_same_constant(graph, node.inputs[1], look_up.inputs[0]) &&
             is_f32(graph.type(node.inputs[0]));
    }
    const auto* op = node.op.as<ops::BlockMatMul>();
    const auto is_shared = [&](int i) { return are_same_constant(graph, node.input(i), look_up.input(i)); };
    return op != nullptr && blocks != nullptr && op->format.fields() == blocks->format.fields() &&
           std::ranges::all_of(std::array{1, 2, 3}, is_shared);
  });
  return found != graph.nodes().end() ? &*found : nullptr;
}

/// `Read` is called as `read(index, row, scratch)`.
template <typename Read>
class Embedding final : public Task {
 public:
  Embedding(const Context& context, const Fusion& fusion, ir::ValueId indices, Size scratch_size, Read read)
      : Task(context, fusion, {{indices}}),
        index_type_(context.graph.type(indices).dtype),
        row_size_(context.graph.type(fusion.result).shape[-1] *
                  element_size(context.graph.type(fusion.result))),
        scratch_size_(scratch_size),
        read_(std::move(read)) {}

  std::unique_ptr<Job> reshape(const Operands& operands) const override {
    const Size count = operands.shape(inputs[0].value).elements();
    std::unique_ptr<Job> job = make_row_job(
        {"embedding", count, count * row_size_, scratch_size_},
        [this](const Frame& frame, Interval own, std::byte* scratch) {
          for (Size i = own.first; i < own.end; ++i) {
            const Size index = with_integer_type(
                index_type_, [&]<typename T>(T) { return static_cast<Size>(load<T>(frame.input(0), i)); });
            naming_errors(*this, [&] {
              read_(index, frame.output() + i * row_size_, reinterpret_cast<float*>(scratch));
            });
          }
        });
    job->bytes_moved = 2 * count * row_size_;
    return job;
  }

 private:
  DType index_type_;
  Size row_size_;
  std::size_t scratch_size_;
  Read read_;
};

template <typename Read>
std::unique_ptr<Task> make_embedding(const Context& context, const Fusion& fusion, ir::ValueId indices,
                                     Size scratch_size, Read read) {
  return std::make_unique<Embedding<Read>>(context, fusion, indices, scratch_size, std::move(read));
}

Size panel_of_floats(const NarrowWeights& weights) { return weights.padded_depth() * weights.width() * 4; }

std::unique_ptr<Task> prepare_block_gather(Context& context, const Fusion& fusion) {
  const ops::BlockedMatrix matrix(
      fusion.op<ops::BlockGather>().format,
      std::array{context.constant(fusion.input(1)), context.constant(fusion.input(2)),
                 context.constant(fusion.input(3))});
  std::optional<NarrowWeights> packed;
  if (const ir::Node* product = tied_product(context.graph, *fusion.node))
    packed.emplace(pack_narrow_weights(context, *product));
  return make_embedding(context, fusion, fusion.input(0), packed ? panel_of_floats(*packed) : 0,
                        [=](Size index, std::byte* target, float* scratch) {
                          const std::span values(reinterpret_cast<float*>(target), matrix.format.depth);
                          const std::optional<Size> row = ops::BlockGather::row_at(index, matrix.rows());
                          if (!row) {
                            std::ranges::fill(values, 0.0F);
                          } else if (packed) {
                            packed->read_column(*row, values.data(), scratch);
                          } else {
                            matrix.read_real(*row, values);
                          }
                        });
}

bool is_tied_gather(const ir::Graph& graph, const ir::Node& node) {
  const auto& op = *node.op.as<ops::Gather>();
  const ir::Value& table = graph.value(node.inputs[0]);
  return table.constant && table.type.shape.rank() == 2 && op.axis == 0 && op.batch_axes == 0 &&
         is_float(table.type.dtype) && table.type.dtype != DType::f64 && tied_product(graph, node) != nullptr;
}

std::unique_ptr<Task> prepare_tied_halves(const Context& context, const Fusion& fusion,
                                          const NarrowWeights& weights) {
  const Kernels& kernels = context.kernels();
  const DType dtype = context.graph.type(fusion.result).dtype;
  const auto& convert = dtype == DType::f32   ? kernels.copy
                        : dtype == DType::f16 ? kernels.narrow_to_f16
                                              : kernels.narrow_to_bf16;
  // A copy counts its columns in bytes.
  const Size columns = weights.depth() * (dtype == DType::f32 ? 4 : 1);
  return make_embedding(context, fusion, fusion.input(1), panel_of_floats(weights) + weights.depth() * 4,
                        [weights, &convert, columns](Size index, std::byte* target, float* scratch) {
                          float* values = scratch + panel_of_floats(weights) / 4;
                          weights.read_column(ops::checked_index(index, weights.columns()), values, scratch);
                          convert({{values, 0}, {target, 0}, 1, columns});
                        });
}

std::unique_ptr<Task> prepare_tied_floats(const Context& context, const Fusion& fusion) {
  const WeightView matrix = WeightView::of_matrix(context.constant(fusion.input(0)), true);
  const Panels panels(context.kernels(), matrix.outputs);
  return make_embedding(
      context, fusion, fusion.input(1), 0,
      [=, lanes = context.kernels().lanes, packed = pack_float_panels(context.packer, matrix, panels)](
          Size index, std::byte* target, float*) {
        const Size column = ops::checked_index(index, matrix.outputs);
        const Panel panel =
            panels[*std::ranges::partition_point(std::views::iota(Size{0}, panels.size()), [&](Size i) {
              return panels[i].first_column + panels[i].columns <= column;
            })];
        const Size first = panel.first_column * matrix.depth() + column - panel.first_column;
        for (Size k = 0; k < matrix.depth(); ++k)
          store(target, k, load<float>(packed.get(), first + k * panel.vectors * lanes));
      });
}

std::unique_ptr<Task> prepare_tied_gather(Context& context, const Fusion& fusion) {
  const ir::Node& product = *tied_product(context.graph, *fusion.node);
  if (has_narrow_weights(context, product))
    return prepare_tied_halves(context, fusion, pack_narrow_weights(context, product));
  // In a lower precision the panels no longer hold the table's own values.
  if (context.precision == Precision::fp32 && is_f32(context.graph.type(fusion.result)))
    return prepare_tied_floats(context, fusion);
  return gather_rules().front().prepare(context, fusion);
}

}  // namespace

std::span<const Rule> embedding_rules() {
  static const std::array rules{
      Rule{ops::BlockGather::name, never_refuse, prepare_block_gather},
      Rule{ops::Gather::name, gather_rules().front().refuse, prepare_tied_gather, nullptr, is_tied_gather}};
  return rules;
}

}  // namespace ulna::cpu
