#include "inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "input_files.h"
#include "metadata.h"
#include "picture_input.h"
#include "pictures/decode.h"
#include "terminal.h"
#include "tools/common/files.h"
#include "tools/common/numbers.h"
#include "ulna/unstable/elements.h"
#include "ulna/unstable/files.h"
#include "ulna/unstable/foreign.h"
#include "ulna/unstable/npy.h"
#include "ulna/unstable/onnx_header.h"

namespace ulna::cli {
namespace {

constexpr std::int64_t max_random_elements = std::int64_t{1} << 30;

bool fits(const Shape& shape, const Shape& pattern) {
  const auto agree = [](std::int64_t dim, std::int64_t wanted) { return wanted == any || dim == wanted; };
  return !pattern.has_rank() || std::ranges::equal(shape, pattern, agree);
}

std::vector<Port> with_given_shapes(std::span<const Port> ports, const std::map<std::string, Shape>& shapes) {
  std::vector<Port> settled(ports.begin(), ports.end());
  for (const auto& [name, shape] : shapes) {
    const auto port = std::ranges::find(settled, name, &Port::name);
    if (port == settled.end())
      fail("--shape: there is no input '{}'; the model takes {}", name, input_list(ports));
    if (!fits(shape, port->type.shape)) {
      fail("--shape: input '{}' has shape {}, so it cannot be {}", name, to_string(port->type.shape),
           to_string(shape));
    }
    port->type.shape = shape;
  }
  return settled;
}

Shape with_open_dimensions_of_one(Shape shape) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == any) shape[axis] = 1;
  }
  return shape;
}

/// The input's type for a flat list of elements, whose length settles the last open dimension.
TensorType type_holding(const Port& port, std::int64_t count) {
  TensorType type = port.type;
  const Shape pattern = type.shape.has_rank() ? type.shape : Shape{any};
  type.shape = with_open_dimensions_of_one(pattern);
  const std::int64_t fixed = type.shape.elements();
  for (int axis = pattern.rank() - 1; axis >= 0 && fixed > 0; --axis) {
    if (pattern[axis] != any) continue;
    type.shape[axis] = count / fixed;
    break;
  }
  if (type.shape.elements() != count) {
    fail("it holds {} values, but input '{}' has shape {}, which takes {}{}", count, port.name,
         to_string(pattern), pattern.is_static() ? "" : "a multiple of ", fixed);
  }
  return type;
}

Tensor from_npy(std::string_view content, const Port& port) {
  Tensor tensor = unstable::parse_npy(content);
  if (tensor.dtype() != port.type.dtype) {
    fail("the array has type {}, but input '{}' takes {}; convert it with NumPy's astype",
         to_string(tensor.dtype()), port.name, to_string(port.type));
  }
  if (!fits(tensor.shape(), port.type.shape)) {
    fail("the array has shape {}, but input '{}' takes {}", to_string(tensor.shape()), port.name,
         to_string(port.type.shape));
  }
  return tensor;
}

Tensor from_raw(std::string_view content, const Port& port) {
  const std::size_t element_size = TensorType{port.type.dtype}.byte_size();
  if (content.size() % element_size != 0) {
    fail("its {} bytes are not a whole number of {} values", content.size(), to_string(port.type.dtype));
  }
  return Tensor::copy_of(type_holding(port, static_cast<std::int64_t>(content.size() / element_size)),
                         std::as_bytes(std::span(content)));
}

Tensor from_text(std::string_view content, const Port& port) {
  const std::vector<double> numbers = tools::parse_numbers(tools::split_lines(content), port.type);
  if (numbers.empty()) fail("it holds no numbers");
  const TensorType type = type_holding(port, std::ssize(numbers));
  for (const double number : numbers) {
    // A float type rounds, even to infinity, as masks such as -1e9 in fp16 rely on.
    if (tools::is_float(type.dtype) || tools::can_hold(type.dtype, number)) continue;
    if (std::abs(number) >= 0x1p53) fail("integers as large as {} need a .npy file", number);
    fail("input '{}' takes {}, which cannot hold {}", port.name, to_string(type.dtype), number);
  }
  return unstable::from_stored_values(type, numbers);
}

