#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace ulna::tools {

/// `needs_rest` is shown the first 64 KiB, and may end the reading there.
std::string read_file(const std::filesystem::path& path,
                      const std::function<bool(std::string_view)>& needs_rest = {});

/// Writes by rename, so that a failure leaves what was there. A pipe or a device is written in place.
void write_file(const std::filesystem::path& path, std::string_view content);

/// For comparing names and endings of files. Only ASCII letters change.
std::string lower_case(std::string text);

/// Whether the text starts with the byte order mark of UTF-16.
bool is_utf16(std::string_view text);

/// The lines of UTF-8 text, without a byte order mark, line endings or blank lines at the end.
std::vector<std::string> split_lines(std::string_view text);
/// The same, without the spaces and tabs that end a line.
std::vector<std::string> trimmed_lines(std::string_view text);

}  // namespace ulna::tools
