#include "files.h"

#include <fmt/format.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <memory>
#include <random>

#include "terminal.h"

namespace ulna::cli {
namespace {

struct Closer {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Closer>;

Error io_error(std::string_view action, const std::filesystem::path& path) {
  const std::string reason = std::generic_category().message(errno);
  return {ErrorKind::io, fmt::format("cannot {} {}: {}", action, path.string(), reason)};
}

/// Why what stands around a word may make it, or the next, another number than it seems. Empty if nothing
/// does.
std::string_view doubt_about(std::string_view before, std::string_view after) {
  if (before.ends_with('(') && after.starts_with(')'))
    return "stands alone in parentheses; if it is negative, write a minus sign";
  if (before.ends_with('"') && after.starts_with(','))
    return "has a comma after it within quotes; write numbers without grouping, and with a decimal point";
  if (before.ends_with(",,") || before.ends_with(";;")) return "follows an empty cell";
  return {};
}

/// The line up to its comment. A spreadsheet's error, such as #N/A or #DIV/0!, is no comment.
std::string_view without_comment(std::string_view line) {
  const std::size_t hash = std::min(line.find('#'), line.size());
  const std::string_view word = line.substr(hash, line.find_first_of(" \t,;\"", hash) - hash);
  return word == "#N/A" || word == "#NAME?" || word.ends_with('!') ? line : line.substr(0, hash);
}

}  // namespace

std::string read_file(const std::filesystem::path& path) {
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file) throw io_error("read", path);
  std::string content;
  std::array<char, 1 << 16> block{};
  while (std::feof(file.get()) == 0) {
    content.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
    if (std::ferror(file.get()) != 0) throw io_error("read", path);
  }
  return content;
}

void write_file(const std::filesystem::path& path, std::string_view content) {
  // Not the process id, which writers in two containers may share.
  const std::string scratch = fmt::format("{}.{:x}.part", path.string(), std::random_device()());
  File file(std::fopen(scratch.c_str(), "wbx"));
  if (!file) throw io_error("write", path);
  if (std::fwrite(content.data(), 1, content.size(), file.get()) != content.size() ||
      std::fclose(file.release()) != 0 || std::rename(scratch.c_str(), path.c_str()) != 0) {
    const Error error = io_error("write", path);
    std::remove(scratch.c_str());
    throw Error(error);
  }
}

std::vector<std::string> split_lines(std::string_view text) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    fail("the text is UTF-16; save it as UTF-8");
  if (text.find('\0') != std::string_view::npos) fail("the file is not text");
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::vector<std::string> lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    lines.emplace_back(line.substr(0, line.find_last_not_of(" \t") + 1));
    text.remove_prefix(line.size());
    if (text.starts_with('\r')) text.remove_prefix(1);
    if (text.starts_with('\n')) text.remove_prefix(1);
  }
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
}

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
