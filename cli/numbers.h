#pragma once

#include <string_view>
#include <vector>

namespace ulna::cli {

/// Numbers separated by spaces, commas, semicolons or brackets. A # starts a comment.
std::vector<double> parse_numbers(std::string_view text);

}  // namespace ulna::cli
