#include "backends/tosa/reference_model.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "formats/tosa/tosa.h"
#include "ulna/unstable/npy.h"

namespace ulna::tosa {
namespace {

namespace fs = std::filesystem;

std::string reason_for(int error) { return std::generic_category().message(error); }

bool is_program(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

/// A private folder, which goes with all that is in it.
class Scratch {
 public:
  Scratch() {
    const char* temporary = std::getenv("TMPDIR");
    const fs::path parent = temporary != nullptr && *temporary != 0 ? temporary : "/tmp";
    std::string pattern = parent / "ulna-tosa-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr)
      fail(ErrorKind::io, "cannot make a folder in {}: {}", parent.string(), reason_for(errno));
    folder_ = pattern;
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

  fs::path operator/(std::string_view name) const { return folder_ / name; }

  void write(std::string_view name, std::string_view content) const {
    std::ofstream file(folder_ / name, std::ios::binary);
    if (!(file << content << std::flush)) fail(ErrorKind::io, "cannot write {}", (folder_ / name).string());
  }

  /// Empty if there is no such file.
  std::string read(std::string_view name) const {
    std::ostringstream content;
    content << std::ifstream(folder_ / name, std::ios::binary).rdbuf();
    return std::move(content).str();
  }

 private:
  fs::path folder_;
};

/// Runs a program with one argument and no shell, and gives its status as `waitpid` does.
int execute(std::string program, std::string argument, const fs::path& log) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  const std::array<char*, 3> arguments{program.data(), argument.data(), nullptr};
  pid_t child = 0;
  const int error = posix_spawn(&child, program.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail(ErrorKind::device, "cannot start {}: {}", program, reason_for(error));
  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) fail(ErrorKind::device, "cannot wait for {}: {}", program, reason_for(errno));
  }
  return status;
}

/// A JSON list of the first `count` names, which need no escapes.
std::string list_of(std::string (*name)(std::size_t), std::size_t count, std::string_view ending = "") {
  std::vector<std::string> items(count);
  for (std::size_t i = 0; i < count; ++i) items[i] = text("\"{}{}\"", name(i), ending);
  return text_of(items);
}

}  // namespace

fs::path find_reference_model() {
  if (const char* named = std::getenv("ULNA_TOSA_REFERENCE_MODEL"); named != nullptr && *named != 0) {
    if (is_program(named)) return fs::absolute(named);
    fail(ErrorKind::device, "ULNA_TOSA_REFERENCE_MODEL names {}, which is not a program", named);
  }
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    const fs::path program = fs::path(folder) / "tosa_reference_model";
    if (!folder.empty() && is_program(program)) return fs::absolute(program);
  }
  fail(ErrorKind::device,
       "tosa_reference_model is not on the PATH; install it with 'pip install tosa-tools', or name it in "
       "ULNA_TOSA_REFERENCE_MODEL");
}

std::vector<Tensor> run_reference_model(const fs::path& program, std::string_view file, ir::Tensors inputs,
                                        std::size_t output_count) {
  const Scratch scratch;
  scratch.write("model.tosa", file);
  for (std::size_t i = 0; i < inputs.size(); ++i)
    scratch.write(input_name(i) + ".npy", unstable::to_npy(inputs[i]));
  scratch.write(
      "run.json",
      text(R"({{"tosa_file": "model.tosa", "ifm_name": {}, "ifm_file": {}, "ofm_name": {}, "ofm_file": {}}})",
           list_of(input_name, inputs.size()), list_of(input_name, inputs.size(), ".npy"),
           list_of(output_name, output_count), list_of(output_name, output_count, ".npy")));

  const int status = execute(program, "--test_desc=" + (scratch / "run.json").string(), scratch / "log");
  std::vector<Tensor> outputs;
  for (std::size_t i = 0; i < output_count; ++i) {
    const std::string content = scratch.read(output_name(i) + ".npy");
    if (status != 0 || !unstable::is_npy(content)) {
      constexpr std::size_t most_shown = 1000;
      fail(ErrorKind::device, "{} failed:\n{}", program.string(), scratch.read("log").substr(0, most_shown));
    }
    outputs.push_back(unstable::parse_npy(content));
  }
  return outputs;
}

}  // namespace ulna::tosa
