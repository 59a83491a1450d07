#pragma once

#include <stdexcept>
#include <string>

namespace ulna {

enum class ErrorKind {
  invalid_model,     ///< The file or graph breaks the rules of its format.
  unsupported,       ///< The model is valid, but needs something that Ulna or the chosen backend lacks.
  invalid_argument,  ///< An input or option does not suit the model. The Session stays usable.
  limit,             ///< A size or count is past a documented limit, or memory ran out.
  device,            ///< A device or its driver failed.
  io,                ///< A file could not be read or written.
  cancelled,         ///< The run was stopped, or its deadline passed. The Session stays usable.
};

/// The one exception that Ulna throws. Its message names the file, node and value at fault.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace ulna
