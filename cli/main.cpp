// The command line. CLI11 is slow to compile, so it stays in this file.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <iostream>
#include <sstream>

#include "commands.h"
#include "terminal.h"
#include "ulna/version.h"

namespace ulna::cli {
namespace {

constexpr int exit_failed = 1;
constexpr int exit_wrong_usage = 2;
constexpr int exit_differs = 3;

/// Parses NAME=1x3x224x224. Nothing after the = is a scalar.
std::pair<std::string, Shape> parse_shape(const std::string& text) {
  const CLI::ValidationError wrong("--shape", fmt::format("'{}' is not like NAME=1x3x224x224", text));
  const std::size_t equals = text.rfind('=');
  if (equals == std::string::npos) throw CLI::ValidationError(wrong);
  Shape shape;
  const char* end = text.data() + text.size();
  for (const char* at = text.data() + equals + 1; at != end;) {
    if (shape.rank() > 0 && std::string_view("xX,").find(*at++) == std::string_view::npos) {
      throw CLI::ValidationError(wrong);
    }
    std::int64_t dim = 0;
    const auto [next, error] = std::from_chars(at, end, dim);
    if (error != std::errc() || dim < 0 || shape.rank() == Shape::max_rank) throw CLI::ValidationError(wrong);
    shape.push_back(dim);
    at = next;
  }
  return {text.substr(0, equals), shape};
}

/// Parses `auto`, or IN=OUT.
void add_state(StateOptions& state, const std::string& text) {
  const std::size_t equals = text.find('=');
  if (text == "auto") {
    state.automatic = true;
  } else if (equals == std::string::npos) {
    throw CLI::ValidationError("--state", fmt::format("'{}' is neither auto nor like IN=OUT", text));
  } else if (!state.pairs.emplace(text.substr(0, equals), text.substr(equals + 1)).second) {
    throw CLI::ValidationError("--state",
                               fmt::format("the input '{}' is in two pairs", text.substr(0, equals)));
  }
}

/// An option whose one argument is a list with commas, so that it never swallows the inputs after it.
template <typename T>
CLI::Option* add_list(CLI::App& command, const std::string& name, std::vector<T>& list,
                      const std::string& description) {
  return command.add_option(name, list, description)->delimiter(',')->allow_extra_args(false);
}

CLI::Validator at_least(int least) { return CLI::Range(least, 1'000'000'000).description(""); }

/// An option that takes one of `names`, which are those of the enum's values in their order.
template <typename Enum>
void add_choice(CLI::App& command, const std::string& name, Enum& choice,
                const std::vector<std::string>& names, const std::string& description) {
  const auto choose = [&choice, names](const std::string& given) {
    choice = static_cast<Enum>(std::ranges::find(names, given) - names.begin());
  };
  command.add_option_function<std::string>(name, choose, description)
      ->check(CLI::IsMember(names).description(""))
      ->type_name(fmt::format("{}", fmt::join(names, "|")));
}

void add_session_options(CLI::App& command, Arguments& arguments) {
  add_list(command, "--backend", arguments.session.backends, "Backends in order of preference (default cpu)")
      ->type_name("A[,B...]");
  command
      .add_option("--threads", arguments.session.threads, "The most threads to use (default: every big core)")
      ->check(at_least(0))
      ->type_name("N");
  add_choice(command, "--precision", arguments.session.precision, {"fp32", "fp16", "bf16"},
             "The least precision for a float model (default fp32)");
  command.add_flag("--strict", arguments.session.strict, "Fail rather than fall back to another backend");
  add_choice(command, "--tune", arguments.session.opencl.tuning, {"none", "quick", "normal", "exhaustive"},
             "Time forms of each GPU kernel, and cache the fastest");
  command
      .add_option("--output", arguments.session.outputs,
                  "Give this value or node in place of the outputs; may be repeated")
      ->allow_extra_args(false)
      ->type_name("NAME");
  command
      .add_option_function<std::vector<std::string>>(
          "--state",
          [&](const std::vector<std::string>& texts) {
            for (const std::string& text : texts) add_state(arguments.session.state, text);
          },
          "Feed an output back as an input, which starts as zeros; may be repeated")
      ->allow_extra_args(false)
      ->type_name("auto|IN=OUT");
  command
      .add_option("--memory-limit", arguments.session.memory_limit,
                  "The most memory for weights, workspace and state")
      ->transform(CLI::AsSizeValue(false).description(""))
      ->type_name("64MiB");
  command.add_flag("--verbose", arguments.verbose, "Say what is compiled, tuned and left to other backends");
}

void add_load_options(CLI::App& command, Arguments& arguments) {
  command.add_option("MODEL", arguments.model, "A .tflite, .onnx or .armnn file")->required()->type_name("");
  command
      .add_option_function<std::vector<std::string>>(
          "--shape",
          [&](const std::vector<std::string>& texts) {
            for (const std::string& text : texts) {
              auto [name, shape] = parse_shape(text);
              arguments.shapes.insert_or_assign(std::move(name), shape);
            }
          },
          "Settle an input's open dimensions; may be repeated")
      ->allow_extra_args(false)
      ->type_name("NAME=1x3x224x224");
  command.add_option("--signature", arguments.load.signature, "Which signature of a TFLite model to load")
      ->type_name("NAME");
  command.add_option("--plugin", arguments.load.plugins, "Load a plug-in backend; may be repeated")
      ->allow_extra_args(false)
      ->type_name("FILE");
}

void add_model_options(CLI::App& command, Arguments& arguments) {
  add_load_options(command, arguments);
  add_session_options(command, arguments);
}

void add_input_options(CLI::App& command, Arguments& arguments) {
  command
      .add_option("INPUT", arguments.inputs,
                  "FILE or NAME=FILE: .npy, a picture, raw .bin, or numbers as text")
      ->type_name("");
  add_list(command, "--mean", arguments.picture.mean, "Subtract this from a picture's 0..255 pixels")
      ->type_name("M[,M,M]");
  add_list(command, "--std", arguments.picture.deviation, "Then divide them by this")->type_name("S[,S,S]");
  command.add_flag("--bgr", arguments.picture.bgr, "Give a picture's channels as blue, green, red");
}

/// A command's work, which gives the exit status.
using Action = int (*)(const Arguments&);

template <auto Command>
int print_result(const Arguments& arguments) {
  const auto result = Command(arguments);
  arguments.json ? print_json(result) : print_text(result);
  if constexpr (std::is_same_v<decltype(result), const CheckResult>) {
    if (!result.passed) return result.is_vacuous ? exit_failed : exit_differs;
  }
  return 0;
}

int run_files(const Arguments& arguments) { return run(arguments) ? 0 : exit_failed; }

CLI::App& add_command(CLI::App& app, Arguments& arguments, const std::string& name, Action action,
                      const std::string& description, std::initializer_list<std::string_view> examples) {
  CLI::App& command = *app.add_subcommand(name, description);
  command.footer(fmt::format("Examples:\n  {}", fmt::join(examples, "\n  ")));
  command.add_flag("--json", arguments.json, "Print JSON");
  command.callback([&arguments, action] {
    arguments.session.plugins = arguments.load.plugins;
    arguments.session.opencl.on_progress = [](int done, int total) {
      if (!show_progress("Tuning", done, total) && done == 0) note("Tuning {} kernels", total);
    };
    arguments.session.log = [&arguments](Severity severity, std::string_view message) {
      // That the reference stands in for cpu is no news.
      const bool is_usual = arguments.session.backends == Options().backends &&
                            message.find("fall back") != std::string_view::npos;
      if (arguments.verbose || (severity == Severity::warning && !is_usual))
        print_note(message, arguments.verbose ? Repeat::always : Repeat::never);
    };
    if (const int status = action(arguments); status != 0) throw CLI::RuntimeError(status);
  });
  return command;
}

void add_commands(CLI::App& app, Arguments& arguments) {
  CLI::App& running = add_command(
      app, arguments, "run", run_files, "Run a model on files, or on each file of a folder",
      {"ulna run mobilenet.tflite cat.png --labels labels.txt", "ulna run detector.tflite photos/ --json",
       "ulna run resnet.onnx cat.jpg --mean 0 --std 255 --top 3",
       "ulna run bert.onnx input_ids=ids.npy mask=mask.npy --output-dir out"});
  add_model_options(running, arguments);
  add_input_options(running, arguments);
  running
      .add_option("--output-dir", arguments.output_dir,
                  "Write output_0.npy, ... here, or in a folder for each of many files")
      ->type_name("DIR");
  running.add_option("--labels", arguments.labels, "Class names, one to a line (default: the model's own)")
      ->type_name("FILE");
  running.add_option("--top", arguments.top, "Show the K highest scores (default 5) or boxes (default all)")
      ->check(at_least(1))
      ->type_name("K");

  CLI::App& benching = add_command(
      app, arguments, "bench", print_result<bench>, "Measure load time, latency and peak memory",
      {"ulna bench mobilenet.tflite --threads 1", "ulna bench bert.onnx --shape ids=1x128 --json"});
  CLI::App& profiling =
      add_command(app, arguments, "profile", print_result<profile>,
                  "Time each step, and hold it against the machine's limits",
                  {"ulna profile mobilenet.tflite --threads 1", "ulna profile yolo.onnx street.jpg --json"});
  for (CLI::App* command : {&benching, &profiling}) {
    add_model_options(*command, arguments);
    add_input_options(*command, arguments);
    command->add_option("--runs", arguments.runs, "How many runs to time (default: about a second's worth)")
        ->check(at_least(1))
        ->type_name("N");
  }

  benching.add_flag("--on-device", arguments.on_device, "Keep the inputs and outputs on the OpenCL device");
  profiling.add_flag("--all", arguments.all, "List every step in its order, not just the slowest");
  profiling.add_option("--trace", arguments.trace, "Write a Chrome trace, which Perfetto opens")
      ->type_name("FILE");
  profiling.add_option("--html", arguments.html, "Write a page with charts and a table")->type_name("FILE");

  CLI::App& checking = add_command(
      app, arguments, "check", print_result<check>, "Hold the fast path against the reference, step by step",
      {"ulna check mobilenet.tflite cat.png", "ulna check yolo.onnx --backend opencl --precision fp16"});
  add_model_options(checking, arguments);
  add_input_options(checking, arguments);
  checking
      .add_option("--tolerance", arguments.tolerance,
                  "For floats, as a share of a tensor's largest magnitude")
      ->check(CLI::NonNegativeNumber.description(""))
      ->type_name("T");

  CLI::App& inspecting = add_command(
      app, arguments, "inspect", print_result<inspect>, "Show a model's inputs, outputs and operators",
      {"ulna inspect mobilenet.tflite", "ulna inspect bert.onnx --plan --shape ids=1x128"});
  add_model_options(inspecting, arguments);
  inspecting.add_flag("--plan", arguments.plan, "Also show what runs where and why, and the memory needed");
  inspecting.add_option("--dot", arguments.dot, "Draw the graph and its steps, for Graphviz")
      ->type_name("FILE");

  CLI::App& converting =
      add_command(app, arguments, "convert", print_result<convert>, "Write a model in another format",
                  {"ulna convert mobilenet.tflite mobilenet.tosa",
                   "ulna convert yunet.onnx y.tosa --shape input=1x3x64x64"});
  add_load_options(converting, arguments);
  converting.add_option("OUT", arguments.converted, "The file to write, whose ending names the format")
      ->required()
      ->type_name("");

  add_command(app, arguments, "devices", print_result<devices>, "List backends, instruction sets and GPUs",
              {"ulna devices", "ULNA_CPU_ISA=avx2 ulna devices --limits"})
      .add_flag("--limits", arguments.limits, "Also measure a core's arithmetic and bandwidth limits");
}

/// Complains unless `word` is a command or a flag.
bool is_known(CLI::App& app, const std::string& word) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  if (word.starts_with('-') || std::ranges::count(names, word) != 0) return true;
  note("ulna: unknown command '{}'; the commands are {}", word, fmt::join(names, ", "));
  std::error_code ignored;
  if (std::filesystem::is_regular_file(word, ignored))
    note("To run that model: ulna run {}", shell_word(word));
  return false;
}

int dispatch(int argc, char** argv) {
  Arguments arguments;
  CLI::App app("Ulna runs trained neural networks.", "ulna");
  app.set_version_flag("--version", fmt::format("ulna {}", version()));
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(32);
  app.footer(
      "Examples:\n"
      "  ulna run mobilenet.tflite cat.png --labels labels.txt\n"
      "  ulna bench mobilenet.tflite --threads 1\n"
      "  ulna run --help");
  add_commands(app, arguments);
  if (argc > 1 && !is_known(app, argv[1])) return exit_wrong_usage;
  try {
    app.parse(argc, argv);
  } catch (const CLI::RuntimeError& error) {
    return error.get_exit_code();
  } catch (const CLI::ParseError& error) {
    std::ostringstream complaint;
    const int status = app.exit(error, std::cout, complaint);
    fmt::print(stderr, "{}", printable_lines(complaint.view()));
    return status == 0 ? 0 : exit_wrong_usage;
  }
  if (app.get_subcommands().empty()) {
    fmt::print(stderr, "{}", app.help());
    return exit_wrong_usage;
  }
  flush_results();
  return 0;
}

}  // namespace
}  // namespace ulna::cli

int main(int argc, char** argv) {
  try {
    return ulna::cli::dispatch(argc, argv);
  } catch (const std::bad_alloc&) {
    ulna::cli::hide_progress();
    std::fputs("ulna: out of memory\n", stderr);
  } catch (const std::exception& error) {
    ulna::cli::hide_progress();
    std::fprintf(stderr, "ulna: %s\n", ulna::cli::printable_lines(error.what()).c_str());
  }
  return ulna::cli::exit_failed;
}
