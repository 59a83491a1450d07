#pragma once

#include <string_view>

namespace ulna {

/// The library's version, as "major.minor.patch".
std::string_view version() noexcept;

}  // namespace ulna
