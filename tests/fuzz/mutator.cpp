// Half of libFuzzer's mutations are these, which keep a file well-formed and give it extreme numbers. Its own
// mostly break the encoding, and so test only the parser.
#include <algorithm>
#include <array>
#include <cstring>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <random>
#include <span>
#include <string>
#include <vector>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

namespace {

using Random = std::minstd_rand;

std::uint64_t odd_number(Random& random) {
  constexpr std::array powers{0, 1, 2, 3, 4, 6, 7, 8, 12, 15, 16, 24, 29, 30, 31, 32, 40, 62, 63};
  const std::uint64_t number = (std::uint64_t{1} << powers[random() % powers.size()]) + random() % 3 - 1;
  return random() % 4 == 0 ? -number : number;
}

/// Overwrites one aligned number, as in a flatbuffer or a tensor's data.
void change_number(std::span<char> bytes, Random& random) {
  const std::size_t width = random() % 3 == 0 ? 8 : 4;
  if (bytes.size() < width) return;
  const std::uint64_t number = odd_number(random);
  std::memcpy(&bytes[random() % (bytes.size() / width) * width], &number, width);
}

/// A protocol buffer's field. It is not known which lists of bytes are messages.
struct Field {
  protozero::pbf_tag_type tag;
  protozero::pbf_wire_type type;
  std::uint64_t number = 0;
  std::string bytes = {};
};

std::vector<Field> fields_of(const std::string& message) try {
  std::vector<Field> fields;
  for (protozero::pbf_reader reader(message); reader.next();) {
    Field& field = fields.emplace_back(Field{reader.tag(), reader.wire_type()});
    switch (field.type) {
      case protozero::pbf_wire_type::varint: field.number = reader.get_uint64(); break;
      case protozero::pbf_wire_type::fixed32: field.number = reader.get_fixed32(); break;
      case protozero::pbf_wire_type::length_delimited: field.bytes = reader.get_bytes(); break;
      default: return {};
    }
  }
  return fields;
} catch (const protozero::exception&) {
  return {};
}

std::string message_of(const std::vector<Field>& fields) {
  std::string message;
  protozero::pbf_writer writer(message);
  for (const Field& field : fields) {
    switch (field.type) {
      case protozero::pbf_wire_type::varint: writer.add_uint64(field.tag, field.number); break;
      case protozero::pbf_wire_type::fixed32: writer.add_fixed32(field.tag, field.number); break;
      default: writer.add_bytes(field.tag, field.bytes);
    }
  }
  return message;
}

void change_message(std::string& message, Random& random) {
  std::vector<Field> fields = fields_of(message);
  if (fields.empty()) return change_number(message, random);
  // Of two, the longer, since more lies within it.
  auto field = fields.begin() + std::ptrdiff_t(random() % fields.size());
  const auto other = fields.begin() + std::ptrdiff_t(random() % fields.size());
  if (other->bytes.size() > field->bytes.size() + 16) field = other;
  switch (random() % 32) {
    case 0: fields.erase(field); break;
    case 1: fields.insert(field, Field(*field)); break;
    case 2: std::iter_swap(field, other); break;
    default: field->number = odd_number(random); change_message(field->bytes, random);
  }
  message = message_of(fields);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t room,
                                               unsigned seed) {
  Random random(seed);
  if (random() % 2 == 0) return LLVMFuzzerMutate(data, size, room);
  std::string content(data, data + size);
  change_message(content, random);
  if (content.size() > room) return size;
  std::ranges::copy(content, data);
  return content.size();
}
