// Every command's --json. nlohmann-json is slow to compile, so it stays in this file.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "commands.h"
#include "pages.h"
#include "ulna/unstable/elements.h"

namespace ulna::cli {
namespace {

using Json = nlohmann::ordered_json;

std::string to_text(const Json& json, int indent) {
  // Names from a model need not be valid UTF-8. As ASCII, they cannot steer a terminal either.
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

void print(const Json& json) { fmt::print("{}\n", to_text(json, 2)); }

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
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
  return {{"backend", step.backend},       {"kernel", step.kernel},
          {"nodes", step.nodes},           {"fallback_reason", step.fallback_reason},
          {"operations", step.operations}, {"integer", step.integer},
          {"bytes", step.bytes},           {"live_bytes", step.live_bytes}};
}

Json describe(const unstable::BackendReport& backend) {
  return {{"name", backend.name},
          {"description", backend.description},
          {"variants", backend.variants},
          {"chosen_variant", backend.chosen_variant}};
}

Json describe(const unstable::Difference& difference) {
  return {{"error", difference.error},       {"allowed", difference.allowed},
          {"in_steps", difference.in_steps}, {"count", difference.count},
          {"index", difference.index},       {"actual", difference.actual},
          {"expected", difference.expected}};
}

Json describe(const unstable::CheckedValue& value) {
  return {{"name", value.name},          {"step", describe(value.step)},
          {"own", describe(value.own)},  {"accumulated", describe(value.accumulated)},
          {"has_nan", value.has_nan},    {"reference_has_nan", value.reference_has_nan},
          {"overflows", value.overflows}};
}

Json describe(const unstable::BackendShare& share) {
  return {{"backend", share.backend},
          {"steps", share.steps},
          {"nodes", share.nodes},
          {"operations", share.operations}};
}

Json describe(const Score& score) {
  return {{"index", score.index}, {"label", score.label}, {"score", score.value}};
}

Json describe(const Detection& detection) {
  Json json = describe(detection.score);
  json["box"] = {{"top", detection.top},
                 {"left", detection.left},
                 {"bottom", detection.bottom},
                 {"right", detection.right}};
  return json;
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
          {"device_workspace_bytes", plan.device_workspace_bytes},
          {"weight_bytes", plan.weight_bytes},
          {"notes", plan.notes}};
}

Json describe(const ProfileResult& result) {
  Json json = describe(result.plan);
  for (std::size_t i = 0; i < result.plan.steps.size(); ++i) {
    const unstable::StepReport& step = result.plan.steps[i];
    json["steps"][i].update({{"ms", 1e3 * step.seconds},
                             {"compute_share", or_null(result.compute_share(step))},
                             {"bandwidth_share", or_null(result.bandwidth_share(step))}});
  }
  json["model"] = result.model;
  json["threads"] = result.threads;
  json["limits"] = describe(result.limits);
  return json;
}

Json values_of(const Tensor& tensor) {
  // A double would round these.
  if (tensor.dtype() == DType::i64 && !tensor.quantization()) return array_of(tensor.values<std::int64_t>());
  if (tensor.dtype() == DType::u64 && !tensor.quantization()) return array_of(tensor.values<std::uint64_t>());
  return unstable::real_values(tensor);
}

/// JSON cannot hold a name that is not UTF-8, so the bytes of such a name stand beside it.
void add_file(Json& json, const std::string& path) {
  json["file"] = path;
  if (Json::parse(to_text(path, -1)) != path)
    json["file_hex"] =
        fmt::format("{:02x}", fmt::join(std::vector<unsigned char>(path.begin(), path.end()), ""));
}

Json describe_outputs(const RunResult& result) {
  Json outputs = Json::array();
  for (const OutputResult& output : result.outputs) {
    Json json = describe(Port{output.name, output.tensor.type()});
    if (!output.top.empty()) json["top"] = describe(output.top);
    if (!output.labels.empty()) json["labels"] = output.labels;
    if (output.file.empty()) {
      json["values"] = values_of(output.tensor);
    } else {
      add_file(json, output.file.string());
    }
    outputs.push_back(std::move(json));
  }
  return outputs;
}

Json describe_ports(std::span<const Port> ports, const InspectResult& result) {
  Json list = Json::array();
  for (const Port& port : ports) {
    Json json = describe(port);
    if (const auto names = result.dimension_names.find(port.name); names != result.dimension_names.end()) {
      for (const std::string& name : names->second)
        json["dimension_names"].push_back(name.empty() ? Json() : Json(name));
    }
    list.push_back(std::move(json));
  }
  return list;
}

}  // namespace

