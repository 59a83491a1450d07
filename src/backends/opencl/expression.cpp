#include "backends/opencl/expression.h"

#include "ops/requantize.h"

namespace ulna::opencl {
namespace {

/// Drops the axes of one element, and joins those that follow on from each other.
Strided simplified(const Strided& view) {
  Strided result{.offset = view.offset};
  for (std::size_t axis = 0; axis < view.sizes.size(); ++axis) {
    const Size size = view.sizes[axis];
    const Size stride = view.strides[axis];
    if (size.value == 1) continue;
    if (!result.sizes.empty() && result.strides.back().value == stride.value * size.value) {
      result.sizes.back() = result.sizes.back() * size;
      result.strides.back() = stride;
    } else {
      result.sizes.push_back(size);
      result.strides.push_back(stride);
    }
  }
  return result;
}

std::string literal_of(const Tensor& scalar) {
  if (is_float(scalar.dtype())) return literal(ulna::read<float>(scalar).front());
  const std::int64_t value = read_centred(scalar).front();
  // The least number has no literal of its own.
  return scalar.dtype() == DType::i64 ? text("((long){}UL)", static_cast<std::uint64_t>(value))
                                      : text("((int){}U)", static_cast<std::uint32_t>(value));
}

}  // namespace

std::string_view scalar_type(DType dtype) {
  return is_float(dtype) ? "float" : dtype == DType::i64 ? "long" : "int";
}

std::string_view memory_type(DType dtype) {
  switch (dtype) {
    case DType::f16: return "half";
    case DType::i8: return "char";
    case DType::u8:
    case DType::boolean: return "uchar";
    case DType::i16: return "short";
    default: return scalar_type(dtype);
  }
}

std::string vector_type(std::string_view scalar, int width) {
  return width == 1 ? std::string(scalar) : text("{}{}", scalar, width);
}

std::string vector_of(std::string_view scalar, const Lanes& lanes) {
  Lanes converted;
  for (const std::string& lane : lanes) converted.push_back(text("({})({})", scalar, lane));
  return text("({})({})", vector_type(scalar, static_cast<int>(lanes.size())), join(converted));
}

Lanes lanes_of(const std::string& vector, int width) {
  Lanes lanes;
  for (int lane = 0; lane < width; ++lane)
    lanes.push_back(width == 1 ? vector : text("{}.s{}", vector, lane));
  return lanes;
}

std::string check_halves(Kernel& kernel, const Lanes& lanes, const ir::Node& node) {
  // With no branches, the loads for later elements can be made ahead of it.
  std::string least;
  for (const std::string& lane : lanes)
    least = least.empty() ? text("half_excess({})", lane) : text("min({}, half_excess({}))", least, lane);
  return text("if ({} < half_excess(INFINITY)) {}", least, kernel.report_overflow(node));
}

std::string Expression::let(std::string_view type, const std::string& expression) {
  std::string& name = names_[text("{} {}", type, expression)];
  if (name.empty()) {
    name = text("t{}", count_++);
    line(text("const {} {} = {}", type, name, expression));
  }
  return name;
}

Lanes Expression::declare(std::string_view type, int width, std::string_view first_value) {
  Lanes variables;
  for (int lane = 0; lane < width; ++lane)
    line(text("{} {} = {}", type, variables.emplace_back(text("t{}", count_++)), first_value));
  return variables;
}

void Expression::assign(const Lanes& variables, const Lanes& values) {
  for (std::size_t lane = 0; lane < variables.size(); ++lane)
    line(text("{} = {}", variables[lane], values[lane]));
}

void Expression::block(std::string_view header, FunctionRef<void()> write) {
  const std::map outer_names = names_;
  body_ += text("  {} {{\n", header);
  write();
  body_ += "  }\n";
  names_ = outer_names;
}

Lanes Expression::load(const std::variant<Place, Constant>& memory, DType dtype, std::int32_t zero_point,
                       const Run& run) {
  const std::string base = kernel.pointer(memory, memory_type(dtype));
  const std::string address = text("{} + {}", base, run.index);
  const std::string stored_type = vector_type(memory_type(dtype), run.width);
  const std::string loaded =
      dtype == DType::f16
          ? let(vector_type("float", run.width), text("load_halves{}({})", run.width, address))
          : let(stored_type, text("*(global const {}*)({})", stored_type, address));
  Lanes lanes = lanes_of(loaded, run.width);
  if (is_float(dtype)) return lanes;
  for (std::string& lane : lanes)
    lane = let(scalar_type(dtype),
               dtype == DType::boolean ? text("{} != 0", lane) : text("{} - {}", lane, number(zero_point)));
  return lanes;
}

Lanes Expression::read(const Table& table, const Run& run) { return load(table.buffer, table.dtype, 0, run); }

Lanes Expression::read(ir::ValueId value, const Run& run) {
  if (value == assumed_.first) return assumed_.second;
  const ir::Value& source = graph.value(value);
  const std::int32_t zero_point = zero_point_of(source.type);
  if (source.constant) {
    if (source.type.shape.elements() == 1 && !source.variation) return {literal_of(source.constant)};
    return load(lowering.constant(value), source.type.dtype, zero_point, run);
  }
  if (!lowering.storage[value].is_stored) return compute(value, run);
  return load(Place{lowering.outermost(value)}, lowering.stored_dtype(value), zero_point,
              stored_run(value, run));
}

/// The same elements, counted in the value whose buffer holds them.
Run Expression::stored_run(ir::ValueId value, const Run& run) {
  const std::optional<Piece>& piece = lowering.storage[value].piece;
  if (!piece) return run;
  const std::string length = number(piece->length);
  const std::string index = text("{} / {} * {} + {} % {} + {}", run.index, length, number(piece->pitch),
                                 run.index, length, number(piece->start));
  return stored_run(piece->whole, {let_index(index), run.width});
}

Lanes Expression::compute(ir::ValueId value, const Run& run) {
  if (value == assumed_.first) return assumed_.second;
  const ir::Node& node = graph.nodes()[graph.value(value).producer];
  kernel.credit(node);
  return rule_for(node)->compute(*this, node, run);
}

Lanes Expression::compute_apart(const ir::Node& node, const Run& run) {
  Lanes lanes;
  for (int lane = 0; lane < run.width; ++lane)
    lanes.push_back(compute(node.outputs[0], {let_index(text("{} + {}", run.index, lane))}).front());
  return lanes;
}

Lanes Expression::read_strided(ir::ValueId value, const Strided& given, const Run& run) {
  const Strided view = simplified(given);
  const std::size_t rank = view.sizes.size();
  const auto is_aligned = [&](Size size) { return size.value % run.width == 0; };
  const bool stays_in_row = run.width == 1 || (rank > 0 && is_aligned(view.sizes.back()));
  const bool repeats = rank == 0 || view.strides.back().value == 0;
  const bool is_dense = rank > 0 && view.strides.back().value == 1 && is_aligned(view.offset) &&
                        std::all_of(view.strides.begin(), view.strides.end() - 1, is_aligned);
  if (run.width > 1 && !(stays_in_row && (repeats || is_dense))) {
    Lanes lanes;
    for (int lane = 0; lane < run.width; ++lane)
      lanes.push_back(read_strided(value, view, {let_index(text("{} + {}", run.index, lane))}).front());
    return lanes;
  }

  Lanes terms;
  if (!view.offset.is(0) || rank == 0) terms.push_back(number(view.offset));
  std::string rest = run.index;
  for (std::size_t axis = rank; axis-- > 0;) {
    const std::string position = axis == 0 ? rest : text("{} % {}", rest, number(view.sizes[axis]));
    const Size stride = view.strides[axis];
    if (stride.value != 0)
      terms.push_back(stride.value == 1 ? position : text("{} * {}", position, number(stride)));
    if (axis > 0) rest = let_index(text("{} / {}", rest, number(view.sizes[axis])));
  }
  const std::string index = let_index(terms.empty() ? "0" : join(terms, " + "));
  return repeats ? Lanes(run.width, read(value, {index}).front()) : read(value, {index, run.width});
}

Lanes Expression::read_broadcast(ir::ValueId value, const Sizes& result, const Run& run) {
  if (graph.type(value).shape.elements() == result.product().value) return read(value, run);
  const Sizes own = lowering.sizes(value);
  Strided view{result};
  for (int axis = own.rank() - static_cast<int>(view.sizes.size()); axis < own.rank(); ++axis)
    view.strides.push_back(axis < 0 || own[axis].value == 1 ? 0 : own.product(axis + 1));
  return read_strided(value, view, run);
}

std::string Expression::checked_index(const ir::Node& node, const std::string& position, Size extent) {
  const std::string given = read(node.inputs[1], {let_index(position)}).front();
  const std::string limit = number(extent);
  const std::string index = let("ulong", text("{} < 0 ? (long){} + {} : {}", given, given, limit, given));
  line(text("if ({} >= {}) {}", index, limit,
            kernel.report(text("{}: an index is out of range for {} elements", node.label(), extent.value))));
  return let_index(text("{} < {} ? {} : 0", index, limit, index));
}

void Expression::store(ir::ValueId value, const Run& run, const Lanes& lanes) {
  const DType dtype = lowering.stored_dtype(value);
  const std::string address =
      text("{} + {}", kernel.pointer(Place{lowering.outermost(value)}, memory_type(dtype), true),
           stored_run(value, run).index);
  for (ir::ValueId part = value; const std::optional<Piece>& piece = lowering.storage[part].piece;
       part = piece->whole)
    kernel.credit(lowering.producer(piece->whole));
  if (lowering.storage[value].is_narrow) line(check_halves(kernel, lanes, lowering.producer(value)));
  if (dtype == DType::f16)
    return line(text("store_halves{}({}, {})", run.width, vector_of("float", lanes), address));
  Lanes stored = lanes;
  if (const std::int32_t zero_point = zero_point_of(graph.type(value))) {
    for (std::string& lane : stored) lane += " + " + number(zero_point);
  }
  line(text("*(global {}*)({}) = {}", vector_type(memory_type(dtype), run.width), address,
            vector_of(memory_type(dtype), stored)));
}

std::string Expression::real(const std::string& element, const TensorType& type) {
  return type.quantization ? let("float", text("(float){} * {}", element, literal(type.quantization.scale())))
                           : element;
}

std::string Expression::bounded(const std::string& real, const ops::Bounds& bounds) {
  std::string result = real;
  for (const auto& [bound, beyond] : {std::pair(bounds.low, '<'), std::pair(bounds.high, '>')}) {
    if (bound == (beyond == '<' ? ops::Bounds{}.low : ops::Bounds{}.high)) continue;
    const std::string limit = literal(static_cast<float>(bound));
    result = let("float", text("{} {} {} ? {} : {}", result, std::string(1, beyond), limit, limit, result));
  }
  return result;
}

std::string Expression::from_real(const std::string& real, const TensorType& type,
                                  const ops::Bounds& bounds) {
  if (!type.quantization) {
    const std::string result = bounded(let("float", real), bounds);
    return type.dtype == DType::f16 ? let("float", text("round_to_half({})", result)) : result;
  }
  const float scale = type.quantization.scale();
  return from_steps(text("steps_of({}, {}, {})", real, literal(scale), literal(1 / scale)), type, bounds);
}

std::string Expression::from_steps(const std::string& steps, const TensorType& type,
                                   const ops::Bounds& bounds) {
  const ops::OutputRange range(type, bounds);
  return let("int", text("convert_int_rte(clamp({}, {}, {}))", steps,
                         literal(static_cast<float>(range.low - range.zero_point)),
                         literal(static_cast<float>(range.high - range.zero_point))));
}

}  // namespace ulna::opencl
