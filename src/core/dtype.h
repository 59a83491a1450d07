// Facts about element types.
#pragma once

#include "ulna/types.h"

namespace ulna {

int bits_of(DType dtype);
/// The bytes of one element. Throws for the 4-bit types, whose elements have no address.
std::size_t size_of(DType dtype);

bool is_float(DType dtype);
/// False for `boolean`.
bool is_integer(DType dtype);
bool is_signed(DType dtype);
inline bool is_byte(DType dtype) { return dtype == DType::i8 || dtype == DType::u8; }

/// The least and greatest value of a type; infinite for floats.
double lowest_of(DType dtype);
double highest_of(DType dtype);

/// Throws unless the quantization suits the element type and, as far as it is known, the shape.
void validate(const TensorType& type);

}  // namespace ulna
