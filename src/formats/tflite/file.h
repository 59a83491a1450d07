// A verified TFLite file. The verifier vouches for offsets; the accessors here check indices.
#pragma once

#include <cstring>

#include "core/error.h"
#include "core/mapped_file.h"
#include "core/shape.h"
#include "formats/tflite/schema_generated.h"

namespace ulna::tflite {

using schema::Builtin;

/// Any list may be absent, which is the same as empty.
template <typename T>
std::int64_t length(const flatbuffers::Vector<T>* list) {
  return list != nullptr ? list->size() : 0;
}

template <typename T>
const T& item(const flatbuffers::Vector<flatbuffers::Offset<T>>* list, std::int64_t index,
              std::string_view what) {
  require(index >= 0 && index < length(list), "there is no {} {}", what, index);
  return *list->Get(static_cast<flatbuffers::uoffset_t>(index));
}

/// A copy of a list of numbers, which real files do not always align.
template <typename Wanted = std::int64_t, typename T>
std::vector<Wanted> numbers(const flatbuffers::Vector<T>* list) {
  std::vector<Wanted> copy;
  for (std::int64_t i = 0; i < length(list); ++i) {
    T number;
    std::memcpy(&number, list->Data() + i * sizeof(T), sizeof(T));
    copy.push_back(number);
  }
  return copy;
}

inline std::string string_of(const flatbuffers::String* text) { return text != nullptr ? text->str() : ""; }

class File {
 public:
  explicit File(SharedBytes file);

  const schema::Model& model() const { return *model_; }
  const std::shared_ptr<const void>& owner() const { return file_.owner; }
  const schema::Subgraph& subgraph(std::int64_t index) const {
    return item(model_->subgraphs(), index, "subgraph");
  }

  std::span<const std::byte> buffer(std::int64_t index) const;
  std::span<const std::byte> custom_options(const schema::Operator& op) const;

  Builtin code_of(const schema::Operator& op) const;
  /// A builtin's name in the format, or a custom operator's own.
  std::string name_of(const schema::Operator& op) const;

 private:
  /// Bytes are within the flatbuffer or, in a large model, after it.
  std::span<const std::byte> bytes_at(const flatbuffers::Vector<std::uint8_t>* within, std::uint64_t offset,
                                      std::uint64_t size) const;

  SharedBytes file_;
  const schema::Model* model_;
};

}  // namespace ulna::tflite
