// ulna._native: the part of the Python package that calls the library.
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "gil.h"
#include "interpreter.h"
#include "runs.h"
#include "ulna/load.h"
#include "ulna/unstable/check.h"
#include "ulna/unstable/files.h"
#include "ulna/unstable/onnx_header.h"
#include "ulna/version.h"

namespace ulna::python {
namespace {

namespace nb = nanobind;
using namespace nb::literals;

template <typename Range>
nb::tuple tuple_of(const Range& range) {
  return nb::tuple(nb::cast(std::vector(range.begin(), range.end())));
}

nb::list describe(std::span<const Port> ports) {
  const nb::object make_port = imported("ulna._types", "make_port");
  nb::list described;
  for (const auto& [name, type] : ports) {
    described.append(call(make_port, to_text(name), numpy_name(type.dtype),
                          type.shape.has_rank() ? nb::object(tuple_of(type.shape)) : nb::none(),
                          tuple_of(type.quantization.scales()), tuple_of(type.quantization.zero_points())));
  }
  return described;
}

nb::list texts(std::span<const std::string> names) {
  nb::list list;
  for (const std::string& name : names) list.append(to_text(name));
  return list;
}

nb::dict describe(const unstable::PlanReport& plan) {
  nb::list steps;
  for (const unstable::StepReport& step : plan.steps) {
    nb::dict entry;
    entry["backend"] = step.backend;
    entry["kernel"] = step.kernel;
    entry["nodes"] = texts(step.nodes);
    entry["fallback_reason"] = to_text(step.fallback_reason);
    entry["operations"] = step.operations;
    entry["integer"] = step.integer;
    entry["bytes"] = step.bytes;
    entry["seconds"] = step.seconds;
    steps.append(entry);
  }
  nb::dict report;
  report["steps"] = steps;
  report["workspace_bytes"] = plan.workspace_bytes;
  report["weight_bytes"] = plan.weight_bytes;
  report["notes"] = texts(plan.notes);
  return report;
}

nb::object describe(const unstable::CheckReport& report) {
  const auto finding = [&](std::optional<std::size_t> position,
                           unstable::Difference unstable::CheckedValue::* kind) -> nb::object {
    if (!position) return nb::none();
    const unstable::CheckedValue& value = report.values[*position];
    const unstable::Difference& difference = value.*kind;
    return call(imported("ulna._types", "Finding"), nb::tuple(texts(value.step.nodes)),
                to_text(value.step.backend), to_text(value.name), difference.error, difference.allowed,
                tuple_of(difference.index), difference.actual, difference.expected);
  };
  nb::dict backends;
  for (const unstable::BackendShare& share : report.backends)
    backends[to_text(share.backend)] =
        call(imported("ulna._types", "BackendShare"), share.steps, share.nodes, share.operations);
  return call(imported("ulna._types", "CheckReport"), report.passed,
              finding(report.first_wrong, &unstable::CheckedValue::own),
              finding(report.first_drift, &unstable::CheckedValue::accumulated),
              finding(report.first_not_finite, &unstable::CheckedValue::accumulated), to_text(report.failure),
              backends);
}

/// How to make a session. The Python class keeps the bytes and the callbacks alive, where the collector of
/// cycles can see them.
struct Recipe {
  std::filesystem::path path;
  /// Once the model has been read, these stand in for whatever is then at the path.
  unstable::ModelFiles files;
  LoadOptions load_options;
  Options options;

