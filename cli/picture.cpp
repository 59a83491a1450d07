#include "picture.h"

#include <fmt/format.h>
#include <stb/stb_image.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <sstream>

#include "exif.h"
#include "terminal.h"
#include "ulna/limits.h"
#include "ulna/unstable/elements.h"

namespace ulna::cli {
namespace {

constexpr int weight_bits = 22;

/// Rows of pixels, with the channels of a pixel together.
struct Picture {
  std::int64_t height = 0;
  std::int64_t width = 0;
  std::int64_t channels = 0;
  std::vector<std::uint8_t> samples = {};
};

/// Which axes of an input hold what. A grey picture may have no axis for its channel.
struct Layout {
  int height = 0;
  int width = 0;
  bool channels_first = false;
  std::int64_t channels = 1;
};

const stbi_uc* as_stb(std::string_view content) { return reinterpret_cast<const stbi_uc*>(content.data()); }
int stb_size(std::string_view content) {
  return static_cast<int>(std::min<std::size_t>(content.size(), INT_MAX));
}

void require_few_pixels(std::int64_t width, std::int64_t height) {
  const std::int64_t most = limit(Limit::picture_pixels);
  if (height > 0 && width > most / height)
    fail("the picture is {}x{}, past the limit of {} that ULNA_MAX_PICTURE_PIXELS sets", width, height, most);
}

/// stb does not scale a PNM file's samples by their greatest value, and misreads those of 16 bits.
void require_plain_bytes(std::string_view content) {
  if (!content.starts_with("P5") && !content.starts_with("P6")) return;
  std::istringstream header{std::string(content.substr(2, 1 << 16))};
  std::int64_t number = 255;
  // The width, the height, and the greatest value.
  for (int field = 0; field < 3; ++field) {
    while ((header >> std::ws).peek() == '#') header.ignore(INT_MAX, '\n');
    header >> number;
  }
  if (header && number != 255) fail("the picture's samples run to {}, not 255; save it as PNG", number);
}

Picture decode(std::string_view content, std::int64_t channels) {
  require_plain_bytes(content);
  int width = 0;
  int height = 0;
  stbi_info_from_memory(as_stb(content), stb_size(content), &width, &height, nullptr);
  require_few_pixels(width, height);
  const std::unique_ptr<stbi_uc, void (*)(void*)> samples(
      stbi_load_from_memory(as_stb(content), stb_size(content), &width, &height, nullptr,
                            static_cast<int>(channels)),
      stbi_image_free);
  if (!samples || width == 0 || height == 0) {
    fail("the picture is damaged, or not a PNG, JPEG, BMP, GIF or PNM file");
  }
  return {height, width, channels, {samples.get(), samples.get() + channels * width * height}};
}

/// The picture as a viewer shows it.
Picture upright(Picture stored, int orientation) {
  if (orientation == 1) return stored;
  const bool swaps_axes = orientation >= 5;
  const bool reverses_columns = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool reverses_rows = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Picture shown{swaps_axes ? stored.width : stored.height, swaps_axes ? stored.height : stored.width,
                stored.channels};
  shown.samples.reserve(stored.samples.size());
  for (std::int64_t y = 0; y < shown.height; ++y) {
    for (std::int64_t x = 0; x < shown.width; ++x) {
      auto [row, column] = swaps_axes ? std::pair(x, y) : std::pair(y, x);
      if (reverses_rows) row = stored.height - 1 - row;
      if (reverses_columns) column = stored.width - 1 - column;
      const auto pixel = stored.samples.begin() + (row * stored.width + column) * stored.channels;
      shown.samples.insert(shown.samples.end(), pixel, pixel + stored.channels);
    }
  }
  return shown;
}

/// Resizes the rows, and gives them as columns, so that doing it twice resizes the picture. The triangle
/// filter widens as the picture shrinks, so that every source pixel counts, as in Pillow's BILINEAR.
Picture resize_rows_and_transpose(const Picture& source, std::int64_t width) {
  const std::int64_t channels = source.channels;
  Picture target{width, source.height, channels};
  target.samples.resize(static_cast<std::size_t>(width * source.height * channels));
  const double scale = static_cast<double>(source.width) / static_cast<double>(width);
  const double reach = std::max(scale, 1.0);
  auto sample = target.samples.begin();
  for (std::int64_t x = 0; x < width; ++x) {
    const double centre = (static_cast<double>(x) + 0.5) * scale;
    const std::int64_t first = std::max<std::int64_t>(std::llround(centre - reach), 0);
    const std::int64_t last = std::min<std::int64_t>(std::llround(centre + reach), source.width);
    std::vector<double> weights;
    double total = 0;
    for (std::int64_t tap = first; tap < last; ++tap) {
      total +=
          weights.emplace_back(std::max(0.0, 1 - std::abs(static_cast<double>(tap) + 0.5 - centre) / reach));
    }
    // Fixed point settles ties in the same way on every machine.
    std::vector<std::int32_t> factors;
    factors.reserve(weights.size());
    for (const double weight : weights)
      factors.push_back(static_cast<std::int32_t>(std::lround(std::ldexp(weight / total, weight_bits))));
    for (std::int64_t y = 0; y < source.height; ++y) {
      for (std::int64_t channel = 0; channel < channels; ++channel) {
        const std::uint8_t* row = source.samples.data() + y * source.width * channels + channel;
        std::int64_t sum = 1 << (weight_bits - 1);
        for (std::int64_t tap = first; tap < last; ++tap)
          sum += std::int64_t{factors[tap - first]} * row[tap * channels];
        *sample++ = static_cast<std::uint8_t>(std::min<std::int64_t>(sum >> weight_bits, 255));
      }
    }
  }
  return target;
}

Layout layout_of(const Port& input) {
  const Shape& shape = input.type.shape;
  const auto is_channels = [](std::int64_t dim) { return dim == 1 || dim == 3 || dim == 4; };
  const int rank = shape.has_rank() ? shape.rank() : 0;
  // [1, n] and [any, n] are lists of features, to which a picture's rows would be a batch.
  if (rank == 2 && shape[0] != 1 && (shape[0] != any || shape[1] == any)) return {.height = 0, .width = 1};
  if (rank == 3 || (rank == 4 && (shape[0] == 1 || shape[0] == any))) {
    if (is_channels(shape[-1])) return {.height = rank - 3, .width = rank - 2, .channels = shape[-1]};
    if (is_channels(shape[-3]) || (rank == 3 && shape[0] == any)) {
      const std::int64_t channels = shape[-3] == any ? 1 : shape[-3];
      return {.height = rank - 2, .width = rank - 1, .channels_first = true, .channels = channels};
    }
  }
  fail("input '{}' is {}, which is not the shape of one picture with 1, 3 or 4 channels", input.name,
       to_string(input.type));
}

/// What to subtract from each channel and divide it by.
struct Scaling {
  std::vector<double> mean;
  std::vector<double> deviation;
  /// The result is the stored integer, not the real number that it stands for.
  bool is_stored = false;
};

Scaling scaling_for(const TensorType& type, const Layout& layout, const PictureOptions& options) {
  Scaling scaling{options.mean, options.deviation};
  if (scaling.mean.empty() && scaling.deviation.empty()) {
    if (type.dtype == DType::i8) {
      scaling = {{128}, {1}, true};
    } else if (type.dtype == DType::u8 || (!is_float(type.dtype) && !type.quantization)) {
      scaling = {{0}, {1}, true};
    } else if (layout.channels_first && layout.channels == 3) {
      // ImageNet's statistics, which models from PyTorch are trained with.
      scaling = {{123.675, 116.28, 103.53}, {58.395, 57.12, 57.375}};
      if (options.bgr) {
        std::ranges::reverse(scaling.mean);
        std::ranges::reverse(scaling.deviation);
      }
    } else {
      scaling = {{127.5}, {127.5}};
    }
  }
  if (scaling.mean.empty()) scaling.mean = {0};
  if (scaling.deviation.empty()) scaling.deviation = {1};
  for (const auto* list : {&scaling.mean, &scaling.deviation}) {
    if (list->size() != 1 && std::ssize(*list) != layout.channels) {
      fail("--mean and --std take one number, or one for each of the input's {} channels", layout.channels);
    }
  }
  if (std::ranges::count(scaling.deviation, 0.0) != 0) fail("--std cannot be 0");
  return scaling;
}

}  // namespace

bool is_picture(std::string_view content) {
  return stbi_info_from_memory(as_stb(content), stb_size(content), nullptr, nullptr, nullptr) != 0;
}

Tensor picture_tensor(std::string_view content, const Port& input, const PictureOptions& options) {
  const Layout layout = layout_of(input);
  const Scaling scaling = scaling_for(input.type, layout, options);
  const int orientation = exif_orientation(content);
  const Picture original = upright(decode(content, layout.channels), orientation);
  if (orientation != 1) note("input '{}': turning the picture upright, as its EXIF data says", input.name);

  TensorType type = input.type;
  if (type.shape[layout.height] == any) type.shape[layout.height] = original.height;
  if (type.shape[layout.width] == any) type.shape[layout.width] = original.width;
  if (type.shape[0] == any) type.shape[0] = 1;
  // The rows are resized first.
  require_few_pixels(type.shape[layout.width], std::max(type.shape[layout.height], original.height));
  const Picture picture = resize_rows_and_transpose(
      resize_rows_and_transpose(original, type.shape[layout.width]), type.shape[layout.height]);

  const auto channels = static_cast<std::size_t>(layout.channels);
  const std::size_t pixels = picture.samples.size() / channels;
  const bool swapped = options.bgr && channels >= 3;
  std::vector<double> values(picture.samples.size());
  for (std::size_t channel = 0; channel < channels; ++channel) {
    const std::size_t source = swapped && channel < 3 ? 2 - channel : channel;
    const double mean = scaling.mean[channel % scaling.mean.size()];
    const double deviation = scaling.deviation[channel % scaling.deviation.size()];
    for (std::size_t pixel = 0; pixel < pixels; ++pixel) {
      values[layout.channels_first ? channel * pixels + pixel : pixel * channels + channel] =
          (picture.samples[pixel * channels + source] - mean) / deviation;
    }
  }

  const bool is_quantized = !scaling.is_stored && type.quantization;
  note("input '{}': {}x{} picture as {}x{} {}{}, channels {}, {} = (pixel - {}) / {}{}", input.name,
       original.width, original.height, picture.width, picture.height,
       channels == 1 ? "grey" : (swapped ? "BGR" : "RGB"), channels == 4 ? "A" : "",
       layout.channels_first ? "first" : "last", is_quantized ? "value" : to_string(type.dtype),
       fmt::join(scaling.mean, ","), fmt::join(scaling.deviation, ","),
       is_quantized ? ", then quantized" : "");
  return is_quantized ? unstable::from_real_values(type, values) : unstable::from_stored_values(type, values);
}

}  // namespace ulna::cli
