#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace ulna::cli {

std::string read_file(const std::filesystem::path& path);

/// Writes by rename, so that a failure leaves what was there.
void write_file(const std::filesystem::path& path, std::string_view content);

/// The lines of UTF-8 text, without a byte order mark, line endings or blank lines at the end.
std::vector<std::string> split_lines(std::string_view text);

/// Numbers separated by spaces, commas, semicolons or brackets. A # starts a comment.
std::vector<double> parse_numbers(std::string_view text);

}  // namespace ulna::cli
