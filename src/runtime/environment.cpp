#include "runtime/environment.h"

#include "backends/cpu/cpu.h"
#include "backends/cpu/kernels/dispatch.h"
#include "backends/opencl/opencl.h"
#include "backends/plugin/hosted.h"
#include "backends/plugin/plugin.h"
#include "backends/reference/reference.h"
#include "backends/tosa/backend.h"
#include "core/cpus.h"
#include "ulna/unstable/report.h"

namespace ulna {
namespace {

struct BuiltIn {
  std::string_view name;
  std::string_view description;
  /// Is given the name as the user wrote it.
  std::unique_ptr<compiler::Backend> (*make)(const std::string& name, const Options& options);
  void (*add_variants)(unstable::BackendReport& report) = nullptr;
  bool is_fallback = true;
  /// Whether "name:N" picks one of its variants.
  bool is_numbered = false;
};

void add_instruction_sets(unstable::BackendReport& report) {
  for (const cpu::Kernels& kernels : cpu::available_kernels()) report.variants.emplace_back(kernels.isa);
  report.chosen_variant = cpu::chosen_kernels().isa;
}

void add_opencl_devices(unstable::BackendReport& report) {
  try {
    for (const std::string& name : opencl::device_names())
      report.variants.push_back(text("opencl:{} {}", report.variants.size(), name));
    report.chosen_variant = report.variants.front();
  } catch (const Error& error) {
    report.description += text(", not available: {}", error.what());
  }
}

/// In the order in which nodes fall back.
constexpr std::array built_ins{
    BuiltIn{"cpu", "vector kernels on every core",
            [](const std::string&, const Options&) {
              return cpu::make_backend(cpu::chosen_kernels(), own_cpus().are_mixed);
            },
            add_instruction_sets},
    BuiltIn{"reference", "plain loops that define each operator",
            [](const std::string&, const Options&) { return reference::make_backend(); }},
    BuiltIn{
        "opencl", "generated kernels on a GPU",
        [](const std::string& name, const Options& options) { return opencl::make_backend(name, options); },
        add_opencl_devices, false, true},
    BuiltIn{
        "tosa", "Arm's TOSA reference model",
        [](const std::string&, const Options&) { return tosa::make_backend(); },
        [](unstable::BackendReport& report) { report.description += ", " + tosa::describe_installation(); },
        false},
};

}  // namespace

runtime::Environment::Environment(Options options, std::vector<std::unique_ptr<compiler::Backend>> own)
    : options_(std::move(options)),
      memory_(options_.memory_limit, options_.allocator, [this] { return plans_.evict_oldest(); }),
      weights_(memory_) {
  require_argument(options_.threads >= 0, "the number of threads cannot be {}", options_.threads);
  require_argument(!options_.backends.empty(), "at least one backend must be named");
  options_.threads = unstable::threads_for(options_);
  for (const abi::Library& library : abi::open_all(options_.plugins)) {
    const std::string_view name = library->name;
    const bool is_taken = std::ranges::count(built_ins, name, &BuiltIn::name) > 0 ||
                          std::ranges::any_of(own, [&](const auto& other) { return other->name() == name; });
    require_argument(!is_taken, "a plug-in is called '{}', as another backend is", name);
    own.push_back(plugin::make_backend(library));
  }
  std::vector<std::string> choices;
  choices.reserve(built_ins.size() + own.size());
  for (const BuiltIn& built_in : built_ins) choices.emplace_back(built_in.name);
  for (const auto& backend : own) choices.emplace_back(backend->name());
  // It is not among the choices, since no file has nodes for it.
  if (std::ranges::count(options_.backends, plugin::hosted_backend) > 0)
    own.push_back(plugin::make_hosted_backend());
  for (const std::string& name : options_.backends) {
    const auto given =
        std::ranges::find_if(own, [&](const auto& backend) { return backend && backend->name() == name; });
    if (given != own.end()) {
      backends_.push_back(std::move(*given));
      continue;
    }
    const auto* found = std::ranges::find_if(built_ins, [&](const BuiltIn& built_in) {
      return built_in.name == (built_in.is_numbered ? name.substr(0, name.find(':')) : name);
    });
    require_argument(found != built_ins.end(), "there is no backend '{}'; the choices are {}", name,
                     join(choices));
    backends_.push_back(found->make(name, options_));
  }
  named_backends_ = backends_.size();
  const bool names_opencl = std::ranges::any_of(
      options_.backends, [](const std::string& name) { return name.starts_with("opencl"); });
  if (!names_opencl && (options_.opencl.tuning != Tuning::none || options_.opencl.queue != nullptr))
    log(Severity::warning, "the OpenCL options have no effect without the backend opencl");
  for (const BuiltIn& built_in : built_ins) {
    if (built_in.is_fallback && std::ranges::count(options_.backends, built_in.name) == 0)
      backends_.push_back(built_in.make(std::string(built_in.name), options_));
  }
  // After the reference, all that is left for a plug-in that the user did not name is its custom operators.
  for (auto& backend : own) {
    if (backend) backends_.push_back(std::move(backend));
  }
}

compiler::CompileContext runtime::Environment::compile_context() const {
  const std::scoped_lock lock(mutex_);
  return {options_, weights_, lean_, overflowed_};
}

void runtime::Environment::keep_in_fp32(const std::string& node) const {
  std::unique_lock lock(mutex_);
  const bool is_first = overflowed_.size() == 0;
  overflowed_ = overflowed_.with(node);
  overflows_ = overflowed_.size();
  const std::string message = text("{} overflowed fp16, so from now on it is computed in fp32", node);
  if (is_first) overflow_warning_ = message;
  lock.unlock();
  while (plans_.evict_oldest()) {
  }
  log(is_first ? Severity::warning : Severity::info, message);
}

std::optional<std::string> runtime::Environment::take_overflow_warning() const {
  if (overflows_ == 0) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  return std::exchange(overflow_warning_, std::nullopt);
}

bool runtime::Environment::try_going_lean() const {
  if (!memory_.is_limited() || lean_.exchange(true)) return false;
  weights_.clear();
  while (plans_.evict_oldest()) {
  }
  log(Severity::info, "the memory limit is tight, so leaner kernels are used");
  return true;
}

void runtime::Environment::log(Severity severity, const std::string& message) const {
  if (!options_.log) return;
  if (severity == Severity::warning) {
    // Messages can name shapes, of which there may be no end.
    constexpr std::size_t most_warnings = 1000;
    const std::scoped_lock lock(mutex_);
    if (warnings_.size() == most_warnings || !warnings_.insert(message).second) return;
  }
  options_.log(severity, message);
}

int unstable::threads_for(const Options& options) {
  const Cpus cpus = own_cpus();
  return options.threads == 0 ? cpus.big : std::min(options.threads, cpus.usable);
}

std::vector<unstable::BackendReport> unstable::backends() {
  std::vector<BackendReport> reports;
  for (const BuiltIn& built_in : built_ins) {
    reports.push_back({std::string(built_in.name), std::string(built_in.description), {}, {}});
    if (built_in.add_variants != nullptr) built_in.add_variants(reports.back());
  }
  return reports;
}

}  // namespace ulna
