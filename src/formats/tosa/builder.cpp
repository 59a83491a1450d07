#include "formats/tosa/builder.h"

#include "formats/tosa/schema_generated.h"

namespace ulna::tosa {
namespace {

using flatbuffers::Offset;

/// For a tensor at level 8K, and for a flatbuffer.
constexpr std::size_t most_bytes = (std::size_t{1} << 31) - 1;

/// TOSA 1.0 has no tensors of i64, so that type marks the lists.
bool is_list(const TensorType& type) { return type.dtype == DType::i64; }

schema::Type type_of(DType dtype) {
  switch (dtype) {
    case DType::boolean: return schema::Type::boolean;
    case DType::i8: return schema::Type::i8;
    case DType::i16: return schema::Type::i16;
    case DType::i32: return schema::Type::i32;
    case DType::f16: return schema::Type::f16;
    case DType::f32: return schema::Type::f32;
    default: fail(ErrorKind::unsupported, "TOSA has no {}", dtype);
  }
}

void check_type(const TensorType& type) {
  type_of(type.dtype);
  require_supported(type.shape.elements() > 0, "TOSA has no empty tensors");
  require_supported(type.shape.rank() <= most_axes, "TOSA has at most {} axes, not {}", most_axes,
                    type.shape);
  require_supported(type.byte_size() <= most_bytes, "TOSA's tensors are under 2 GiB, unlike {}", type);
}

}  // namespace

class Builder::Writer {
 public:
  explicit Writer(const Builder& builder) : builder_(builder), names_(builder.values_.size()) {}

  std::string write() {
    std::vector<Offset<schema::Tensor>> tensors;
    std::vector<Offset<schema::List>> lists;
    for (std::size_t id = 0; id < names_.size(); ++id) {
      const auto& [type, constant, name, is_read] = builder_.values_[id];
      if (constant && !is_read) continue;
      names_[id] = file_.CreateString(name);
      const auto data = bytes(constant.bytes());
      if (is_list(type)) {
        lists.push_back(schema::CreateList(file_, names_[id], type.shape.elements(), data));
      } else {
        tensors.push_back(
            schema::CreateTensor(file_, names_[id], numbers(type.shape), type_of(type.dtype), data));
      }
    }
    std::vector<Offset<schema::Operator>> operators;
    operators.reserve(builder_.operators_.size());
    for (const Operator& op : builder_.operators_) {
      const Offset<schema::Attributes> attributes(attributes_of(op).o);
      const auto number = static_cast<std::uint8_t>(op.op);
      operators.push_back(
          schema::CreateOperator(file_, number, number, attributes, names(op.operands), names({op.result})));
    }
    const auto main = file_.CreateString("main");
    const auto block =
        schema::CreateBlock(file_, main, file_.CreateVector(operators), file_.CreateVector(tensors),
                            names(builder_.inputs_), names(builder_.outputs_), file_.CreateVector(lists));
    const auto region = schema::CreateRegion(file_, main, file_.CreateVector(&block, 1));
    const auto version = schema::CreateVersion(file_, 1, 0, 0, false);
    schema::FinishFileBuffer(file_, schema::CreateFile(file_, version, file_.CreateVector(&region, 1)));
    return {reinterpret_cast<const char*>(file_.GetBufferPointer()), file_.GetSize()};
  }

 private:
  Offset<flatbuffers::Vector<std::int32_t>> numbers(const auto& values) {
    return file_.CreateVector(std::vector<std::int32_t>(values.begin(), values.end()));
  }

  Offset<flatbuffers::Vector<std::uint8_t>> bytes(std::span<const std::byte> data) {
    // FlatBuffers aborts at its limit. The margin is for the tables that follow.
    if (file_.GetSize() + data.size() > most_bytes - most_bytes / 16)
      fail(ErrorKind::limit, "the weights do not fit the 2 GiB of a TOSA file");
    file_.ForceVectorAlignment(data.size(), 1, 8);
    return file_.CreateVector(reinterpret_cast<const std::uint8_t*>(data.data()), data.size());
  }

  Offset<flatbuffers::Vector<Offset<flatbuffers::String>>> names(const std::vector<std::size_t>& ids) {
    std::vector<Offset<flatbuffers::String>> list;
    list.reserve(ids.size());
    for (const std::size_t id : ids) list.push_back(names_[id]);
    return file_.CreateVector(list);
  }

