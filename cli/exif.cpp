#include "exif.h"

#include <algorithm>
#include <cstddef>

namespace ulna::cli {
namespace {

using namespace std::string_view_literals;

/// As `substr`, but empty past the end.
std::string_view part(std::string_view bytes, std::size_t start, std::size_t size = std::string_view::npos) {
  return bytes.substr(std::min(start, bytes.size()), size);
}

std::size_t number(std::string_view bytes, bool is_big_endian = true) {
  std::size_t value = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i)
    value = value << 8 | static_cast<unsigned char>(bytes[is_big_endian ? i : bytes.size() - 1 - i]);
  return value;
}

/// Segments up to the start of the scan are a marker, a length that counts itself, and data.
std::string_view exif_of_jpeg(std::string_view rest) {
  while (rest.starts_with('\xff') && !rest.starts_with("\xff\xda")) {
    const bool is_padding = rest.starts_with("\xff\xff");
    const std::string_view segment = rest.substr(0, is_padding ? 1 : 2 + number(part(rest, 2, 2)));
    if (segment.starts_with("\xff\xe1") && part(segment, 4, 6) == "Exif\0\0"sv) return part(segment, 10);
    rest.remove_prefix(segment.size());
  }
  return {};
}

/// Chunks are a length, a name, data and a checksum.
std::string_view exif_of_png(std::string_view rest) {
  for (; !rest.empty(); rest = part(rest, 12 + number(part(rest, 0, 4)))) {
    if (part(rest, 4, 4) == "eXIf") return part(rest, 8, number(part(rest, 0, 4)));
  }
  return {};
}

}  // namespace

int exif_orientation(std::string_view content) {
  const std::string_view tiff = content.starts_with("\xff\xd8")  ? exif_of_jpeg(part(content, 2))
                                : content.starts_with("\x89PNG") ? exif_of_png(part(content, 8))
                                                                 : "";
  const auto field = [&](std::size_t start, std::size_t size) {
    return number(part(tiff, start, size), tiff.starts_with("MM"));
  };
  // A directory is a count and entries of 12 bytes: a tag, a type, a count and the value.
  constexpr std::size_t orientation_tag = 0x112;
  const std::size_t directory = field(4, 4);
  for (std::size_t i = 0; i < field(directory, 2); ++i) {
    const std::size_t entry = directory + 2 + 12 * i;
    const std::size_t value = field(entry + 8, 2);
    if (field(entry, 2) == orientation_tag && value >= 1 && value <= 8) return static_cast<int>(value);
  }
  return 1;
}

}  // namespace ulna::cli
