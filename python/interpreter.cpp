#include "interpreter.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "settings.h"
#include "ulna/unstable/tflite_contents.h"

namespace ulna::python {
namespace {

namespace nb = nanobind;
using Contents = unstable::TfliteContents;

void define_tables(nb::class_<Contents>& contents) {
  nb::class_<Contents::Level>(contents, "Level")
      .def_ro("is_sparse", &Contents::Level::is_sparse)
      .def_ro("dense_size", &Contents::Level::dense_size)
      .def_ro("segments", &Contents::Level::segments)
      .def_ro("indices", &Contents::Level::indices);
  nb::class_<Contents::Tensor>(contents, "Tensor")
      .def_prop_ro("name", [](const Contents::Tensor& self) { return to_text(self.name); })
      .def_ro("type", &Contents::Tensor::type)
      .def_ro("shape", &Contents::Tensor::shape)
      .def_ro("shape_signature", &Contents::Tensor::shape_signature)
      .def_ro("scales", &Contents::Tensor::scales)
      .def_ro("zero_points", &Contents::Tensor::zero_points)
      .def_ro("quantized_dimension", &Contents::Tensor::quantized_dimension)
      .def_ro("block_size", &Contents::Tensor::block_size)
      .def_ro("is_variable", &Contents::Tensor::is_variable)
      .def_ro("traversal_order", &Contents::Tensor::traversal_order)
      .def_ro("block_map", &Contents::Tensor::block_map)
      .def_ro("levels", &Contents::Tensor::levels)
      .def("content",
           [](const Contents::Tensor& self) { return nb::bytes(self.bytes.data(), self.bytes.size()); });
  nb::class_<Contents::Operator>(contents, "Operator")
      .def_prop_ro("name", [](const Contents::Operator& self) { return to_text(self.name); })
      .def_ro("inputs", &Contents::Operator::inputs)
      .def_ro("outputs", &Contents::Operator::outputs);
  nb::class_<Contents::Subgraph>(contents, "Subgraph")
      .def_ro("tensors", &Contents::Subgraph::tensors)
      .def_ro("operators", &Contents::Subgraph::operators)
      .def_ro("inputs", &Contents::Subgraph::inputs)
      .def_ro("outputs", &Contents::Subgraph::outputs)
      .def_ro("has_variable_tensors", &Contents::Subgraph::has_variable_tensors)
      .def_ro("has_resource_variables", &Contents::Subgraph::has_resource_variables)
      .def_ro("changes_variables", &Contents::Subgraph::changes_variables);
  nb::class_<Contents::Signature>(contents, "Signature")
      .def_ro("key", &Contents::Signature::key)
      .def_ro("subgraph", &Contents::Signature::subgraph)
      .def_ro("inputs", &Contents::Signature::inputs)
      .def_ro("outputs", &Contents::Signature::outputs);
}

/// The keywords of `ulna.load` that the delegate's options stand for.
nb::dict delegate_keywords(const std::map<std::string, std::string>& given) {
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : given) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
  const Options options = delegate::parse_settings(keys, values).options;
  nb::dict keywords;
  keywords["backends"] = options.backends;
  keywords["threads"] = options.threads;
  keywords["precision"] = nb::cast(options.precision).attr("name");
  keywords["tuning"] = nb::cast(options.opencl.tuning).attr("name");
  return keywords;
}

}  // namespace

void define_interpreter_parts(nb::module_& module) {
  nb::class_<Contents> contents(module, "TfliteContents");
  define_tables(contents);
  contents
      .def(
          "__init__",
          [](Contents* self, const nb::bytes& model) {
            new (self) Contents({static_cast<const std::byte*>(model.data()), model.size()});
          },
          nb::keep_alive<1, 2>())
      .def("subgraph_count", &Contents::subgraph_count)
      .def("subgraph", &Contents::subgraph)
      .def("tensor", &Contents::tensor, nb::keep_alive<0, 1>())
      .def("operation", &Contents::operation)
      .def("signatures", &Contents::signatures);
  module.def("delegate_keywords", delegate_keywords);
}

}  // namespace ulna::python
