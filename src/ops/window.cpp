#include "ops/window.h"

#include "core/arithmetic.h"

namespace ulna::ops {
namespace {

/// Keeps the products of a window's numbers far from overflow.
constexpr std::int64_t largest_setting = std::int64_t{1} << 30;

void work_out_output(Slide& slide, const Window& window) {
  if (slide.input == any || slide.size == any) {
    slide.output = any;
  } else if (window.padding != Padding::given) {
    slide.output = divide_up(slide.input, slide.stride);
    const std::int64_t total =
        std::max<std::int64_t>(0, (slide.output - 1) * slide.stride + slide.reach() - slide.input);
    slide.before = window.padding == Padding::same_upper ? total / 2 : total - total / 2;
    slide.after = total - slide.before;
  } else {
    const std::int64_t padded = checked_sum(slide.input, slide.before + slide.after);
    const std::int64_t room = checked_sum(padded - slide.reach(), window.round_up ? slide.stride - 1 : 0);
    require(room >= 0, "a window that spans {} does not fit in {} padded elements", slide.reach(), padded);
    slide.output = room / slide.stride + 1;
    if (window.round_up && slide.source(slide.output - 1, 0) >= slide.input) --slide.output;
  }
}

}  // namespace

Slides Window::slides(const Shape& input, const Shape& sizes) const {
  const int rank = sizes.rank();
  require_supported(rank >= 1 && rank <= 3, "a window has 1 to 3 dimensions, not {}", rank);
  static_cast<void>(sizes.elements());  // Throws on overflow.
  const Shape shape = with_rank(input, rank + 2);
  Slides slides;
  for (int axis = 0; axis < rank; ++axis) {
    const auto setting = [&](std::string_view what, const Ints& list, std::int64_t least) {
      if (list.empty()) return least;
      require(std::ssize(list) == rank && list[axis] >= least && list[axis] <= largest_setting,
              "{} {} do not suit a window of {} dimensions", what, list, rank);
      return list[axis];
    };
    require(sizes[axis] == any || (sizes[axis] > 0 && sizes[axis] <= largest_setting),
            "{} is not a valid window size", sizes);
    Slide& slide = slides[3 - rank + axis];
    slide = {.input = shape[axis + 1],
             .size = sizes[axis],
             .stride = setting("strides", strides, 1),
             .dilation = setting("dilations", dilations, 1),
             .before = setting("pads", before, 0),
             .after = setting("pads", after, 0)};
    work_out_output(slide, *this);
  }
  return slides;
}

Shape Window::output_shape(const Shape& input, const Shape& sizes, std::int64_t channels) const {
  const Slides all = slides(input, sizes);
  Shape shape{input.has_rank() ? input[0] : any};
  for (const Slide& slide : std::span(all).last(sizes.rank())) shape.push_back(slide.output);
  shape.push_back(channels);
  return shape;
}

void for_each_window(std::int64_t batch, const Slides& slides,
                     FunctionRef<void(std::int64_t, const PerAxis&, std::span<const Tap>)> visit) {
  std::vector<Tap> taps;
  const auto visit_window = [&](const PerAxis& at, std::int64_t output_pixel) {
    // Taps on the padding are not even looked at, since a file can ask for any number of them.
    PerAxis first{};
    Shape counts;
    for (int axis = 0; axis < 3; ++axis) {
      const Slide& slide = slides[axis];
      const auto taps_before = [&](std::int64_t place) {
        const std::int64_t distance = std::max<std::int64_t>(place - slide.source(at[axis + 1], 0), 0);
        return std::min(divide_up(distance, slide.dilation), slide.size);
      };
      first[axis] = taps_before(0);
      counts.push_back(taps_before(slide.input) - first[axis]);
    }
    taps.clear();
    for_each_index(counts, [&](const PerAxis& step, std::int64_t) {
      Tap tap{.index = 0, .pixel = at[0]};
      for (int axis = 0; axis < 3; ++axis) {
        const Slide& slide = slides[axis];
        tap.index = tap.index * slide.size + first[axis] + step[axis];
        tap.pixel = tap.pixel * slide.input + slide.source(at[axis + 1], first[axis] + step[axis]);
      }
      taps.push_back(tap);
    });
    visit(output_pixel, {at[1], at[2], at[3]}, taps);
  };
  for_each_index({batch, slides[0].output, slides[1].output, slides[2].output}, visit_window);
}

}  // namespace ulna::ops
