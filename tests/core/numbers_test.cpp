#include <cmath>

#include "core/half.h"
#include "core/portable_math.h"
#include "support/models.h"

namespace ulna::testing {
namespace {

TEST(Half, EveryValueSurvivesARoundTrip) {
  for (std::uint32_t bits = 0; bits <= 0xffff; ++bits) {
    if (!std::isnan(from_f16(bits))) {
      ASSERT_EQ(to_f16(from_f16(bits)), bits);
    }
    if (!std::isnan(from_bf16(bits))) {
      ASSERT_EQ(to_bf16(from_bf16(bits)), bits);
    }
  }
}

TEST(Half, RoundsAsIeee754Says) {
  EXPECT_EQ(from_f16(0x3c00), 1.0F);
  EXPECT_EQ(from_f16(0x0001), 0x1p-24F);
  EXPECT_EQ(to_f16(1 + 0x1p-11), 0x3c00);
  EXPECT_EQ(to_f16(1 + 0x3p-11), 0x3c02);
  EXPECT_EQ(to_f16(65519), 0x7bff);
  EXPECT_EQ(to_f16(65520), 0x7c00);
  EXPECT_EQ(to_f16(-0x1p-25), 0x8000);
  EXPECT_EQ(to_bf16(1 + 0x3p-8), 0x3f82);
  EXPECT_TRUE(std::isnan(from_f16(to_f16(std::nan("")))));
}

TEST(PortableMath, AgreesWithTheCLibrary) {
  for (int step = -3000; step <= 3000; ++step) {
    const double x = std::sinh(step / 700.0) * (step % 2 == 0 ? 0.7 : 1e-6);
    const auto expect_close = [&](double actual, double expected) {
      EXPECT_NEAR(actual, expected, 1e-11 * std::abs(expected)) << x;
    };
    expect_close(portable::exp(x), std::exp(x));
    expect_close(portable::expm1(x), std::expm1(x));
    expect_close(portable::tanh(x), std::tanh(x));
    expect_close(portable::erf(x), std::erf(x));
    expect_close(portable::erfc(x), std::erfc(x));
    if (x <= 0) continue;
    expect_close(portable::log(x), std::log(x));
    expect_close(portable::log1p(x), std::log1p(x));
  }
}

TEST(Elements, QuantizingRoundsHalvesToEvenAndSaturates) {
  const Tensor bytes({DType::i8, {6}, {0.5F, 3}});
  write_real(bytes, {0.25, 0.75, -0.25, 1000, -1000, std::nan("")});
  EXPECT_EQ(read<std::int64_t>(bytes), (Ints{3, 5, 3, 127, -128, 3}));
}

TEST(Elements, FourBitValuesArePackedLowHalfFirst) {
  const Tensor nibbles = make_tensor({DType::i4, {3}}, Ints{-8, 7, -1});
  EXPECT_EQ(read<std::int64_t>(nibbles.view_as({DType::u8, {2}})), (Ints{0x78, 0x0f}));
  EXPECT_EQ(read<std::int64_t>(nibbles), (Ints{-8, 7, -1}));
}

TEST(Elements, ScalesFollowTheirAxisAndBlocks) {
  const Ints ones(6, 1);
  EXPECT_EQ(read_real(make_tensor({DType::i8, {2, 3}, {{1, 2, 3}, {}, 1}}, ones)),
            (std::vector<double>{1, 2, 3, 1, 2, 3}));
  EXPECT_EQ(read_real(make_tensor({DType::i8, {2, 3}, {{1, 2, 3, 4}, {}, 1, 2}}, ones)),
            (std::vector<double>{1, 1, 2, 3, 3, 4}));
}

TEST(Tensor, RefusesWhatItCannotHold) {
  EXPECT_EQ(error_of([] { Tensor({2, 2}, std::vector<float>(3)); }, ErrorKind::invalid_argument),
            "f32[2,2] takes 16 bytes, but 12 were given");
  error_of([] { Tensor({DType::f32, {1LL << 40, 1LL << 40}}); }, ErrorKind::limit);
  error_of([] { Shape({1, 1, 1, 1, 1, 1, 1, 1, 1}); }, ErrorKind::limit);
  error_of([] { Tensor({DType::f32, {1}}).values<int>(); }, ErrorKind::invalid_argument);
  const float value = 0;
  error_of([&] { Tensor::borrow({}, &value).mutable_bytes(); }, ErrorKind::invalid_argument);
}

}  // namespace
}  // namespace ulna::testing