  Graph read() const {
    return files.empty() ? load(path, load_options) : unstable::load_files(files, load_options);
  }
};

/// The views last as long as the recipe.
nb::dict files_in(const Recipe& recipe) {
  nb::dict files;
  for (const auto& [name, file] : recipe.files) {
    const char* first = reinterpret_cast<const char*>(file.bytes.data());
    files[nb::bytes(name.data(), name.size())] = checked([&] {
      return PyMemoryView_FromMemory(const_cast<char*>(first != nullptr ? first : ""), std::ssize(file.bytes),
                                     PyBUF_READ);
    });
  }
  return files;
}

/// A model's metadata, declared shapes and their denotations. None unless it is an ONNX model.
nb::object onnx_header(const nb::ndarray<const std::uint8_t, nb::c_contig>& model) {
  const std::optional<unstable::OnnxHeader> header =
      unstable::read_onnx_header(std::as_bytes(std::span(model.data(), model.size())));
  if (!header) return nb::none();
  nb::dict entries;
  for (const auto& [key, value] : header->metadata) entries[to_text(key)] = to_text(value);
  nb::dict shapes;
  nb::dict denotations;
  for (const auto& [port, dimensions] : header->shapes) {
    nb::list shape;
    nb::list meanings;
    for (const auto& [size, name, denotation] : dimensions) {
      meanings.append(to_text(denotation));
      if (size >= 0) {
        shape.append(size);
      } else {
        shape.append(name.empty() ? nb::none() : nb::object(to_text(name)));
      }
    }
    shapes[to_text(port)] = shape;
    denotations[to_text(port)] = meanings;
  }
  const nb::object metadata =
      call(imported("ulna._onnx_header", "ModelMetadata"), to_text(header->producer_name),
           to_text(header->domain), header->version, to_text(header->description),
           to_text(header->graph_name), to_text(header->graph_description), entries);
  return nb::make_tuple(metadata, shapes, denotations);
}

void make_recipe(Recipe* self, nb::handle model, std::vector<std::string> backends, int threads,
                 Precision precision, bool strict, std::string signature, std::vector<std::string> outputs,
                 const std::vector<std::filesystem::path>& plugins, std::size_t memory_limit, Tuning tuning,
                 nb::handle log, nb::handle observer, bool pairs_state_by_name,
                 std::map<std::string, std::string> state) {
  Recipe recipe{.load_options = {std::move(signature), plugins},
                .options = {.backends = std::move(backends),
                            .threads = threads,
                            .precision = precision,
                            .strict = strict,
                            .outputs = std::move(outputs),
                            .plugins = plugins,
                            .opencl = {tuning},
                            .memory_limit = memory_limit,
                            .state = {pairs_state_by_name, std::move(state)}}};
  if (nb::isinstance<nb::dict>(model)) {
    for (const auto& [key, value] : nb::borrow<nb::dict>(model)) {
      const auto name = nb::cast<nb::bytes>(key);
      const auto content = nb::cast<nb::bytes>(value);
      recipe.files[std::string(name.c_str(), name.size())].bytes = {
          static_cast<const std::byte*>(content.data()), content.size()};
    }
  } else {
    recipe.path = nb::cast<std::filesystem::path>(model);
  }
  if (!log.is_none()) {
    recipe.options.log = [log](Severity severity, std::string_view message) {
      const HeldGil held;
      // The levels of Python's logging module.
      call(log, severity == Severity::debug ? 10 : severity == Severity::info ? 20 : 30, to_text(message));
    };
  }
  if (!observer.is_none()) {
    recipe.options.observer = [observer](std::string_view node, std::string_view value,
                                         const Tensor& tensor) {
      // The tensor may be the caller's input, or be about to become an output.
      Tensor copy = Tensor::copy_of(tensor.type(), tensor.bytes());
      const HeldGil held;
      call(observer, to_text(node), to_text(value), to_array(std::move(copy)));
    };
  }
  new (self) Recipe(std::move(recipe));
}

/// None stands for an open dimension, or for a shape of which not even the rank is known.
using OpenShape = std::optional<std::vector<std::optional<std::int64_t>>>;

Recipe resized(Recipe recipe, const std::vector<OpenShape>& shapes) {
  recipe.load_options.input_shapes.clear();
  for (const OpenShape& dims : shapes) {
    Shape& shape = recipe.load_options.input_shapes.emplace_back(dims ? Shape() : Shape::unranked());
    if (!dims) continue;
    for (const std::optional<std::int64_t> size : *dims) shape.push_back(size.value_or(any));
  }
  return recipe;
}

void define_options(nb::module_& module) {
  nb::enum_<Precision>(module, "Precision")
      .value("fp32", Precision::fp32)
      .value("fp16", Precision::fp16)
      .value("bf16", Precision::bf16);
  nb::enum_<Tuning>(module, "Tuning")
      .value("none", Tuning::none)
      .value("quick", Tuning::quick)
      .value("normal", Tuning::normal)
      .value("exhaustive", Tuning::exhaustive);
  nb::enum_<Priority>(module, "Priority")
      .value("low", Priority::low)
      .value("normal", Priority::normal)
      .value("high", Priority::high);
  nb::class_<Recipe>(module, "Recipe")
      .def("__init__", make_recipe, "model"_a, "backends"_a, "threads"_a, "precision"_a, "strict"_a,
           "signature"_a, "outputs"_a, "plugins"_a, "memory_limit"_a, "tuning"_a, "log"_a.none(),
           "observer"_a.none(), "pairs_state_by_name"_a, "state"_a)
      .def("files", files_in)
      .def("overridable_inputs",
           [](const Recipe& self) { return texts(unstable::overridable_inputs(self.files.at("").bytes)); })
      .def("overriding",
           [](Recipe copy, std::vector<std::string> names) {
             copy.load_options.overridden = std::move(names);
             return copy;
           })
      .def("resized", resized)
      .def("ports",
           [](const Recipe& self) {
             const Graph graph = without_gil([&] { return self.read(); });
             return nb::make_tuple(describe(graph.inputs()), describe(graph.outputs()));
           })
      .def("operator_counts", [](const Recipe& self) { return unstable::operator_counts(self.read()); });
  module.def("onnx_header", onnx_header);
}

void define_session(nb::module_& module) {
  nb::class_<Session>(module, "Session")
      .def("__init__",
           [](Session* self, Recipe& recipe) {
             new (self) Session(without_gil([&] {
               const Graph graph = recipe.read();
               recipe.files = unstable::files_of(graph);
               return Session(graph, recipe.options);
             }));
           })
      .def("__init__",
           [](Session* self, const Session& other) {
             new (self) Session(without_gil([&] { return other.clone(); }));
           })
      .def("run", run, "inputs"_a, "out"_a = nb::none(), "timeout"_a = nb::none(),
           "Runs the model on arrays, given by position or in one dict by name, and returns a list of its "
           "outputs, which are written into the list `out` if that is given. It gives up after `timeout` "
           "seconds. Many threads may call it at once.")
      .def_prop_ro("inputs", [](const Session& self) { return describe(self.inputs()); })
      .def_prop_ro("outputs", [](const Session& self) { return describe(self.outputs()); })
      .def(
          "reset_state", [](Session& self) { without_gil([&] { self.reset_state(); }); },
          "Returns the state, and the model's own variables, to their first values.");
  nb::class_<Flag>(module, "Flag")
      .def(nb::init())
      .def_prop_rw(
          "is_set", [](const Flag& self) { return self.is_set.load(); },
          [](Flag& self, bool is_set) { self.is_set = is_set; });
  module.def("run_until", run_until, "session"_a, "inputs"_a, "stop"_a);
  module.def("submit", submit, "session"_a, "inputs"_a, "priority"_a, "timeout"_a.none(), "done"_a);
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(stop_submitted_runs));
  Py_AtExit(wait_for_working_threads);
}

void define_reports(nb::module_& module) {
  module.def("plan", [](const Session& self, const nb::args& values) {
    const BorrowedArrays inputs(self.inputs(), values);
    return describe(without_gil([&] { return unstable::plan(self, inputs.tensors()); }));
  });
  module.def("profile", [](const Session& self, int runs, const nb::args& values) {
    const BorrowedArrays inputs(self.inputs(), values);
    return describe(without_gil([&] { return unstable::profile(self, inputs.tensors(), runs); }));
  });
  module.def(
      "check",
      [](const Session& self, const Recipe& recipe, const nb::tuple& values,
         std::optional<double> tolerance) {
        const BorrowedArrays inputs(self.inputs(), values);
        return describe(without_gil(
            [&] { return unstable::check(recipe.read(), recipe.options, inputs.tensors(), tolerance); }));
      },
      "session"_a, "recipe"_a, "inputs"_a, "tolerance"_a.none());
  module.def("readable_operators", unstable::readable_operators);
  module.def("measure_limits", [] {
    const unstable::MachineLimits limits = without_gil(unstable::measure_limits);
    nb::dict report;
    report["fp32_operations_per_second"] = limits.fp32_operations_per_second;
    report["int8_operations_per_second"] = limits.int8_operations_per_second;
    report["bytes_per_second"] = limits.bytes_per_second;
    return report;
  });
}

}  // namespace
}  // namespace ulna::python

NB_MODULE(_native, module) {  // NOLINT: the macro's code is nanobind's
  nanobind::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const ulna::Error& error) {
      const nanobind::object exception = ulna::python::to_exception(error);
      PyErr_SetObject(exception.type().ptr(), exception.ptr());
    }
  });
  // A daemon thread keeps its session to the end, which is no fault.
  nanobind::set_leak_warnings(false);
  module.attr("version") = std::string(ulna::version());
  ulna::python::define_options(module);
  ulna::python::define_session(module);
  ulna::python::define_reports(module);
  ulna::python::define_interpreter_parts(module);
}
