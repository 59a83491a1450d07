// armnnNumpy.
#include "armnn/Numpy.hpp"

#include <numeric>

#include "internal.h"
#include "ulna/unstable/npy.h"
#include "ulna/unstable/replace_file.h"

namespace armnnNumpy {
namespace {

using armnn::DataType;
using armnn::ParseException;

/// Of two types with one code, the first is read.
constexpr std::array<std::pair<DataType, std::string_view>, 9> codes{{{DataType::Float32, "f4"},
                                                                      {DataType::Float16, "f2"},
                                                                      {DataType::Signed64, "i8"},
                                                                      {DataType::Signed32, "i4"},
                                                                      {DataType::QSymmS16, "i2"},
                                                                      {DataType::QSymmS8, "i1"},
                                                                      {DataType::QAsymmS8, "i1"},
                                                                      {DataType::QAsymmU8, "u1"},
                                                                      {DataType::Boolean, "b1"}}};

/// What follows `key` in a dictionary without spaces, up to one of `ends`.
std::string value_of(const std::string& dictionary, const std::string& key, const char* ends) {
  const std::size_t found = dictionary.find('\'' + key + "':");
  if (found == std::string::npos) throw ParseException("the .npy file's header has no " + key);
  const std::size_t start = found + key.size() + 3;
  return dictionary.substr(start, dictionary.find_first_of(ends, start) - start);
}

}  // namespace

void CreateHeaderInfo(std::ifstream& file, HeaderInfo& info) {
  std::array<char, 8> start{};
  if (!file.read(start.data(), start.size()) || !ulna::unstable::is_npy({start.data(), start.size()}))
    throw ParseException("it is not a .npy file");
  info.m_MajorVersion = start[6];
  info.m_MinorVersion = start[7];
  if (info.m_MajorVersion < 1 || info.m_MajorVersion > 3)
    throw ParseException(ulna::text("there are no .npy files of version {}", int{info.m_MajorVersion}));
  const unsigned size = info.m_MajorVersion == 1 ? 2 : 4;
  ReadData(file, info.m_HeaderLenBytes, size);
  info.m_HeaderLen = 0;
  std::memcpy(&info.m_HeaderLen, info.m_HeaderLenBytes, size);
}

void CreateHeader(std::ifstream& file, HeaderInfo& info, Header& header) {
  constexpr std::uint32_t longest = 1 << 20;
  if (info.m_HeaderLen > longest) throw ParseException("the .npy file's header is too long");
  std::string dictionary(info.m_HeaderLen, ' ');
  ReadData(file, dictionary.data(), info.m_HeaderLen);
  std::erase_if(dictionary, [](char letter) { return letter == ' ' || letter == '\n'; });
  header = {dictionary,
            value_of(dictionary, "descr", ",}"),
            value_of(dictionary, "fortran_order", ",}") == "True",
            {}};
  std::string sizes = value_of(dictionary, "shape", ")");
  std::ranges::replace_if(sizes, [](char letter) { return letter == '(' || letter == ','; }, ' ');
  std::istringstream list(sizes);
  for (std::uint32_t size = 0; list >> size;) header.m_Shape.push_back(size);
  if (!list.eof()) throw ParseException("the .npy file's shape is no list of sizes");
}

DataType getArmNNDataType(const std::string& description) {
  for (const auto& [type, code] : codes) {
    if (description.find(code) != std::string::npos && description.find('>') == std::string::npos)
      return type;
  }
  throw ParseException("Arm NN has no type for NumPy's " + description);
}

std::string getNumpyDescr(DataType type) {
  const auto* found = std::ranges::find(codes, type, &std::pair<DataType, std::string_view>::first);
  armnn::check_argument(found != codes.end(), "NumPy has no type for {}", GetDataTypeName(type));
  return std::string(found->second);
}

unsigned getNumElements(const Header& header) {
  return std::accumulate(header.m_Shape.begin(), header.m_Shape.end(), 1U, std::multiplies());
}

void ulna_write(const std::string& path, const void* data, std::size_t size, const armnn::TensorInfo& info) {
  armnn::check_argument(size == info.GetNumBytes(), "the tensor takes {} bytes, not {}", info.GetNumBytes(),
                        size);
  const std::string content = armnn::translated<armnn::InvalidArgumentException>(
      [&] { return ulna::unstable::to_npy(ulna::Tensor::borrow(ulna::arm::type_of(info), data)); });
  if (const std::error_code error = ulna::unstable::replace_file(path, {std::as_bytes(std::span(content))}))
    throw armnn::FileNotFoundException(ulna::text("cannot write {}: {}", path, error.message()));
}

}  // namespace armnnNumpy
