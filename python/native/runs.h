#pragma once

#include <nanobind/nanobind.h>

namespace stoker::python {

/// Adds train(), evaluate() and export().
void define_runs(nanobind::module_& module);

}  // namespace stoker::python
