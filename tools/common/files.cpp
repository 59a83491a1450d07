#include "tools/common/files.h"

#include <fmt/format.h>

#include <array>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <memory>

#include "tools/common/fail.h"
#include "ulna/unstable/replace_file.h"

namespace ulna::tools {
namespace {

struct Closer {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Closer>;

Error io_error(std::string_view action, const std::filesystem::path& path,
               std::error_code reason = {errno, std::generic_category()}) {
  return {ErrorKind::io, fmt::format("cannot {} {}: {}", action, path.string(), reason.message())};
}

bool write_and_close(File file, std::string_view content) {
  return file && std::fwrite(content.data(), 1, content.size(), file.get()) == content.size() &&
         std::fclose(file.release()) == 0;
}

}  // namespace

std::string read_file(const std::filesystem::path& path,
                      const std::function<bool(std::string_view)>& needs_rest) {
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file) throw io_error("read", path);
  std::string content;
  std::array<char, 1 << 16> block{};
  while (std::feof(file.get()) == 0) {
    content.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
    if (std::ferror(file.get()) != 0) throw io_error("read", path);
    if (content.size() == block.size() && needs_rest && !needs_rest(content)) break;
  }
  return content;
}

void write_file(const std::filesystem::path& path, std::string_view content) {
  // A rename would put a plain file in the place of a pipe, a device or a link, such as /dev/stdout.
  std::error_code unresolved;
  if (std::filesystem::is_other(path, unresolved)) {
    if (!write_and_close(File(std::fopen(path.c_str(), "wb")), content)) throw io_error("write", path);
    return;
  }
  std::filesystem::path target = std::filesystem::canonical(path, unresolved);
  if (unresolved) target = path;
  if (const std::error_code error = unstable::replace_file(target, {std::as_bytes(std::span(content))}))
    throw io_error("write", path, error);
}

std::string lower_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

bool is_utf16(std::string_view text) { return text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"); }

std::vector<std::string> split_lines(std::string_view text) {
  if (is_utf16(text)) fail("the text is UTF-16; save it as UTF-8");
  if (text.find('\0') != std::string_view::npos) fail("the file is not text");
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::vector<std::string> lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    lines.emplace_back(line);
    text.remove_prefix(line.size());
    if (text.starts_with('\r')) text.remove_prefix(1);
    if (text.starts_with('\n')) text.remove_prefix(1);
  }
  while (!lines.empty() && lines.back().find_first_not_of(" \t") == std::string::npos) lines.pop_back();
  return lines;
}

std::vector<std::string> trimmed_lines(std::string_view text) {
  std::vector<std::string> lines = split_lines(text);
  for (std::string& line : lines) line.erase(line.find_last_not_of(" \t") + 1);
  return lines;
}

}  // namespace ulna::tools
