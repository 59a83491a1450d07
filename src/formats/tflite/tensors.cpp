#include "formats/tflite/tensors.h"

#include "core/elements.h"

namespace ulna::tflite {
namespace {

DType dtype_of(schema::ElementType type) {
  using enum schema::ElementType;
  switch (type) {
    case FLOAT32:
    case COMPLEX64: return DType::f32;
    case FLOAT64:
    case COMPLEX128: return DType::f64;
    case FLOAT16: return DType::f16;
    case BFLOAT16: return DType::bf16;
    case INT4: return DType::i4;
    case UINT4: return DType::u4;
    case INT8: return DType::i8;
    case UINT8: return DType::u8;
    case INT16: return DType::i16;
    case UINT16: return DType::u16;
    case INT32: return DType::i32;
    case UINT32: return DType::u32;
    case INT64: return DType::i64;
    case UINT64: return DType::u64;
    case BOOL: return DType::boolean;
    default: break;
  }
  const std::string_view name = schema::EnumNameElementType(type);
  fail(ErrorKind::unsupported, "elements of type {}", name.empty() ? text_of(static_cast<int>(type)) : name);
}

TensorType unquantized_type(const schema::Tensor& tensor, const flatbuffers::Vector<std::int32_t>* dims) {
  TensorType type{dtype_of(tensor.type()), Shape(numbers(dims))};
  if (is_complex(tensor)) type.shape.push_back(2);
  validate(type);
  return type;
}

Tensor stored_elements(const File& file, const schema::Tensor& tensor) {
  require_supported(tensor.external_buffer() == 0, "weights in a separate file");
  const std::span<const std::byte> bytes = file.buffer(tensor.buffer());
  const TensorType type = unquantized_type(tensor, tensor.shape());
  if (tensor.sparsity() != nullptr) return densify(type, *tensor.sparsity(), bytes);
  if (bytes.empty()) return type.shape.elements() == 0 ? Tensor(type) : Tensor();
  require(type.shape.is_static() && bytes.size() == type.byte_size(), "{} bytes cannot be {}", bytes.size(),
          type);
  return Tensor::borrow(type, static_cast<const void*>(bytes.data()), file.owner());
}

Quantization make_quantization(std::vector<float> scales, const Ints& zero_points, int axis,
                               std::int64_t block) {
  require(zero_points.size() <= 1 || zero_points.size() == scales.size(),
          "there are {} scales but {} zero points", scales.size(), zero_points.size());
  std::vector<std::int32_t> offsets(scales.size());
  for (std::size_t i = 0; i < scales.size(); ++i) {
    // Converters give a channel of zeros a scale of 0.
    if (scales[i] == 0) scales[i] = std::numeric_limits<float>::min();
    const std::int64_t zero_point = zero_points.empty() ? 0 : zero_points[i % zero_points.size()];
    require(std::in_range<std::int32_t>(zero_point), "zero point {} is out of range", zero_point);
    offsets[i] = static_cast<std::int32_t>(zero_point);
  }
  if (scales.size() == 1) return {scales[0], offsets[0]};
  return {std::move(scales), std::move(offsets), axis, block};
}

Quantization in_blocks(const File& file, const schema::Subgraph& subgraph, const schema::Blockwise& blocks,
                       const Shape& shape) {
  const auto elements = [&](std::int64_t index) {
    return index < 0 ? Tensor() : stored_elements(file, item(subgraph.tensors(), index, "tensor"));
  };
  Ints block = numbers(blocks.block_shape());
  const std::int64_t size = block.empty() ? blocks.block_size() : std::exchange(block.back(), 1);
  require_supported(std::ranges::count(block, 1) == std::ssize(block),
                    "scales for blocks that span several axes");
  const Tensor scales = elements(blocks.scales());
  require(scales && size > 0, "blocks need a size and constant scales");
  return make_quantization(read<float>(scales), read<std::int64_t>(elements(blocks.zero_points())),
                           shape.rank() - 1, size);
}

Quantization quantization_of(const File& file, const schema::Subgraph& subgraph, const schema::Tensor& tensor,
                             const TensorType& type) {
  const schema::Quantization* stated = tensor.quantization();
  if (stated == nullptr || !is_integer(type.dtype)) return {};
  if (const schema::Blockwise* blocks = stated->details_as_Blockwise()) {
    return in_blocks(file, subgraph, *blocks, type.shape);
  }
  require_supported(stated->details_type() == schema::QuantizationDetails::NONE, "quantization of kind {}",
                    static_cast<int>(stated->details_type()));
  std::vector<float> scales = numbers<float>(stated->scales());
  // Old converters write a scale of 0 for plain integers.
  if (scales.empty() || scales == std::vector{0.0F}) return {};
  // A wide constant is a bias. Its scale follows from the other operands', and LiteRT ignores the one stated.
  if (bits_of(type.dtype) >= 32 && !file.buffer(tensor.buffer()).empty()) return {};
  return make_quantization(std::move(scales), numbers(stated->zero_points()), stated->axis(), 0);
}

template <typename Function>
auto naming(const schema::Tensor& tensor, const Function& function) {
  try {
    return function();
  } catch (const Error& error) {
    throw in_context(text("tensor '{}'", string_of(tensor.name())), error);
  }
}

}  // namespace

TensorType declared_type(const File& file, const schema::Subgraph& subgraph, const schema::Tensor& tensor) {
  return naming(tensor, [&] {
    const bool has_signature = length(tensor.shape_signature()) > 0;
    TensorType type = unquantized_type(tensor, has_signature ? tensor.shape_signature() : tensor.shape());
    type.quantization = quantization_of(file, subgraph, tensor, type);
    return type;
  });
}

Tensor constant_of(const File& file, const schema::Subgraph& subgraph, const schema::Tensor& tensor) {
  return naming(tensor, [&] {
    Tensor elements = stored_elements(file, tensor);
    if (!elements) return elements;
    TensorType type = elements.type();
    type.quantization = quantization_of(file, subgraph, tensor, type);
    validate(type);
    return elements.view_as(type);
  });
}

}  // namespace ulna::tflite
