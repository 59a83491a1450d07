// Every command's --json. nlohmann-json is slow to compile, so it stays in this file.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "commands.h"
#include "ulna/unstable/elements.h"

namespace ulna::cli {
namespace {

using Json = nlohmann::ordered_json;

void print(const Json& json) {
  // Names from a model need not be valid UTF-8.
  fmt::print("{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace));
}

template <typename Range>
Json array_of(const Range& range) {
  return std::vector(range.begin(), range.end());
}

Json describe(const Port& port) {
  const TensorType& type = port.type;
  Json json = {{"name", port.name},
               {"dtype", to_string(type.dtype)},
               {"shape", type.shape.has_rank() ? array_of(type.shape) : Json()}};
  if (type.quantization) {
    json["scales"] = array_of(type.quantization.scales());
    json["zero_points"] = array_of(type.quantization.zero_points());
  }
  return json;
}

Json describe(const unstable::MachineLimits& limits) {
  return {{"fp32_operations_per_second", limits.fp32_operations_per_second},
          {"int8_operations_per_second", limits.int8_operations_per_second},
          {"bytes_per_second", limits.bytes_per_second}};
}

Json describe(const unstable::StepReport& step) {
  return {{"backend", step.backend},
          {"kernel", step.kernel},
          {"nodes", step.nodes},
          {"fallback_reason", step.fallback_reason},
          {"operations", step.operations},
          {"integer", step.integer},
          {"bytes", step.bytes}};
}

Json describe(const unstable::BackendReport& backend) {
  return {{"name", backend.name},
          {"description", backend.description},
          {"variants", backend.variants},
          {"chosen_variant", backend.chosen_variant}};
}

Json describe(const Score& score) {
  return {{"index", score.index}, {"label", score.label}, {"score", score.value}};
}

template <typename T>
Json describe(const std::vector<T>& items) {
  Json json = Json::array();
  for (const T& item : items) json.push_back(describe(item));
  return json;
}

Json describe(const unstable::PlanReport& plan) {
  return {{"steps", describe(plan.steps)},
          {"workspace_bytes", plan.workspace_bytes},
          {"weight_bytes", plan.weight_bytes},
          {"notes", plan.notes}};
}

Json values_of(const Tensor& tensor) {
  // A double would round these.
  if (tensor.dtype() == DType::i64 && !tensor.quantization()) return array_of(tensor.values<std::int64_t>());
  if (tensor.dtype() == DType::u64 && !tensor.quantization()) return array_of(tensor.values<std::uint64_t>());
  return unstable::real_values(tensor);
}

}  // namespace

void print_json(const RunResult& result) {
  Json outputs = Json::array();
  for (const OutputResult& output : result.outputs) {
    Json json = describe(Port{output.name, output.tensor.type()});
    if (!output.top.empty()) json["top"] = describe(output.top);
    if (output.file.empty()) {
      json["values"] = values_of(output.tensor);
    } else {
      json["file"] = output.file.string();
    }
    outputs.push_back(std::move(json));
  }
  print({{"outputs", std::move(outputs)}});
}

void print_json(const BenchResult& result) {
  print({{"threads", result.threads},
         {"runs", result.runs},
         {"load_ms", 1e3 * result.load_seconds},
         {"first_result_ms", 1e3 * (result.load_seconds + result.first_run_seconds)},
         {"min_ms", 1e3 * result.min_seconds},
         {"median_ms", 1e3 * result.median_seconds},
         {"p90_ms", 1e3 * result.p90_seconds},
         {"p99_ms", 1e3 * result.p99_seconds},
         {"peak_memory_bytes", result.peak_memory_bytes}});
}

void print_json(const InspectResult& result) {
  Json json = {{"inputs", describe(result.inputs)},
               {"outputs", describe(result.outputs)},
               {"operators", result.operators}};
  if (result.plan) json["plan"] = describe(*result.plan);
  print(json);
}

void print_json(const ProfileResult& result) {
  Json json = describe(result.plan);
  for (std::size_t i = 0; i < result.plan.steps.size(); ++i) {
    const unstable::StepReport& step = result.plan.steps[i];
    json["steps"][i].update({{"ms", 1e3 * step.seconds},
                             {"compute_share", result.compute_share(step)},
                             {"bandwidth_share", result.bandwidth_share(step)}});
  }
  json["threads"] = result.threads;
  json["limits"] = describe(result.limits);
  print(json);
}

void print_json(const ConvertResult& result) {
  print({{"file", result.file.string()}, {"bytes", result.bytes}});
}

void print_json(const DevicesResult& result) {
  Json json = {{"backends", describe(result.backends)}, {"threads", result.threads}};
  if (result.limits) json["limits"] = describe(*result.limits);
  print(json);
}

}  // namespace ulna::cli
