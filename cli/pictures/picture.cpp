#include "pictures/picture.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "terminal.h"
#include "ulna/limits.h"

namespace ulna::cli {
namespace {

constexpr int weight_bits = 22;

/// The run of old pixels that makes up a new one, and their weights. Fixed point settles ties in the same way
/// on every machine.
struct Taps {
  std::int64_t first = 0;
  std::vector<std::int32_t> factors;
};

Taps taps_for(std::int64_t place, std::int64_t old_size, std::int64_t new_size) {
  const double scale = static_cast<double>(old_size) / static_cast<double>(new_size);
  const double reach = std::max(scale, 1.0);
  const double centre = (static_cast<double>(place) + 0.5) * scale;
  Taps taps{std::max<std::int64_t>(std::llround(centre - reach), 0), {}};
  const std::int64_t last = std::min<std::int64_t>(std::llround(centre + reach), old_size);
  std::vector<double> weights;
  double total = 0;
  for (std::int64_t tap = taps.first; tap < last; ++tap)
    total +=
        weights.emplace_back(std::max(0.0, 1 - std::abs(static_cast<double>(tap) + 0.5 - centre) / reach));
  taps.factors.reserve(weights.size());
  for (const double weight : weights)
    taps.factors.push_back(static_cast<std::int32_t>(std::lround(std::ldexp(weight / total, weight_bits))));
  return taps;
}

template <int Channels>
void blend(const std::uint8_t* from, std::span<const std::int32_t> factors, std::uint8_t* to) {
  std::array<std::int64_t, Channels> sums{};
  sums.fill(1 << (weight_bits - 1));
  for (const std::int64_t factor : factors) {
    for (std::int64_t& sum : sums) sum += factor * *from++;
  }
  for (const std::int64_t sum : sums)
    *to++ = static_cast<std::uint8_t>(std::min<std::int64_t>(sum >> weight_bits, 255));
}

/// Resizes the rows, and gives them as columns, so that doing it twice resizes the picture.
Picture resize_rows_and_transpose(const Picture& source, std::int64_t width) {
  Picture target(source.height(), width, source.channels());
  const auto blend_pixel = source.channels() == 1 ? blend<1> : source.channels() == 3 ? blend<3> : blend<4>;
  // Within a strip of columns, both the reads and the writes stay in the cache.
  constexpr std::int64_t strip = 64;
  std::vector<Taps> columns;
  for (std::int64_t start = 0; start < width; start += strip) {
    columns.clear();
    for (std::int64_t x = start; x < std::min(start + strip, width); ++x)
      columns.push_back(taps_for(x, source.width(), width));
    for (std::int64_t y = 0; y < source.height(); ++y) {
      std::int64_t x = start;
      for (const Taps& taps : columns)
        blend_pixel(source.pixel(taps.first, y), taps.factors, target.pixel(y, x++));
    }
  }
  return target;
}

}  // namespace

void require_few_pixels(std::int64_t width, std::int64_t height) {
  const std::int64_t most = limit(Limit::picture_pixels);
  if (height > 0 && width > most / height)
    fail("the picture is {}x{}, past the limit of {} that ULNA_MAX_PICTURE_PIXELS sets", width, height, most);
}

Picture::Picture(std::int64_t width, std::int64_t height, std::int64_t channels)
    : width_(width), height_(height), channels_(channels) {
  if (width <= 0 || height <= 0) fail("a picture cannot be {}x{}", width, height);
  require_few_pixels(width, height);
  samples_.reset(static_cast<std::uint8_t*>(std::calloc(width * height, channels)));
  if (!samples_) throw std::bad_alloc();
}

Picture with_channels(Picture source, std::int64_t channels) {
  if (source.channels() == channels) return source;
  Picture target(source.width(), source.height(), channels);
  for (std::int64_t y = 0; y < source.height(); ++y) {
    for (std::int64_t x = 0; x < source.width(); ++x) {
      const std::uint8_t* from = source.pixel(x, y);
      std::uint8_t* to = target.pixel(x, y);
      if (channels == 1) {
        // The luma of ITU-R BT.601, in 256ths.
        to[0] = static_cast<std::uint8_t>((77 * from[0] + 150 * from[1] + 29 * from[2]) >> 8);
        continue;
      }
      for (int channel = 0; channel < 3; ++channel) to[channel] = from[source.channels() == 1 ? 0 : channel];
      if (channels == 4) to[3] = 255;
    }
  }
  return target;
}

Picture upright(Picture stored, int orientation) {
  if (orientation == 1) return stored;
  const bool swaps_axes = orientation >= 5;
  const bool reverses_columns = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool reverses_rows = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Picture shown(swaps_axes ? stored.height() : stored.width(), swaps_axes ? stored.width() : stored.height(),
                stored.channels());
  for (std::int64_t y = 0; y < shown.height(); ++y) {
    for (std::int64_t x = 0; x < shown.width(); ++x) {
      auto [row, column] = swaps_axes ? std::pair(x, y) : std::pair(y, x);
      if (reverses_rows) row = stored.height() - 1 - row;
      if (reverses_columns) column = stored.width() - 1 - column;
      std::copy_n(stored.pixel(column, row), stored.channels(), shown.pixel(x, y));
    }
  }
  return shown;
}

Picture resize(const Picture& source, std::int64_t width, std::int64_t height) {
  // The rows are resized first.
  require_few_pixels(width, std::max(height, source.height()));
  return resize_rows_and_transpose(resize_rows_and_transpose(source, width), height);
}

}  // namespace ulna::cli
