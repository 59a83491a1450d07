// ulna._native: the part of the Python package that calls the library.
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "ulna/error.h"
#include "ulna/load.h"
#include "ulna/unstable/report.h"
#include "ulna/version.h"

namespace ulna::python {
namespace {

namespace nb = nanobind;
using namespace nb::literals;

struct PythonSession {
  /// The model's bytes, if it was loaded from memory. First, so that they outlive the session.
  nb::object bytes;
  Session session;
};

const char* name_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::invalid_model: return "invalid_model";
    case ErrorKind::unsupported: return "unsupported";
    case ErrorKind::invalid_argument: return "invalid_argument";
    case ErrorKind::limit: return "limit";
    case ErrorKind::device: return "device";
    case ErrorKind::io: return "io";
    case ErrorKind::cancelled: return "cancelled";
  }
  return "";
}

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type = nb::module_::import_("ulna._types").attr("Error");
    PyErr_SetObject(type.ptr(), type(to_text(error.what()), name_of(error.kind())).ptr());
  }
}

template <typename Function>
auto without_gil(const Function& function) {
  const nb::gil_scoped_release released;
  return function();
}

template <typename Range>
nb::tuple tuple_of(const Range& range) {
  return nb::tuple(nb::cast(std::vector(range.begin(), range.end())));
}

nb::list describe(std::span<const Port> ports) {
  const nb::object make_port = nb::module_::import_("ulna._types").attr("make_port");
  nb::list described;
  for (const auto& [name, type] : ports) {
    described.append(make_port(to_text(name), numpy_name(type.dtype),
                               type.shape.has_rank() ? nb::object(tuple_of(type.shape)) : nb::none(),
                               tuple_of(type.quantization.scales()),
                               tuple_of(type.quantization.zero_points())));
  }
  return described;
}

nb::dict describe(const unstable::PlanReport& plan) {
  nb::list steps;
  for (const unstable::StepReport& step : plan.steps) {
    nb::list nodes;
    for (const std::string& node : step.nodes) nodes.append(to_text(node));
    nb::dict entry;
    entry["backend"] = step.backend;
    entry["kernel"] = step.kernel;
    entry["nodes"] = nodes;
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
  report["notes"] = plan.notes;
  return report;
}

PythonSession open(const nb::object& model, std::vector<std::string> backends, int threads,
                   Precision precision, bool strict, std::string signature) {
  const Options options{std::move(backends), threads, precision, strict};
  const LoadOptions load_options{std::move(signature)};
  if (nb::isinstance<nb::bytes>(model)) {
    const auto bytes = nb::borrow<nb::bytes>(model);
    const std::span view(static_cast<const std::byte*>(bytes.data()), bytes.size());
    return {model, without_gil([&] { return Session(load(view, load_options), options); })};
  }
  const auto path = nb::cast<std::filesystem::path>(model);
  return {nb::none(), without_gil([&] { return Session(load(path, load_options), options); })};
}

nb::list run(const PythonSession& self, const nb::args& values, const std::optional<nb::list>& out) {
  const BorrowedArrays inputs(self.session.inputs(), values);
  if (out) {
    const BorrowedArrays outputs(self.session.outputs(), *out);
    without_gil([&] { self.session.run(inputs.tensors(), outputs.tensors()); });
    return *out;
  }
  nb::list arrays;
  for (Tensor& output : without_gil([&] { return self.session.run(inputs.tensors()); })) {
    arrays.append(to_array(std::move(output)));
  }
  return arrays;
}

void define_session(nb::module_& module) {
  nb::class_<PythonSession>(module, "Session", "A model that is ready to run. `ulna.load` makes one.")
      .def("run", run, "inputs"_a, "out"_a = nb::none(),
           "Runs the model on NumPy arrays, given by position or in one dict by name, and returns a list of "
           "its outputs, which are written into the list `out` if that is given. Many threads may call it at "
           "once.")
      .def_prop_ro("inputs", [](const PythonSession& self) { return describe(self.session.inputs()); })
      .def_prop_ro("outputs", [](const PythonSession& self) { return describe(self.session.outputs()); })
      .def(
          "reset_state", [](PythonSession& self) { self.session.reset_state(); },
          nb::call_guard<nb::gil_scoped_release>(),
          "Returns the model's variables and recurrent state to their first values.")
      .def(
          "clone",
          [](const PythonSession& self) {
            return PythonSession{self.bytes, without_gil([&] { return self.session.clone(); })};
          },
          "A session with fresh state that shares this one's weights.");
  nb::enum_<Precision>(module, "Precision")
      .value("fp32", Precision::fp32)
      .value("fp16", Precision::fp16)
      .value("bf16", Precision::bf16);
  module.def("open", open, "model"_a, "backends"_a, "threads"_a, "precision"_a, "strict"_a, "signature"_a);
}

void define_reports(nb::module_& module) {
  module.def("plan", [](const PythonSession& self, const nb::args& values) {
    const BorrowedArrays inputs(self.session.inputs(), values);
    return describe(without_gil([&] { return unstable::plan(self.session, inputs.tensors()); }));
  });
  module.def("profile", [](const PythonSession& self, int runs, const nb::args& values) {
    const BorrowedArrays inputs(self.session.inputs(), values);
    return describe(without_gil([&] { return unstable::profile(self.session, inputs.tensors(), runs); }));
  });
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
  nanobind::register_exception_translator(ulna::python::translate_error);
  module.attr("version") = std::string(ulna::version());
  ulna::python::define_session(module);
  ulna::python::define_reports(module);
}
