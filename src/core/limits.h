#pragma once

#include "core/text.h"
#include "ulna/limits.h"

namespace ulna {

[[noreturn]] void refuse_excess(Limit which, std::string_view what);

/// `pattern` says what would be past the limit.
template <typename... Args>
void require_within(Limit which, std::int64_t amount, std::string_view pattern, const Args&... arguments) {
  if (amount > limit(which)) refuse_excess(which, text(pattern, arguments...));
}

}  // namespace ulna
