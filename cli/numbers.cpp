#include "numbers.h"

#include <algorithm>
#include <charconv>

#include "files.h"
#include "terminal.h"

namespace ulna::cli {
namespace {

/// Why what stands around a word may make it, or the next, another number than it seems. Empty if nothing
/// does.
std::string_view doubt_about(std::string_view before, std::string_view after) {
  if (before.ends_with('(') && after.starts_with(')'))
    return "stands alone in parentheses; if it is negative, write a minus sign";
  if (before.ends_with('"') && after.starts_with(','))
    return "has a comma after it within quotes; write numbers without grouping, and with a decimal point";
  const auto trimmed = [](std::string_view text) { return text.substr(0, text.find_last_not_of(' ') + 1); };
  if (const std::string_view start = trimmed(before); start.ends_with(',') || start.ends_with(';')) {
    const std::string_view cells = trimmed(start.substr(0, start.size() - 1));
    if (cells.empty() || cells.back() == start.back()) return "follows an empty cell";
  }
  return {};
}

/// The line up to its comment. A spreadsheet's error, such as #N/A or #DIV/0!, is no comment.
std::string_view without_comment(std::string_view line) {
  const std::size_t hash = std::min(line.find('#'), line.size());
  const std::string_view word = line.substr(hash, line.find_first_of(" \t,;\"", hash) - hash);
  return word == "#N/A" || word == "#NAME?" || word.ends_with('!') ? line : line.substr(0, hash);
}

}  // namespace

std::vector<double> parse_numbers(std::string_view text) {
  constexpr std::string_view separators = " \t,;[]()\"";
  std::vector<double> numbers;
  int line_number = 0;
  for (const std::string& whole_line : split_lines(text)) {
    ++line_number;
    const std::string_view line = without_comment(whole_line);
    const std::string_view trimmed = line.substr(std::min(line.find_first_not_of(" \t"), line.size()));
    if (trimmed.find(',') != std::string_view::npos &&
        trimmed.find_first_of(";\t") != std::string_view::npos) {
      fail("line {} has commas beside semicolons or tabs; if they are decimal commas, write points",
           line_number);
    }
    for (std::size_t at = 0; (at = line.find_first_not_of(separators, at)) != std::string_view::npos;) {
      const std::string_view word = line.substr(at, line.find_first_of(separators, at) - at);
      const char* end = word.data() + word.size();
      const auto parsed = std::from_chars(&word[word.starts_with('+') && word.size() > 1 ? 1 : 0], end,
                                          numbers.emplace_back());
      if (parsed.ec != std::errc() || parsed.ptr != end) {
        fail("line {}: '{}' is not a number", line_number, word.substr(0, 40));
      }
      const std::string_view doubt = doubt_about(line.substr(0, at), line.substr(at + word.size()));
      if (!doubt.empty()) fail("line {}: '{}' {}", line_number, word, doubt);
      at += word.size();
    }
  }
  return numbers;
}

}  // namespace ulna::cli