void print_json(const RunResult& result) {
  Json json = Json::object();
  if (!result.file.empty()) add_file(json, result.file);
  if (result.detections) json["detections"] = describe(*result.detections);
  if (result.error.empty()) {
    json["outputs"] = describe_outputs(result);
  } else {
    json["error"] = result.error;
  }
  fmt::print("{}\n", to_text(json, -1));
}

void print_json(const BenchResult& result) {
  print({{"threads", result.threads},
         {"runs", result.runs},
         {"load_ms", 1e3 * result.load_seconds},
         {"device_start_ms", 1e3 * result.device_seconds},
         {"first_result_ms", 1e3 * (result.load_seconds + result.first_run_seconds)},
         {"min_ms", 1e3 * result.min_seconds},
         {"median_ms", 1e3 * result.median_seconds},
         {"p90_ms", 1e3 * result.p90_seconds},
         {"p99_ms", 1e3 * result.p99_seconds},
         {"peak_memory_bytes", result.peak_memory_bytes}});
}

void print_json(const InspectResult& result) {
  Json json = {{"inputs", describe_ports(result.inputs, result)},
               {"outputs", describe_ports(result.outputs, result)},
               {"operators", result.operators}};
  if (result.plan) json["plan"] = describe(*result.plan);
  print(json);
}

void print_json(const ProfileResult& result) { print(describe(result)); }

std::string to_chrome_trace(const ProfileResult& result) {
  Json events =
      Json::array({{{"ph", "M"}, {"name", "process_name"}, {"pid", 1}, {"args", {{"name", result.model}}}}});
  std::map<std::string, std::size_t> tracks;
  // In whole nanoseconds, since viewers take slices that overlap by a rounding error for nested ones.
  double now = 0;
  for (const unstable::StepReport& step : result.plan.steps) {
    const auto [track, is_new] = tracks.try_emplace(step.backend, tracks.size() + 1);
    if (is_new)
      events.push_back({{"ph", "M"},
                        {"name", "thread_name"},
                        {"pid", 1},
                        {"tid", track->second},
                        {"args", {{"name", step.backend}}}});
    const double length = std::round(1e9 * step.seconds);
    events.push_back({{"ph", "C"},
                      {"name", "workspace"},
                      {"pid", 1},
                      {"ts", now / 1e3},
                      {"args", {{"bytes", step.live_bytes}}}});
    events.push_back({{"ph", "X"},
                      {"name", step.nodes.empty() ? step.kernel : step.nodes.front()},
                      {"cat", step.backend},
                      {"pid", 1},
                      {"tid", track->second},
                      {"ts", now / 1e3},
                      {"dur", length / 1e3},
                      {"args", describe(step)}});
    now += length + 1;
  }
  return to_text({{"displayTimeUnit", "ms"}, {"traceEvents", std::move(events)}}, 1);
}

std::string to_html(const ProfileResult& result) {
  std::string data;
  // So that no name can end the script element.
  for (const char character : to_text(describe(result), -1))
    data += character == '<' ? "\\u003c" : std::string(1, character);
  constexpr std::string_view placeholder = "{\"profile\": \"goes here\"}";
  std::string page(embedded_files.front().second);
  return page.replace(page.find(placeholder), placeholder.size(), data);
}

void print_json(const CheckResult& result) {
  Json outputs = Json::array();
  for (const auto& [name, difference] : result.outputs)
    outputs.push_back({{"name", name}, {"difference", describe(difference)}});
  print({{"passed", result.passed},
         {"failure", result.failure},
         {"backends", describe(result.backends)},
         {"first_wrong", or_null(result.first_wrong)},
         {"first_drift", or_null(result.first_drift)},
         {"first_not_finite", or_null(result.first_not_finite)},
         {"outputs", std::move(outputs)},
         {"values", describe(result.values)}});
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
