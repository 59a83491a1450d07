#include <fmt/format.h>

#include <cmath>
#include <iostream>

#include "flags.h"
#include "tensor_text.h"
#include "tools/common/files.h"
#include "ulna/unstable/elements.h"
#include "ulna/unstable/npy.h"

namespace armnn::tools {
namespace {

using Tensors = std::vector<ulna::Tensor>;

constexpr bool no_effect = true;
constexpr const char* detected = "the model's file tells";
constexpr const char* in_turn = "iterations run one after another";
namespace why = compat::why;

constexpr std::array flags{
    Flag{'m', "model-path", "FILE", "A .armnn, .tflite or .onnx model"},
    Flag{'c', "compute", "BACKENDS", "Of CpuRef, CpuAcc, GpuAcc, GpuFsa and TosaRef, in order of preference"},
    Flag{'d', "input-tensor-data", "FILES",
         "Text or .npy, one for each input; further sets feed further iterations"},
    Flag{'i', "input-name", "NAMES", "The order of the inputs"},
    Flag{'o', "output-name", "NAMES", "The outputs to show, in order"},
    Flag{'s', "input-tensor-shape", "SHAPES", "Such as 1,3,224,224:1,10"},
    Flag{'w', "write-outputs-to-file", "FILES",
         "Text or .npy, one for each output, or for each output and iteration"},
    Flag{'N', "do-not-print-output", nullptr, "Prints no values"},
    Flag{'I', "iterations", "COUNT", "By default 1"},
    Flag{'r', "threshold-time", "MS", "A slower inference is a failure"},
    Flag{'q', "quantize-input", nullptr, "Input files hold real numbers, not stored integers"},
    Flag{'l', "dequantize-output", nullptr, "Gives real numbers, not stored integers"},
    Flag{'x', "subgraph-number", "0", "Only the main subgraph can be run"},
    Flag{'T', "tflite-executor", "parser", "The others run as this does, with a warning"},
    Flag{0, "infer-output-shape", nullptr, why::inferred, no_effect},
    Flag{0, "allow-expanded-dims", nullptr, why::inferred, no_effect},
    Flag{'p', "print-intermediate-layers", nullptr, "Prints each layer's outputs"},
    Flag{'F', "print-intermediate-layers-to-file", nullptr, "Writes them to the temporary folder"},
    Flag{'v', "visualize-optimized-model", nullptr, "Writes a .dot file beside the model"},
    Flag{0, "serialize-to-armnn", nullptr, "Writes a .armnn file beside the model"},
    Flag{'C', "compare-output", "FILES", "Compares with files that -w wrote"},
    Flag{'B', "compare-output-with-backend", "BACKENDS", "Compares with a run on these"},
    Flag{'b', "dynamic-backends-path", "FOLDER", "Loads the backends and plug-ins in it"},
    Flag{0, "fp16-turbo-mode", nullptr, "Lets a float model be computed in fp16"},
    Flag{0, "number-of-threads", "COUNT", "From 1 to 64; 0 lets Ulna choose"},
    Flag{0, "tuning-level", "LEVEL", "From 0 to 3, for GpuAcc"},
    Flag{0, "tuning-path", "FILE", "Keeps tunings and GPU programs in a folder beside it"},
    Flag{0, "cached-network-filepath", "FILE", "The same"},
    Flag{'e', "event-based-profiling", nullptr, "Prints the profiler's JSON"},
    Flag{0, "output-network-details", nullptr, "Adds the layers to it"},
    Flag{0, "output-network-details-only", nullptr, "The same, without the events"},
    Flag{'A', "compare-with-tflite", nullptr, "TFLite is not part of Ulna; use -B CpuRef", no_effect},
    Flag{'P', "thread-pool-size", "COUNT", in_turn, no_effect},
    Flag{'n', "concurrent", nullptr, in_turn, no_effect},
    Flag{'R', "reuse-buffers", nullptr, why::in_place, no_effect},
    Flag{0, "import-inputs-if-aligned", nullptr, why::in_place, no_effect},
    Flag{0, "parse-unsupported", nullptr, "an operator that Ulna does not know is an error", no_effect},
    Flag{0, "bf16-turbo-mode", nullptr, "it has none in Arm NN either", no_effect},
    Flag{0, "enable-fast-math", nullptr, why::own_kernels, no_effect},
    Flag{0, "save-cached-network", nullptr, why::own_cache, no_effect},
    Flag{0, "MLGOTuningFilePath", "FILE", why::own_kernels, no_effect},
    Flag{'a', "enable-external-profiling", nullptr, why::no_protocol, no_effect},
    Flag{0, "timeline-profiling", nullptr, why::no_protocol, no_effect},
    Flag{'g', "file-only-external-profiling", nullptr, why::no_protocol, no_effect},
    Flag{'j', "outgoing-capture-file", "FILE", why::no_protocol, no_effect},
    Flag{'k', "incoming-capture-file", "FILE", why::no_protocol, no_effect},
    Flag{'u', "counter-capture-period", "US", why::no_protocol, no_effect},
    Flag{0, "file-format", "FORMAT", why::no_protocol, no_effect},
    Flag{'f', "model-format", "FORMAT", detected, no_effect},
    Flag{'y', "input-type", "TYPES", detected, no_effect},
    Flag{'z', "output-type", "TYPES", detected, no_effect},
};

void require_usage(bool holds, const std::string& message) {
  if (!holds) throw UsageError(message);
}

std::filesystem::path beside_model(const Arguments& arguments, const char* ending) {
  return std::filesystem::path(arguments.last("model-path")).replace_extension(ending);
}

ProfilingDetailsMethod details_of(const Arguments& arguments) {
  using enum ProfilingDetailsMethod;
  if (arguments.has("output-network-details-only")) return DetailsOnly;
  return arguments.has("output-network-details") ? DetailsWithEvents : Undefined;
}

/// The network, loaded on some backends. One that `is_compared` only runs, whatever the flags ask to see.
class Runner {
 public:
  Runner(const INetwork& network, const Arguments& arguments, bool is_compared)
      : runtime_(runtime_for(arguments)) {
    const std::vector<std::string> backends =
        arguments.list(is_compared ? "compare-output-with-backend" : "compute");
    OptimizerOptionsOpaque options;
    options.SetShapeInferenceMethod(ShapeInferenceMethod::InferAndValidate);
    options.SetReduceFp32ToFp16(arguments.has("fp16-turbo-mode"));
    options.SetDebugEnabled(!is_compared && arguments.has("print-intermediate-layers"));
    options.SetDebugToFileEnabled(!is_compared && arguments.has("print-intermediate-layers-to-file"));
    options.SetProfilingEnabled(!is_compared && arguments.has("event-based-profiling"));
    options.AddModelOption({"CpuAcc", {{"NumberOfThreads", arguments.count("number-of-threads", 0)}}});
    IOptimizedNetworkPtr optimized =
        Optimize(network, {backends.begin(), backends.end()}, runtime_->GetDeviceSpec(), options);
    if (!is_compared && arguments.has("visualize-optimized-model")) {
      std::ostringstream dot;
      optimized->SerializeToDot(dot);
      ulna::tools::write_file(beside_model(arguments, ".dot"), dot.view());
    }
    const UlnaNetwork& layers = UlnaAccess::state(*optimized).network;
    inputs = chosen(bindings_of(layers, LayerType::Input), arguments.list("input-name"));
    all_outputs_ = bindings_of(layers, LayerType::Output);
    outputs = chosen(all_outputs_, arguments.list("output-name"));
    const INetworkProperties properties(MemorySource::Undefined, MemorySource::Undefined, false,
                                        details_of(arguments));
    std::string logged;
    if (runtime_->LoadNetwork(id_, std::move(optimized), logged, properties) != Status::Success)
      throw RuntimeException("the network could not be loaded");
  }