/// Text, or else an error that says what the file is.
Tensor from_other(std::string_view content, const std::string& ending, const Port& port) {
  constexpr std::string_view picture_endings[] = {".png", ".jpg", ".jpeg", ".webp",
                                                  ".bmp", ".gif", ".ppm",  ".pgm"};
  try {
    if (ending == ".npy") fail("not a .npy file; write one with numpy.save");
    if (std::ranges::count(picture_endings, ending) != 0) refuse_as_picture();
    if (content.find('\0') != std::string::npos && !tools::is_utf16(content))
      fail("not a .npy file, a picture or text; a file of raw values must end in .bin");
    return from_text(content, port);
  } catch (const Error&) {
    if (const auto foreign = unstable::describe_foreign(content, unstable::FileRole::input))
      fail("{}", *foreign);
    throw;
  }
}

bool is_raw(std::string_view ending) { return ending == ".bin" || ending == ".raw"; }

/// Tells how a flat list of values settled the input's open dimensions.
void note_shape(const Port& port, const Shape& shape, bool is_one_of_many) {
  if (port.type.shape.is_static()) return;
  if (is_one_of_many) {
    note_once("input '{}': each file's length settles the last open dimension of {}", port.name,
              to_string(port.type.shape));
  } else {
    note("input '{}': {} values as {}", port.name, shape.elements(), to_string(shape));
  }
}

/// The shape with a usual size for a picture, if it is that of a picture whose size is open. An open height
/// alone does not count where channels come first, since that is also the shape of an attention cache.
std::optional<Shape> example_picture_shape(Shape shape) {
  if (!shape.has_rank() || shape.rank() < 3 || shape.rank() > 4) return std::nullopt;
  const auto is_channels = [&](std::int64_t dim) {
    return dim == 3 || (shape.rank() == 4 && (dim == 1 || dim == 4));
  };
  const int open_sides = static_cast<int>(shape[-3] == any) + static_cast<int>(shape[-2] == any);
  const bool is_last = is_channels(shape[-1]) && open_sides >= (shape.rank() == 4 ? 1 : 2);
  const bool is_first = shape[-1] == any && (shape.rank() == 4 ? is_channels(shape[-3]) || open_sides == 2
                                                               : is_channels(shape[-3]) && open_sides == 1);
  if (!is_last && !is_first) return std::nullopt;
  if (is_first && shape[-3] == any) shape[-3] = 3;
  constexpr std::int64_t usual_side = 224;
  for (int axis = -3; axis < 0; ++axis) {
    if (shape[axis] == any) shape[axis] = usual_side;
  }
  return with_open_dimensions_of_one(shape);
}

void require_picture_size(const Port& port) {
  if (const std::optional<Shape> example = example_picture_shape(port.type.shape)) {
    fail(
        "input '{}' is {}, so the time depends on the picture's size; give a picture, or a size as in "
        "--shape {}",
        port.name, to_string(port.type.shape),
        shell_word(fmt::format("{}={}", port.name, fmt::join(*example, "x"))));
  }
}

/// Floats in [-1, 1), and bytes over their whole range. Wider integers are often indices or masks, so they
/// are 0 or 1.
Tensor random_input(const Port& port, std::mt19937& generator) {
  TensorType type = port.type;
  if (!type.shape.has_rank()) fail("input '{0}' has no known shape; give it as --shape {0}=1x2x3", port.name);
  type.shape = with_open_dimensions_of_one(type.shape);
  if (type.shape != port.type.shape) {
    note("input '{}': taking {} as {}; --shape changes that", port.name, to_string(port.type.shape),
         to_string(type.shape));
  }
  if (type.shape.elements() > max_random_elements) {
    fail("input '{}' is {}, past the limit of {} random values", port.name, to_string(type),
         max_random_elements);
  }
  if (type.quantization || type.dtype == DType::u8 || type.dtype == DType::i8) {
    Tensor tensor(type);
    for (std::byte& byte : tensor.mutable_bytes()) byte = static_cast<std::byte>(generator());
    return tensor;
  }
  std::vector<double> values(static_cast<std::size_t>(type.shape.elements()));
  for (double& value : values) {
    value = static_cast<double>(generator()) * 0x1p-31;
    value = tools::is_float(type.dtype) ? value - 1 : std::floor(value);
  }
  return unstable::from_stored_values(type, values);
}

}  // namespace

