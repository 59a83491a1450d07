// What the stand-in for LiteRT's interpreter needs: a TFLite file's tables, and Arm NN's delegate options.
#pragma once

#include <nanobind/nanobind.h>

namespace ulna::python {

void define_interpreter_parts(nanobind::module_& module);

}  // namespace ulna::python
