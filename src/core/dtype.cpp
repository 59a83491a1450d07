#include "core/dtype.h"

#include <cmath>
#include <limits>

#include "core/arithmetic.h"
#include "core/limits.h"
#include "core/shape.h"

namespace ulna {
namespace {

enum class Family { floating, signed_integer, unsigned_integer, boolean };

struct Facts {
  std::string_view name;
  int bits;
  Family family;
};

Facts facts_of(DType dtype) {
  using enum Family;
  switch (dtype) {
    case DType::f32: return {"f32", 32, floating};
    case DType::f16: return {"f16", 16, floating};
    case DType::bf16: return {"bf16", 16, floating};
    case DType::f64: return {"f64", 64, floating};
    case DType::i4: return {"i4", 4, signed_integer};
    case DType::i8: return {"i8", 8, signed_integer};
    case DType::i16: return {"i16", 16, signed_integer};
    case DType::i32: return {"i32", 32, signed_integer};
    case DType::i64: return {"i64", 64, signed_integer};
    case DType::u4: return {"u4", 4, unsigned_integer};
    case DType::u8: return {"u8", 8, unsigned_integer};
    case DType::u16: return {"u16", 16, unsigned_integer};
    case DType::u32: return {"u32", 32, unsigned_integer};
    case DType::u64: return {"u64", 64, unsigned_integer};
    case DType::boolean: return {"bool", 8, boolean};
  }
  fail(ErrorKind::invalid_argument, "{} is not an element type", static_cast<int>(dtype));
}

}  // namespace

std::string to_string(DType dtype) { return std::string(facts_of(dtype).name); }
int bits_of(DType dtype) { return facts_of(dtype).bits; }

std::size_t size_of(DType dtype) {
  require_supported(bits_of(dtype) >= 8, "{} tensors can only be weights", dtype);
  return bits_of(dtype) / 8;
}

bool is_float(DType dtype) { return facts_of(dtype).family == Family::floating; }
bool is_integer(DType dtype) { return !is_float(dtype) && dtype != DType::boolean; }
bool is_signed(DType dtype) { return is_float(dtype) || facts_of(dtype).family == Family::signed_integer; }

double lowest_of(DType dtype) {
  if (is_float(dtype)) return -std::numeric_limits<double>::infinity();
  return is_signed(dtype) ? -std::ldexp(1.0, bits_of(dtype) - 1) : 0;
}

double highest_of(DType dtype) {
  if (is_float(dtype)) return std::numeric_limits<double>::infinity();
  if (dtype == DType::boolean) return 1;
  // 2^64 - 1 is not a double, so step down to one that converts safely.
  return std::floor(std::nextafter(std::ldexp(1.0, bits_of(dtype) - (is_signed(dtype) ? 1 : 0)), 0.0));
}

void validate(const TensorType& type) {
  if (type.shape.has_rank()) {
    for (const std::int64_t dim : type.shape) {
      require(dim >= any, "shape {} has a negative dimension", type.shape);
    }
    require_within(Limit::rank, type.shape.rank(), "shape {} has {} dimensions", type.shape,
                   type.shape.rank());
    if (type.shape.elements() != any) {
      const std::int64_t bytes = divide_up(checked_product(type.shape.elements(), bits_of(type.dtype)), 8);
      require_within(Limit::tensor_bytes, bytes, "{} takes {} bytes", type, bytes);
    }
  }
  const Quantization& quantization = type.quantization;
  if (!quantization) return;
  require(is_integer(type.dtype), "a {} tensor cannot be quantized", type.dtype);
  const double lowest = lowest_of(type.dtype);
  const double highest = highest_of(type.dtype);
  for (const std::int32_t zero_point : quantization.zero_points()) {
    require(zero_point >= lowest && zero_point <= highest, "zero point {} is outside the range of {}",
            zero_point, type.dtype);
  }
  if (quantization.is_per_tensor()) return;

  const std::int64_t extent = type.shape[quantization.axis()];
  std::int64_t expected = extent;
  if (quantization.block_size() > 0) {
    require(type.shape.is_static(), "a tensor quantized in blocks needs a fixed shape, not {}", type.shape);
    Shape blocks = type.shape;
    blocks[quantization.axis()] = divide_up(extent, quantization.block_size());
    expected = blocks.elements();
  }
  require(may_equal(expected, std::ssize(quantization.scales())),
          "shape {} needs {} scales along axis {}, not {}", type.shape, expected, quantization.axis(),
          quantization.scales().size());
}

}  // namespace ulna
