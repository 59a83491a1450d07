// The two 16-bit float formats, as bit patterns. Narrowing rounds to nearest, ties to even.
#pragma once

#include <cstdint>

namespace ulna {

float from_f16(std::uint16_t bits);
float from_bf16(std::uint16_t bits);
std::uint16_t to_f16(double value);
std::uint16_t to_bf16(double value);

}  // namespace ulna
