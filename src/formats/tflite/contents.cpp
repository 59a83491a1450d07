#include "formats/tflite/reader.h"
#include "formats/tflite/tensors.h"
#include "formats/tflite/tflite.h"
#include "ulna/unstable/tflite_contents.h"

namespace ulna::unstable {
namespace {

using tflite::item;
using tflite::length;
using tflite::numbers;
using tflite::string_of;

std::map<std::string, std::int64_t> tensors_by_name(const auto* ports) {
  std::map<std::string, std::int64_t> tensors;
  for (std::int64_t i = 0; i < length(ports); ++i) {
    const tflite::schema::SignaturePort& port = item(ports, i, "port");
    tensors[string_of(port.name())] = port.tensor();
  }
  return tensors;
}

}  // namespace

TfliteContents::TfliteContents(std::span<const std::byte> model) {
  require(tflite::recognises(model), "this is not a TFLite model");
  file_ = std::make_shared<const tflite::File>(SharedBytes{model, nullptr});
}

std::int64_t TfliteContents::subgraph_count() const { return length(file_->model().subgraphs()); }

TfliteContents::Subgraph TfliteContents::subgraph(std::int64_t index) const {
  const tflite::schema::Subgraph& source = file_->subgraph(index);
  Subgraph subgraph{length(source.tensors()), length(source.operators()), numbers(source.inputs()),
                    numbers(source.outputs())};
  const tflite::Reader reader(*file_, {});
  reader.for_each_operator(index, [&](std::int64_t owner, const tflite::schema::Operator& op) {
    subgraph.has_variable_tensors |= reader.reads_variable_tensor(owner, op);
    subgraph.has_resource_variables |= file_->code_of(op) == tflite::Builtin::VAR_HANDLE;
  });
  subgraph.changes_variables = reader.changes_variables(index);
  return subgraph;
}

TfliteContents::Tensor TfliteContents::tensor(std::int64_t subgraph, std::int64_t index) const {
  const tflite::schema::Tensor& source = item(file_->subgraph(subgraph).tensors(), index, "tensor");
  Tensor tensor;
  tensor.name = string_of(source.name());
  tensor.type = tflite::schema::EnumNameElementType(source.type());
  tensor.shape = numbers(source.shape());
  tensor.shape_signature = numbers(source.shape_signature());
  tensor.is_variable = source.is_variable();
  tensor.bytes = file_->buffer(source.buffer());
  if (const tflite::schema::Quantization* quantization = source.quantization()) {
    tensor.scales = numbers<float>(quantization->scales());
    tensor.zero_points = numbers(quantization->zero_points());
    tensor.quantized_dimension = quantization->axis();
    if (const auto* blocks = quantization->details_as_Blockwise()) tensor.block_size = blocks->block_size();
  }
  if (const tflite::schema::Sparsity* sparsity = source.sparsity()) {
    tensor.traversal_order = numbers(sparsity->traversal_order());
    tensor.block_map = numbers(sparsity->block_map());
    for (std::int64_t i = 0; i < length(sparsity->levels()); ++i) {
      const tflite::schema::Level& level = item(sparsity->levels(), i, "sparse level");
      tensor.levels.push_back({level.is_sparse(), level.dense_size(),
                               tflite::index_list(level.segments_type(), level.segments()),
                               tflite::index_list(level.indices_type(), level.indices())});
    }
  }
  return tensor;
}

TfliteContents::Operator TfliteContents::operation(std::int64_t subgraph, std::int64_t index) const {
  const tflite::schema::Operator& op = item(file_->subgraph(subgraph).operators(), index, "operator");
  return {file_->name_of(op), numbers(op.inputs()), numbers(op.outputs())};
}

std::vector<TfliteContents::Signature> TfliteContents::signatures() const {
  std::vector<Signature> signatures;
  for (std::int64_t i = 0; i < length(file_->model().signatures()); ++i) {
    const tflite::schema::Signature& source = item(file_->model().signatures(), i, "signature");
    signatures.push_back({string_of(source.key()), source.subgraph(), tensors_by_name(source.inputs()),
                          tensors_by_name(source.outputs())});
  }
  return signatures;
}

}  // namespace ulna::unstable
