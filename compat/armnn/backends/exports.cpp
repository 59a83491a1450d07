#include "exports.h"

#include <link.h>

#include <cstring>

#include "core/error.h"
#include "core/mapped_file.h"

namespace armnn {
namespace {

using Bytes = std::span<const std::byte>;

Bytes part_of(Bytes bytes, std::size_t offset, std::size_t size) {
  ulna::require(offset <= bytes.size() && size <= bytes.size() - offset, "it is not a whole shared library");
  return bytes.subspan(offset, size);
}

template <typename Record>
Record record_at(Bytes bytes, std::size_t index) {
  Record record;
  std::memcpy(&record, part_of(bytes, index * sizeof record, sizeof record).data(), sizeof record);
  return record;
}

}  // namespace

std::set<std::string> exports_of(const std::filesystem::path& library) {
  using Section = ElfW(Shdr);
  using Symbol = ElfW(Sym);
  const ulna::SharedBytes file = ulna::snapshot_file(library);
  const auto header = record_at<ElfW(Ehdr)>(file.bytes, 0);
  ulna::require(std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_shentsize == sizeof(Section),
                "it is not a shared library for this machine");
  const Bytes sections = part_of(file.bytes, header.e_shoff, header.e_shnum * sizeof(Section));
  const auto content_of = [&](const Section& section) {
    return part_of(file.bytes, section.sh_offset, section.sh_size);
  };

  std::set<std::string> names;
  for (std::size_t i = 0; i < header.e_shnum; ++i) {
    const auto section = record_at<Section>(sections, i);
    if (section.sh_type != SHT_DYNSYM) continue;
    const Bytes strings = content_of(record_at<Section>(sections, section.sh_link));
    for (std::size_t index = 0; index < section.sh_size / sizeof(Symbol); ++index) {
      const auto symbol = record_at<Symbol>(content_of(section), index);
      if (symbol.st_shndx == SHN_UNDEF) continue;
      const auto* name = reinterpret_cast<const char*>(part_of(strings, symbol.st_name, 1).data());
      names.emplace(name, strnlen(name, strings.size() - symbol.st_name));
    }
  }
  return names;
}

}  // namespace armnn
