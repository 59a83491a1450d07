#include "input_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "terminal.h"
#include "tools/common/files.h"

namespace ulna::cli {
namespace {

namespace fs = std::filesystem;

bool exists(const std::string& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

/// The input that the word names, if it is NAME=FILE.
std::optional<std::size_t> named_input(std::span<const Port> ports, const std::string& word) {
  if (word.find('=') == std::string::npos) return std::nullopt;
  const auto port =
      std::ranges::find_if(ports, [&](const Port& p) { return word.starts_with(p.name + '='); });
  // A shell's pattern may give a file whose own name looks like NAME=FILE.
  if (exists(word) && (port == ports.end() || !exists(word.substr(port->name.size() + 1))))
    return std::nullopt;
  if (port == ports.end()) {
    fail("'{}' is not a file, and there is no input '{}'; the model takes {}", word,
         word.substr(0, word.find('=')), input_list(ports));
  }
  return port - ports.begin();
}

/// Whether this is something that a system leaves in folders, and that its file manager does not show.
bool is_hidden(const std::string& name) {
  constexpr std::string_view litter[] = {"thumbs.db", "ehthumbs.db", "desktop.ini",
                                         "icon\r",    "__macosx",    "@eadir"};
  return name.starts_with('.') || std::ranges::count(litter, tools::lower_case(name)) != 0;
}

void add_folder(const std::string& folder, std::vector<std::string>& files) {
  const auto first = std::ssize(files);
  std::size_t folders = 0;
  std::size_t others = 0;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    if (is_hidden(entry->path().filename().string())) continue;
    // A broken link stays in the list, to be reported. A pipe does not, since reading it might never end.
    std::error_code ignored;
    if (entry->is_directory(ignored)) {
      ++folders;
    } else if (entry->is_other(ignored)) {
      ++others;
    } else {
      files.push_back(entry->path().string());
    }
  }
  if (error) fail("cannot read the folder {}: {}", folder, error.message());
  std::sort(files.begin() + first, files.end());
  if (folders != 0) {
    note("passing over the folders in {} ({}); {}*/ runs on their files", folder, folders,
         shell_word((fs::path(folder) / "").string()));
  }
  if (others != 0) note("passing over the pipes, sockets and devices in {} ({})", folder, others);
}

}  // namespace

InputFiles assign_files(std::span<const Port> ports, std::span<const std::string> words) {
  InputFiles files{std::vector<std::vector<std::string>>(ports.size())};
  std::vector<std::string> unnamed;
  for (const std::string& word : words) {
    if (const std::optional<std::size_t> input = named_input(ports, word)) {
      files.paths[*input].push_back(word.substr(ports[*input].name.size() + 1));
    } else {
      unnamed.push_back(word);
    }
  }

  std::vector<std::size_t> gaps;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (files.paths[i].empty()) gaps.push_back(i);
  }
  if (gaps.size() != 1 && unnamed.size() > gaps.size()) {
    fail("{} inputs were given, but the model takes {}{}", words.size(), input_list(ports),
         gaps.empty() ? "" : "; to give one of them many files, give the others as NAME=FILE");
  }
  for (std::size_t i = 0; i < unnamed.size(); ++i)
    files.paths[gaps[gaps.size() == 1 ? 0 : i]].push_back(unnamed[i]);

  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (files.paths[i].size() <= 1 && std::ranges::none_of(files.paths[i], is_folder)) continue;
    if (files.subject) {
      fail("only one input can take a folder or many files, but both '{}' and '{}' have them",
           ports[*files.subject].name, ports[i].name);
    }
    files.subject = i;
  }
  files.is_many = files.subject.has_value();
  if (!files.subject && gaps.size() == 1) files.subject = gaps.front();
  if (ports.size() == 1) files.subject = 0;
  return files;
}

std::vector<std::string> list_files(std::span<const std::string> paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) is_folder(path) ? add_folder(path, files) : files.push_back(path);
  if (files.empty()) fail("there are no files in {}", fmt::join(paths, ", "));
  return files;
}

std::string input_list(std::span<const Port> ports) {
  std::vector<std::string> parts;
  for (const Port& port : ports) {
    parts.push_back(
        fmt::format("'{}' {}{}", port.name, to_string(port.type.dtype), to_string(port.type.shape)));
  }
  return parts.empty() ? "no inputs" : fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace ulna::cli
