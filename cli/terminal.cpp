#include "terminal.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <mutex>
#include <set>

namespace ulna::cli {
namespace {

std::string with_unit(double value, double step, std::initializer_list<std::string_view> units) {
  const auto* unit = units.begin();
  for (; value >= 999.5 && unit + 1 != units.end(); ++unit) value /= step;
  const int decimals = unit == units.begin() || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return fmt::format("{:.{}f}{}", value, decimals, *unit);
}

struct ErrorStream {
  std::mutex mutex;
  /// What stands on the last line.
  std::string bar;
  std::set<std::string> said;
};

ErrorStream& error_stream() {
  static ErrorStream stream;
  return stream;
}

/// Spaces work on terminals that know no escape sequences too.
std::string erasure_of(std::string_view bar) {
  return bar.empty() ? "" : fmt::format("\r{:{}}\r", "", bar.size());
}

void replace_bar(std::string bar) {
  ErrorStream& stream = error_stream();
  const std::scoped_lock lock(stream.mutex);
  std::fputs((erasure_of(stream.bar) + bar).c_str(), stderr);
  stream.bar = std::move(bar);
}

}  // namespace

std::string format_seconds(double seconds) {
  return with_unit(seconds * 1e9, 1000, {" ns", " us", " ms", " s"});
}
std::string format_bytes(double bytes) { return with_unit(bytes, 1024, {" B", " KiB", " MiB", " GiB"}); }
std::string format_count(double count) { return with_unit(count, 1000, {"", " k", " M", " G", " T"}); }

std::string shell_word(std::string_view word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("_-./:=").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (std::ranges::all_of(word, is_plain)) return std::string(word);
  std::string quoted;
  for (const char letter : word) quoted += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return '\'' + quoted + '\'';
}

void print_note(std::string_view text, Repeat repeat) {
  ErrorStream& stream = error_stream();
  const std::scoped_lock lock(stream.mutex);
  if (repeat == Repeat::never && !stream.said.emplace(text).second) return;
  fmt::print(stderr, "{}{}\n{}", erasure_of(stream.bar), printable(text), stream.bar);
}

bool show_progress(std::string_view task, std::size_t done, std::size_t total) {
  if (isatty(STDERR_FILENO) == 0) return false;
  constexpr std::size_t width = 30;
  replace_bar(done >= total ? ""
                            : fmt::format("{} [{:<{}}] {}/{}", task, std::string(width * done / total, '#'),
                                          width, done, total));
  return true;
}

void hide_progress() { replace_bar(""); }

void flush_results() {
  if (std::fflush(stdout) != 0) fail("cannot write to standard output");
}

void Table::add(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = printable(cell);
  rows_.push_back(std::move(cells));
}

void Table::print(std::string_view indent) const {
  std::vector<std::size_t> widths(alignment_.size());
  for (const auto& row : rows_) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : rows_) {
    std::string line(indent);
    for (std::size_t i = 0; i < row.size(); ++i) {
      line += alignment_[i] == '>' ? fmt::format("{:>{}}  ", row[i], widths[i])
                                   : fmt::format("{:<{}}  ", row[i], widths[i]);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    fmt::print("{}\n", line);
  }
}

}  // namespace ulna::cli
