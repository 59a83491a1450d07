// Names what a picture shows, with a classifier that takes [1, height, width, 3] as MobileNet does: floats
// from -1 to 1, or bytes.
//
//   cmake -B build && cmake --build build
//   build/classify ../demo/shapes.tflite ../demo/star.png ../demo/labels.txt
#include <ulna/ulna.h>

#include <algorithm>
#include <fstream>
#include <iostream>

#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#include <stb/stb_image.h>

namespace {

/// RGB bytes, each the mean of the pixels that it covers.
std::vector<std::uint8_t> read_picture(const std::string& path, std::int64_t height, std::int64_t width) {
  int columns = 0;
  int rows = 0;
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(stbi_load(path.c_str(), &columns, &rows, nullptr, 3),
                                                         stbi_image_free);
  if (!pixels) throw std::runtime_error("cannot read " + path + ": " + stbi_failure_reason());
  const auto covered = [](std::int64_t index, std::int64_t from, std::int64_t to) {
    return std::pair(index * from / to, std::max((index + 1) * from / to, index * from / to + 1));
  };
  std::vector<std::uint8_t> resized(height * width * 3);
  for (std::int64_t i = 0; i < std::ssize(resized); ++i) {
    const auto [top, bottom] = covered(i / 3 / width, rows, height);
    const auto [left, right] = covered(i / 3 % width, columns, width);
    std::int64_t sum = 0;
    for (std::int64_t y = top; y < bottom; ++y) {
      for (std::int64_t x = left; x < right; ++x) sum += pixels.get()[(y * columns + x) * 3 + i % 3];
    }
    resized[i] = static_cast<std::uint8_t>(sum / ((bottom - top) * (right - left)));
  }
  return resized;
}

ulna::Tensor input_for(const ulna::TensorType& type, const std::string& picture) {
  const ulna::Shape shape{1, type.shape[1], type.shape[2], 3};
  if (!shape.is_static()) throw std::runtime_error("the model does not say what size of picture it takes");
  const std::vector<std::uint8_t> bytes = read_picture(picture, shape[1], shape[2]);
  if (type.dtype == ulna::DType::u8) return {shape, bytes};
  std::vector<float> floats(bytes.size());
  std::ranges::transform(bytes, floats.begin(), [](float byte) { return byte / 127.5F - 1; });
  return {shape, floats};
}

std::vector<float> real_values(const ulna::Tensor& scores) {
  if (!scores.quantization()) return {scores.values<float>().begin(), scores.values<float>().end()};
  std::vector<float> values;
  for (const std::uint8_t stored : scores.values<std::uint8_t>())
    values.push_back(scores.quantization().scale() *
                     static_cast<float>(stored - scores.quantization().zero_point()));
  return values;
}

std::vector<std::string> read_labels(const std::string& path) {
  std::ifstream file(path);
  std::vector<std::string> labels;
  for (std::string line; std::getline(file, line);) labels.push_back(line.substr(0, line.find('\r')));
  return labels;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) throw std::runtime_error("usage: classify MODEL PICTURE LABELS");
  const ulna::Session session(ulna::load(argv[1]));
  const ulna::Tensor input = input_for(session.inputs()[0].type, argv[2]);
  const std::vector<float> scores = real_values(session.run({input})[0]);

  const std::vector<std::string> labels = read_labels(argv[3]);
  if (labels.size() != scores.size())
    throw std::runtime_error("the model needs " + std::to_string(scores.size()) + " labels, one to a line");
  const auto best = std::ranges::max_element(scores);
  std::cout << labels[best - scores.begin()] << ": " << *best << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
