// Words, numbers and tables for people to read.
#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

#include "tools/common/fail.h"
#include "ulna/unstable/printable.h"

namespace ulna::cli {

using tools::fail;
using unstable::printable;
using unstable::printable_lines;

/// With three significant digits and a fitting unit: "1.25 ms", "13.4 MiB", "602 M".
std::string format_seconds(double seconds);
std::string format_bytes(double bytes);
std::string format_count(double count);

/// `word` as it must be typed in a shell.
std::string shell_word(std::string_view word);

enum class Repeat { always, never };

/// Writes a line to standard error, above the progress bar. Any thread may call it.
void print_note(std::string_view text, Repeat repeat);

/// Tells the user what the command decided for them. It goes to standard error, which keeps JSON clean.
template <typename... Args>
void note(fmt::format_string<Args...> format, Args&&... args) {
  print_note(fmt::format(format, std::forward<Args>(args)...), Repeat::always);
}

/// For a note that each of many files would give.
template <typename... Args>
void note_once(fmt::format_string<Args...> format, Args&&... args) {
  print_note(fmt::format(format, std::forward<Args>(args)...), Repeat::never);
}

/// Draws a bar on standard error, if that is a terminal, and says whether it is. A full bar is taken away.
bool show_progress(std::string_view task, std::size_t done, std::size_t total);
void hide_progress();

/// Throws if what was printed cannot be written.
void flush_results();

class Table {
 public:
  /// `alignment` has a '<' or '>' for each column.
  explicit Table(std::string alignment) : alignment_(std::move(alignment)) {}

  void add(std::vector<std::string> cells);
  void print(std::string_view indent = "") const;

 private:
  std::string alignment_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace ulna::cli
