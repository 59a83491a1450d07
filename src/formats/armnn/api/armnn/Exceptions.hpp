// Arm NN's exceptions.
//
// The headers of this folder are part of libulna, and installed with those of compat/armnn/. Their inline
// namespace lets one program link both libulna and the real Arm NN.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

#define CHECK_LOCATION() ::armnn::CheckLocation(__func__, __FILE__, __LINE__)
#define ARMNN_THROW_MSG_IF_FALSE(condition, Thrown, message)                          \
  do {                                                                                \
    if (!(condition)) throw Thrown(message); /* NOLINT(bugprone-macro-parentheses) */ \
  } while (false)
#define ARMNN_THROW_IF_FALSE(condition, Thrown) ARMNN_THROW_MSG_IF_FALSE(condition, Thrown, #condition)
#define ARMNN_THROW_INVALIDARG_MSG_IF_FALSE(condition, message) \
  ARMNN_THROW_MSG_IF_FALSE(condition, ::armnn::InvalidArgumentException, message)
#define ARMNN_THROW_INVALIDARG_IF_FALSE(condition) ARMNN_THROW_INVALIDARG_MSG_IF_FALSE(condition, #condition)

namespace armnn {
inline namespace on_ulna {

struct CheckLocation {
  CheckLocation(const char* function, const char* file, unsigned line)
      : m_Function(function), m_File(file), m_Line(line) {}
  std::string FileLine() const { return std::string(m_File) + ':' + std::to_string(m_Line); }
  std::string AsString() const { return " in " + std::string(m_Function) + " [" + FileLine() + ']'; }

  const char* m_Function;
  const char* m_File;
  unsigned m_Line;
};

class Exception : public std::exception {
 public:
  explicit Exception(std::string message = "no reason was given") : message_(std::move(message)) {}
  Exception(const std::string& message, const CheckLocation& place) : message_(message + place.AsString()) {}
  Exception(const Exception& cause, const std::string& message, const CheckLocation& place)
      : Exception(cause.message_ + '\n' + message, place) {}
  const char* what() const noexcept override { return message_.c_str(); }

 private:
  std::string message_;
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ULNA_ARMNN_EXCEPTION(Name, Base) \
  class Name##Exception : public Base {  \
   public:                               \
    using Base::Base;                    \
  };
// NOLINTEND(bugprone-macro-parentheses)
ULNA_ARMNN_EXCEPTION(BackendCapability, Exception)
ULNA_ARMNN_EXCEPTION(BackendProfiling, Exception)
ULNA_ARMNN_EXCEPTION(BackendUnavailable, Exception)
ULNA_ARMNN_EXCEPTION(BadOptionalAccess, Exception)
ULNA_ARMNN_EXCEPTION(ClRuntimeUnavailable, BackendUnavailableException)
ULNA_ARMNN_EXCEPTION(FileNotFound, Exception)
ULNA_ARMNN_EXCEPTION(GraphValidation, Exception)
ULNA_ARMNN_EXCEPTION(InvalidArgument, Exception)
ULNA_ARMNN_EXCEPTION(LayerValidation, Exception)
ULNA_ARMNN_EXCEPTION(MemoryExport, Exception)
ULNA_ARMNN_EXCEPTION(MemoryImport, Exception)
ULNA_ARMNN_EXCEPTION(MemoryValidation, Exception)
ULNA_ARMNN_EXCEPTION(NullPointer, Exception)
ULNA_ARMNN_EXCEPTION(Parse, Exception)
ULNA_ARMNN_EXCEPTION(PolymorphicDowncast, Exception)
ULNA_ARMNN_EXCEPTION(Runtime, Exception)
ULNA_ARMNN_EXCEPTION(Timeout, Exception)
ULNA_ARMNN_EXCEPTION(Unimplemented, Exception)
#undef ULNA_ARMNN_EXCEPTION

template <typename Thrown>
void ConditionalThrow(bool holds, const std::string& message = "a condition does not hold") {
  if (!holds) throw Thrown(message);
}

template <typename Thrown, typename Value>
void ConditionalThrowIfNotEqual(const std::string& message, const Value& a, const Value& b) {
  if (a == b) return;
  std::ostringstream text;
  text << message << ": " << a << " is not " << b;
  throw Thrown(text.str());
}

}  // namespace on_ulna
}  // namespace armnn