  /// Takes `inputs` and gives `outputs`.
  Tensors run(const Tensors& given) {
    InputTensors sources;
    for (const auto& [binding, info] : inputs.points)
      sources.emplace_back(binding, ConstTensor(info, given[sources.size()].bytes().data()));
    std::map<LayerBindingId, ulna::Tensor> results;
    OutputTensors targets;
    for (const auto& [binding, info] : all_outputs_.points)
      targets.emplace_back(
          binding,
          Tensor(info, (results[binding] = ulna::Tensor(ulna::arm::type_of(info))).mutable_bytes().data()));
    const HighResolutionClock start = now();
    if (runtime_->EnqueueWorkload(id_, sources, targets) != Status::Success)
      throw RuntimeException("the network could not be run");
    milliseconds = std::chrono::duration<double, std::milli>(now() - start).count();
    Tensors shown;
    for (const auto& [binding, info] : outputs.points) shown.push_back(results[binding]);
    return shown;
  }

  void print_profile() const { runtime_->GetProfiler(id_)->Print(std::cout); }

  UlnaBindings inputs;
  UlnaBindings outputs;
  /// Of the last run.
  double milliseconds = 0;

 private:
  static IRuntimePtr runtime_for(const Arguments& arguments) {
    IRuntime::CreationOptions options;
    options.m_BackendOptions.push_back({"GpuAcc", {{"TuningLevel", arguments.count("tuning-level", 0)}}});
    for (const char* flag : {"cached-network-filepath", "tuning-path"}) {
      if (arguments.has(flag))
        options.m_BackendOptions.push_back({"GpuAcc", {{"TuningFile", arguments.last(flag)}}});
    }
    if (arguments.has("dynamic-backends-path"))
      options.m_DynamicBackendsPath = arguments.last("dynamic-backends-path");
    return IRuntime::Create(options);
  }