  Offset<void> attributes_of(const Operator& op) {
    using namespace schema;
    const tosa::Attributes& given = op.attributes;
    const DType dtype = builder_.values_[op.result].type.dtype;
    const Type sums = is_float(dtype) ? Type::f32 : Type::i32;
    constexpr NanMode nan = NanMode::propagate;
    const auto element = [&](double value) {
      return bytes(make_tensor({dtype}, std::vector{value}).bytes());
    };
    switch (op.op) {
      case Op::argmax: return CreateAxis(file_, given.axis, NanMode::ignore).Union();
      case Op::reduce_max:
      case Op::reduce_min: return CreateAxis(file_, given.axis, nan).Union();
      case Op::reduce_all:
      case Op::reduce_any:
      case Op::reduce_product:
      case Op::reduce_sum:
      case Op::concat:
      case Op::reverse: return CreateAxis(file_, given.axis).Union();
      case Op::maximum:
      case Op::minimum: return CreateExtremum(file_, nan).Union();
      case Op::avg_pool2d:
        return CreateAveragePool(file_, numbers(given.kernel), numbers(given.stride), numbers(given.pad),
                                 sums)
            .Union();
      case Op::max_pool2d:
        return CreateMaxPool(file_, numbers(given.kernel), numbers(given.stride), numbers(given.pad), nan)
            .Union();
      case Op::conv2d:
      case Op::conv3d:
      case Op::depthwise_conv2d:
        return CreateConv(file_, numbers(given.pad), numbers(given.stride), numbers(given.dilation), false,
                          sums)
            .Union();
      case Op::transpose_conv2d:
        return CreateTransposedConv(file_, numbers(given.pad), numbers(given.stride), false, sums).Union();
      case Op::clamp:
        return CreateClamp(file_, element(given.bounds.low), element(given.bounds.high), nan).Union();
      case Op::transpose: return CreateTranspose(file_, numbers(given.permutation)).Union();
      case Op::resize:
        return CreateResize(file_, given.bilinear ? ResizeMode::bilinear : ResizeMode::nearest).Union();
      case Op::rescale: {
        const bool per_channel = builder_.values_[op.operands[1]].type.shape.elements() > 1;
        return CreateRescale(file_, true, Rounding::single, per_channel, given.input_unsigned,
                             given.output_unsigned)
            .Union();
      }
      default: return CreateAttributes(file_).Union();
    }
  }

  const Builder& builder_;
  flatbuffers::FlatBufferBuilder file_;
  std::vector<Offset<flatbuffers::String>> names_;
};

const Tensor& Term::constant() const { return builder->values_[id].constant; }

Term Builder::add_value(Value value) {
  const TensorType& type = values_.emplace_back(std::move(value)).type;
  return {this, values_.size() - 1, type.dtype, type.shape};
}

std::string Builder::unique_name(const std::string& wanted) {
  std::string name = wanted;
  for (std::size_t number = 2; name.empty() || !names_.insert(name).second; ++number)
    name = text("{}_{}", wanted, number);
  return name;
}

Term Builder::input(const std::string& name, DType dtype, const Shape& shape) {
  check_type({dtype, shape});
  inputs_.push_back(values_.size());
  return add_value({.type = {dtype, shape}, .name = unique_name(name)});
}

void Builder::output(const std::string& name, Term value) {
  if (value.constant() || !values_[value.id].name.empty())
    value = add(Op::identity, {value}, value.dtype, value.shape);
  values_[value.id].name = unique_name(name);
  outputs_.push_back(value.id);
}

Term Builder::constant(const Tensor& elements) { return add_value({elements.type(), elements}); }

Term Builder::list(const Ints& values) { return constant(Tensor({std::ssize(values)}, values)); }

Term Builder::add(Op op, const std::vector<Term>& operands, DType dtype, const Shape& shape,
                  Attributes attributes) {
  check_type({dtype, shape});
  std::vector<std::size_t> ids;
  for (const Term& operand : operands) {
    Value& value = values_[ids.emplace_back(operand.id)];
    if (std::exchange(value.is_read, true) || !value.constant) continue;
    if (!is_list(value.type)) check_type(value.type);
    operators_.push_back({is_list(value.type) ? Op::const_shape : Op::constant, {}, operand.id, {}});
  }
  operators_.push_back({op, std::move(ids), values_.size(), std::move(attributes)});
  return add_value({{dtype, shape}});
}

std::string Builder::finish() {
  // Last, so that the inputs and outputs have had the first choice.
  for (std::size_t id = 0; id < values_.size(); ++id) {
    if (values_[id].name.empty()) values_[id].name = unique_name(text("t{}", id));
  }
  return Writer(*this).write();
}

}  // namespace ulna::tosa
