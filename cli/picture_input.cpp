#include "picture_input.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "pictures/decode.h"
#include "pictures/exif.h"
#include "terminal.h"
#include "tools/common/numbers.h"
#include "ulna/unstable/elements.h"

namespace ulna::cli {
namespace {

/// Which axes of an input hold what. A grey picture may have no axis for its channel.
struct Layout {
  int height = 0;
  int width = 0;
  bool channels_first = false;
  std::int64_t channels = 1;
};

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

std::string size_in_words(const Shape& shape, const Layout& layout) {
  const std::int64_t width = shape[layout.width];
  const std::int64_t height = shape[layout.height];
  if (width == any) return height == any ? "full-size" : fmt::format("{} high,", height);
  return height == any ? fmt::format("{} wide,", width) : fmt::format("{}x{}", width, height);
}

/// What to subtract from each channel and divide it by.
struct Scaling {
  std::vector<double> mean;
  std::vector<double> deviation;
  /// The result is the stored integer, not the real number that it stands for.
  bool is_stored = false;
  /// Where the numbers come from, as the end of the note.
  std::string_view source = {};
};

/// What is wrong with the lists. Empty if nothing is.
std::string objection_to(const Scaling& scaling, const Layout& layout) {
  for (const auto* list : {&scaling.mean, &scaling.deviation}) {
    if (list->size() != 1 && std::ssize(*list) != layout.channels)
      return fmt::format("must be one number, or one for each of the input's {} channels", layout.channels);
    if (!std::ranges::all_of(*list, [](double number) { return std::isfinite(number); }))
      return "must be finite";
  }
  return std::ranges::count(scaling.deviation, 0.0) != 0 ? "cannot divide by 0" : "";
}

Scaling given_scaling(const Layout& layout, const PictureOptions& options) {
  Scaling scaling{options.mean, options.deviation};
  if (scaling.mean.empty()) scaling.mean = {0};
  if (scaling.deviation.empty()) scaling.deviation = {1};
  if (const std::string objection = objection_to(scaling, layout); !objection.empty())
    fail("--mean and --std {}", objection);
  return scaling;
}

/// The integer that the input holds for each value of a pixel's first channel.
std::vector<double> stored_ramp(const TensorType& type, const Scaling& scaling) {
  std::vector<double> ramp(256);
  for (std::size_t pixel = 0; pixel < ramp.size(); ++pixel)
    ramp[pixel] = (static_cast<double>(pixel) - scaling.mean[0]) / scaling.deviation[0];
  const TensorType ramp_type{type.dtype, {std::ssize(ramp)}, type.quantization};
  return unstable::stored_values(unstable::from_real_values(ramp_type, ramp));
}

/// Whether the ramp counts up from `first`, give or take a step.
bool counts_from(double first, std::span<const double> ramp) {
  return std::ranges::all_of(ramp, [&](double stored) { return std::abs(stored - first++) <= 1; });
}

/// Nothing if the metadata states no scaling that suits the input.
std::optional<Scaling> stated_scaling(const Port& input, const Layout& layout,
                                      const unstable::PortMetadata& metadata) {
  if (metadata.mean.empty() && metadata.deviation.empty()) return std::nullopt;
  constexpr std::string_view source = ", as the model's metadata says";
  const auto pass_over = [&](std::string_view objection) {
    note_once("input '{}': passing over the metadata's mean and deviation, which {}", input.name, objection);
    return std::nullopt;
  };
  Scaling scaling{metadata.mean, metadata.deviation, false, source};
  if (const std::string objection = objection_to(scaling, layout); !objection.empty())
    return pass_over(objection);
  if (tools::is_float(input.type.dtype) || input.type.quantization.scales().size() > 1) return scaling;

  std::vector<double> ramp = stored_ramp(input.type, scaling);
  // Quantizing often just undoes the scaling. Doing both would then only add rounding errors.
  const bool is_uniform =
      std::ranges::count(scaling.mean, scaling.mean[0]) == std::ssize(scaling.mean) &&
      std::ranges::count(scaling.deviation, scaling.deviation[0]) == std::ssize(scaling.deviation);
  const double offset = input.type.dtype == DType::i8 ? 128 : 0;
  if (is_uniform && counts_from(-offset, ramp)) return Scaling{{offset}, {1}, true, source};
  // The metadata of a float model is sometimes copied to one that takes plain pixels.
  const auto levels = std::unique(ramp.begin(), ramp.end()) - ramp.begin();
  if (levels < std::ssize(ramp) / 4)
    return pass_over(fmt::format("give values that {} cannot hold", to_string(input.type)));
  return scaling;
}

Scaling guessed_scaling(const TensorType& type, const Layout& layout) {
  constexpr std::string_view guess = "; that is a guess, which --mean and --std replace";
  if (type.dtype == DType::i8) return {{128}, {1}, true, guess};
  if (type.dtype == DType::u8 || (!tools::is_float(type.dtype) && !type.quantization))
    return {{0}, {1}, true, guess};
  // ImageNet's statistics, which models from PyTorch are trained with.
  if (layout.channels_first && layout.channels == 3)
    return {{123.675, 116.28, 103.53}, {58.395, 57.12, 57.375}, false, guess};
  return {{127.5}, {127.5}, false, guess};
}

Scaling scaling_for(const Port& input, const Layout& layout, const unstable::PortMetadata& metadata,
                    const PictureOptions& options) {
  if (!options.mean.empty() || !options.deviation.empty()) return given_scaling(layout, options);
  Scaling scaling = stated_scaling(input, layout, metadata).value_or(guessed_scaling(input.type, layout));
  // Both kinds start with red.
  for (auto* list : {&scaling.mean, &scaling.deviation}) {
    if (options.bgr && list->size() >= 3) std::swap((*list)[0], (*list)[2]);
  }
  return scaling;
}

}  // namespace

Tensor picture_tensor(std::string_view content, const Port& input, const unstable::PortMetadata& metadata,
                      const PictureOptions& options, bool is_one_of_many) {
  const Layout layout = layout_of(input);
  const Scaling scaling = scaling_for(input, layout, metadata, options);
  const int orientation = exif_orientation(content);
  const Picture original = upright(decode_picture(content, layout.channels), orientation);
  if (orientation != 1) {
    note_once("input '{}': turning {} upright, as its EXIF data says", input.name,
              is_one_of_many ? "each picture" : "the picture");
  }

  TensorType type = input.type;
  if (type.shape[layout.height] == any) type.shape[layout.height] = original.height();
  if (type.shape[layout.width] == any) type.shape[layout.width] = original.width();
  if (type.shape[0] == any) type.shape[0] = 1;
  const Picture picture = resize(original, type.shape[layout.width], type.shape[layout.height]);

  const auto channels = static_cast<std::size_t>(layout.channels);
  const auto pixels = static_cast<std::size_t>(picture.width() * picture.height());
  const std::uint8_t* samples = picture.pixel(0, 0);
  const bool swapped = options.bgr && channels >= 3;
  std::vector<double> values(pixels * channels);
  for (std::size_t channel = 0; channel < channels; ++channel) {
    const std::size_t source = swapped && channel < 3 ? 2 - channel : channel;
    const double mean = scaling.mean[channel % scaling.mean.size()];
    const double deviation = scaling.deviation[channel % scaling.deviation.size()];
    for (std::size_t pixel = 0; pixel < pixels; ++pixel) {
      values[layout.channels_first ? channel * pixels + pixel : pixel * channels + channel] =
          (samples[pixel * channels + source] - mean) / deviation;
    }
  }

  const bool is_quantized = !scaling.is_stored && type.quantization;
  const std::string sizes = is_one_of_many
                                ? "pictures as " + size_in_words(input.type.shape, layout)
                                : fmt::format("{}x{} picture as {}x{}", original.width(), original.height(),
                                              picture.width(), picture.height());
  note_once("input '{}': {} {}{}, channels {}, {} = (pixel - {:g}) / {:g}{}{}", input.name, sizes,
            channels == 1 ? "grey" : (swapped ? "BGR" : "RGB"), channels == 4 ? "A" : "",
            layout.channels_first ? "first" : "last", is_quantized ? "value" : to_string(type.dtype),
            fmt::join(scaling.mean, ","), fmt::join(scaling.deviation, ","),
            is_quantized ? ", then quantized" : "", scaling.source);
  return is_quantized ? unstable::from_real_values(type, values) : unstable::from_stored_values(type, values);
}

}  // namespace ulna::cli