  IRuntimePtr runtime_;
  NetworkId id_ = 0;
  UlnaBindings all_outputs_;
};

/// One set for each iteration, in a cycle. Without files, the stored values are 0.
std::vector<Tensors> read_inputs(const Arguments& arguments, const UlnaBindings& inputs) {
  const std::vector<std::string> files = arguments.list("input-tensor-data");
  const std::size_t count = inputs.points.size();
  require_usage(files.empty() || (count > 0 && files.size() % count == 0),
                text("the model has {} inputs, but there are {} files", count, files.size()));
  if (files.empty() && count > 0) ARMNN_LOG(warning) << "there are no input files, so the inputs are zeros";
  std::vector<Tensors> sets(files.empty() ? 1 : files.size() / count);
  for (std::size_t i = 0; i < sets.size() * count; ++i) {
    const ulna::TensorType type = ulna::arm::type_of(inputs.points[i % count].second);
    sets[i / count].push_back(files.empty() ? ulna::Tensor(type)
                                            : read_tensor(files[i], type, arguments.has("quantize-input")));
  }
  return sets;
}

void print_difference(const ulna::Tensor& a, const ulna::Tensor& b) {
  double sum = 0;
  for (std::size_t i = 0; i < a.bytes().size(); ++i)
    sum += std::pow(std::to_integer<int>(a.bytes()[i]) - std::to_integer<int>(b.bytes()[i]), 2);
  std::cout << "Byte level root mean square error: "
            << std::sqrt(sum / std::max<std::size_t>(a.bytes().size(), 1)) << '\n';
}

/// Prints an output, and writes it if there is a `path`.
void show(const Arguments& arguments, const std::string& name, DataType type, ulna::Tensor tensor,
          const std::string& path) {
  if (arguments.has("dequantize-output") && tensor.quantization()) {
    tensor = ulna::unstable::from_real_values({ulna::DType::f32, tensor.shape()},
                                              ulna::unstable::real_values(tensor));
    type = DataType::Float32;
  }
  if (!arguments.has("do-not-print-output")) std::cout << console_text(name, tensor);
  if (path.empty()) return;
  ulna::tools::write_file(path, compat::normalised(path).ends_with(".npy")
                                    ? ulna::unstable::to_npy(tensor)
                                    : output_file_text(name, type, tensor));
}

void check_flags(const Arguments& arguments) {
  arguments.required("model-path");
  arguments.required("compute");
  require_usage(arguments.count("iterations", 1) > 0, "--iterations must be 1 or more");
  require_usage(arguments.count("subgraph-number", 0) == 0, "only subgraph 0 can be run");
  require_usage(
      details_of(arguments) == ProfilingDetailsMethod::Undefined || arguments.has("event-based-profiling"),
      "network details need --event-based-profiling");
  if (arguments.has("tflite-executor") && arguments.last("tflite-executor") != "parser")
    warn_of_no_effect("--tflite-executor", "Ulna reads and runs the whole model itself");
}

void execute(const Arguments& arguments) {
  check_flags(arguments);
  const INetworkPtr network = read_model(arguments);
  if (arguments.has("serialize-to-armnn")) {
    const std::filesystem::path path = beside_model(arguments, ".armnn");
    require_usage(path != arguments.last("model-path"), "--serialize-to-armnn would replace the model");
    write_armnn(*network, path);
  }
  Runner runner(*network, arguments, false);
  std::optional<Runner> other;
  if (arguments.has("compare-output-with-backend")) other.emplace(*network, arguments, true);

  const std::size_t iterations = arguments.count("iterations", 1);
  const std::size_t count = runner.outputs.names.size();
  const std::vector<std::string> written = arguments.list("write-outputs-to-file");
  const std::vector<std::string> expected = arguments.list("compare-output");
  for (const std::size_t files : {written.size(), expected.size()}) {
    require_usage(files == 0 || files == count || files == count * iterations,
                  text("there are {} outputs and {} iterations, but {} files", count, iterations, files));
  }
  const std::vector<Tensors> sets = read_inputs(arguments, runner.inputs);
  if (sets.size() > iterations)
    warn_of_no_effect(text("input set {}", iterations + 1), "there are too few iterations");

  double slowest = 0;
  for (std::size_t iteration = 0; iteration < iterations; ++iteration) {
    const Tensors results = runner.run(sets[iteration % sets.size()]);
    const Tensors compared = other ? other->run(sets[iteration % sets.size()]) : Tensors();
    for (std::size_t i = 0, file = iteration * count; i < count; ++i, ++file) {
      if (other) print_difference(results[i], compared[i]);
      if (!expected.empty())
        print_difference(results[i], read_tensor(expected[file % expected.size()], results[i].type(),
                                                 arguments.has("dequantize-output")));
      show(arguments, runner.outputs.names[i], runner.outputs.points[i].second.GetDataType(), results[i],
           written.empty() ? "" : written[file % written.size()]);
    }
    std::cout << fmt::format("Info: Inference time: {:.2f} ms\n", runner.milliseconds);
    slowest = std::max(slowest, runner.milliseconds);
  }
  if (arguments.has("event-based-profiling")) runner.print_profile();
  if (const double limit = arguments.number("threshold-time", 0); limit > 0 && slowest > limit)
    throw TimeoutException(
        fmt::format("an inference took {:.3g} ms, and the threshold is {} ms", slowest, limit));
}

}  // namespace
}  // namespace armnn::tools

int main(int count, char** words) {
  using namespace armnn::tools;
  return run_tool("Runs a model on Ulna, with the flags of Arm NN's tool.", flags, count, words, execute);
}
