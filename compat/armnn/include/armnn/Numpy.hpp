// NumPy's .npy files. To read one, call CreateHeaderInfo, CreateHeader and ReadData in turn.
#pragma once

#include <fstream>
#include <iostream>

#include "armnn/Tensor.hpp"
#include "armnnUtils/CompatibleTypes.hpp"

namespace armnnNumpy {

struct HeaderInfo {
  char m_MajorVersion = 0;
  char m_MinorVersion = 0;
  std::uint8_t m_MagicStringLength = 6;
  char m_MagicString[7] = "\x93NUMPY";
  char m_HeaderLenBytes[4] = {};
  std::uint32_t m_HeaderLen = 0;
};

struct Header {
  std::string m_HeaderString;
  /// With its quotes, as in '<f4'.
  std::string m_DescrString;
  bool m_FortranOrder = false;
  std::vector<std::uint32_t> m_Shape;
};

void CreateHeaderInfo(std::ifstream& file, HeaderInfo& info);
void CreateHeader(std::ifstream& file, HeaderInfo& info, Header& header);

template <typename T>
void ReadData(std::ifstream& file, T* elements, unsigned count) {
  if (!file.read(reinterpret_cast<char*>(elements), static_cast<std::streamsize>(sizeof(T) * count)))
    throw armnn::ParseException("the .npy file is cut short");
}

/// Throws for doubles and for big-endian numbers, which ReadData would misread.
armnn::DataType getArmNNDataType(const std::string& description);
std::string getNumpyDescr(armnn::DataType type);
unsigned getNumElements(const Header& header);

template <typename T>
bool compareCTypes(const std::string& description) {
  return armnnUtils::CompatibleTypes<T>(getArmNNDataType(description));
}

void ulna_write(const std::string& path, const void* data, std::size_t size, const armnn::TensorInfo& info);

template <typename T>
void WriteToNumpyFile(const std::string& path, const T* elements, unsigned count, armnn::DataType type,
                      const armnn::TensorShape& shape) {
  ulna_write(path, elements, sizeof(T) * count, {shape, type});
}

}  // namespace armnnNumpy
