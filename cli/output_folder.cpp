// A file's name does not tell who wrote it. So each output is stamped, in an extended attribute, with its
// name and a hash of its content. That leaves the folder with nothing but the outputs.
#include "output_folder.h"

#include <fmt/format.h>
#include <sys/xattr.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "terminal.h"
#include "tools/common/files.h"
#include "ulna/unstable/npy.h"

namespace ulna::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* stamp_attribute = "user.ulna.output";
constexpr std::string_view name_prefix = "output_";

std::string output_name(std::size_t index) { return fmt::format("{}{}.npy", name_prefix, index); }

/// Whether this is the name of an output that comes after the first `count`.
bool is_later_output(const std::string& name, std::size_t count) {
  if (!name.starts_with(name_prefix)) return false;
  std::size_t index = 0;
  std::from_chars(name.data() + name_prefix.size(), name.data() + name.size(), index);
  return index >= count && name == output_name(index);
}

std::string stamp_of(const fs::path& path, std::string_view content) {
  return fmt::format("{} {:016x}", path.filename().string(), XXH3_64bits(content.data(), content.size()));
}

bool is_as_ulna_wrote_it(const fs::path& path) {
  std::array<char, 64> stamp{};
  const ssize_t size = lgetxattr(path.c_str(), stamp_attribute, stamp.data(), stamp.size());
  return size > 0 && std::string_view(stamp.data(), size) == stamp_of(path, tools::read_file(path));
}

void remove_stale_outputs(const fs::path& folder, std::size_t count, std::span<const fs::path> inputs) {
  std::error_code ignored;
  std::vector<std::string> kept;
  for (const fs::path& path : fs::directory_iterator(folder, ignored)) {
    if (!is_later_output(path.filename().string(), count)) continue;
    const bool is_input = std::ranges::any_of(
        inputs, [&](const fs::path& input) { return fs::equivalent(input, path, ignored); });
    if (is_input || !is_as_ulna_wrote_it(path) || !fs::remove(path, ignored))
      kept.push_back(path.filename().string());
  }
  std::ranges::sort(kept);
  if (!kept.empty())
    note("{} also holds {}, which this run did not write", folder.string(), fmt::join(kept, ", "));
}

bool is_within(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
}

/// Links and dots are resolved, so two files never share both this and their name.
fs::path real_folder_of(const fs::path& file) {
  std::error_code error;
  const fs::path folder = fs::canonical(fs::absolute(file, error).parent_path(), error);
  return error ? fs::path() : folder;
}

}  // namespace

FolderNames::FolderNames(std::span<const std::string> files) {
  for (const std::string& file : files) {
    const fs::path folder = real_folder_of(file);
    if (root_.empty()) root_ = folder;
    while (!folder.empty() && !is_within(folder, root_)) root_ = root_.parent_path();
  }
}

fs::path FolderNames::of(const fs::path& file) const {
  const fs::path folder = real_folder_of(file);
  if (root_.empty() || !is_within(folder, root_)) fail("{} was moved during the run", file.string());
  return (folder / file.filename()).lexically_relative(root_);
}

std::vector<fs::path> write_outputs(const fs::path& folder, std::span<const Tensor> outputs,
                                    std::span<const fs::path> inputs) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail("cannot create the folder {}: {}", folder.string(), error.message());
  std::vector<fs::path> paths;
  for (const Tensor& output : outputs) {
    const fs::path& path = paths.emplace_back(folder / output_name(paths.size()));
    const std::string content = unstable::to_npy(output);
    tools::write_file(path, content);
    // Where this fails, a later run keeps the file and names it.
    const std::string stamp = stamp_of(path, content);
    lsetxattr(path.c_str(), stamp_attribute, stamp.data(), stamp.size(), 0);
  }
  remove_stale_outputs(folder, outputs.size(), inputs);
  return paths;
}

}  // namespace ulna::cli
