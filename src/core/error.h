// Short ways to throw an Error. Messages are formatted only on failure.
#pragma once

#include "core/text.h"
#include "ulna/error.h"

namespace ulna {

template <typename... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorKind kind, std::string_view pattern,
                                                 const Args&... arguments) {
  throw Error(kind, text(pattern, arguments...));
}

/// For what every valid model obeys.
template <typename... Args>
void require(bool condition, std::string_view pattern, const Args&... arguments) {
  if (!condition) fail(ErrorKind::invalid_model, pattern, arguments...);
}

/// For what a valid model may do, but Ulna does not implement.
template <typename... Args>
void require_supported(bool condition, std::string_view pattern, const Args&... arguments) {
  if (!condition) fail(ErrorKind::unsupported, pattern, arguments...);
}

/// For what the caller gave, the data inside input tensors included.
template <typename... Args>
void require_argument(bool condition, std::string_view pattern, const Args&... arguments) {
  if (!condition) fail(ErrorKind::invalid_argument, pattern, arguments...);
}

/// `error`, with the place where it arose in front of its message.
inline Error in_context(std::string_view place, const Error& error) {
  return {error.kind(), text("{}: {}", place, error.what())};
}

}  // namespace ulna