Graph load_for_inputs(const Arguments& arguments) {
  Graph graph = load(arguments.model, arguments.load);
  if (std::ranges::none_of(arguments.inputs,
                           [](const std::string& word) { return word.find('=') != std::string::npos; }))
    return graph;
  LoadOptions options = arguments.load;
  for (const std::string& name : unstable::overridable_inputs(unstable::files_of(graph).at("").bytes)) {
    if (std::ranges::any_of(arguments.inputs,
                            [&](const std::string& word) { return word.starts_with(name + '='); }))
      options.overridden.push_back(name);
  }
  return options.overridden.empty() ? graph : load(arguments.model, options);
}

InputReader::InputReader(std::span<const Port> ports, const Arguments& arguments,
                         std::optional<unstable::Metadata> metadata)
    : ports_(with_given_shapes(ports, arguments.shapes)),
      arguments_(arguments),
      metadata_(std::move(metadata)) {}

Tensor InputReader::read(std::size_t input, const std::filesystem::path& path, bool is_one_of_many) {
  const Port& port = ports_[input];
  const std::string ending = tools::lower_case(path.extension().string());
  // A video among the photos is refused without being read whole.
  const std::string content = tools::read_file(path, [&](std::string_view start) {
    return is_raw(ending) || unstable::is_npy(start) || is_picture(start) ||
           start.find('\0') == std::string_view::npos;
  });
  try {
    if (content.starts_with("version https://git-lfs")) fail("this is a Git LFS pointer; run 'git lfs pull'");
    if (unstable::is_npy(content)) return from_npy(content, port);
    if (!is_raw(ending)) {
      if (content.empty()) fail("the file is empty");
      if (is_picture(content))
        return picture_tensor(content, port, picture_metadata(input), arguments_.picture, is_one_of_many);
    }
    Tensor tensor = is_raw(ending) ? from_raw(content, port) : from_other(content, ending, port);
    note_shape(port, tensor.shape(), is_one_of_many);
    return tensor;
  } catch (const Error& error) {
    throw Error(error.kind(), fmt::format("{}: {}", path.string(), error.what()));
  }
}

unstable::PortMetadata InputReader::picture_metadata(std::size_t input) {
  const std::scoped_lock lock(mutex_);
  has_read_picture_ = true;
  if (!metadata_) metadata_ = metadata_of(arguments_);
  return input < metadata_->inputs.size() ? metadata_->inputs[input] : unstable::PortMetadata();
}

void InputReader::note_unused_flags() {
  const std::scoped_lock lock(mutex_);
  if (!has_read_picture_ && arguments_.picture != PictureOptions())
    note("--mean, --std and --bgr had no effect: no input is a picture");
}

std::vector<Tensor> gather_inputs(std::span<const Port> ports, const Arguments& arguments, Purpose purpose) {
  InputReader reader(ports, arguments);
  const InputFiles files = assign_files(ports, arguments.inputs);
  if (files.is_many) {
    fail("only 'run' takes a folder, or many files for one input; the model takes {}", input_list(ports));
  }
  std::mt19937 generator(0);  // Runs should be repeatable.
  std::vector<Tensor> tensors;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    const Port& port = reader.ports()[i];
    const std::vector<std::string>& paths = files.paths[i];
    if (paths.empty() && purpose == Purpose::timing) require_picture_size(port);
    tensors.push_back(paths.empty() ? random_input(port, generator) : reader.read(i, paths.front()));
  }
  reader.note_unused_flags();
  return tensors;
}

}  // namespace ulna::cli
