// The extension module tileinv._core, whose types python/tileinv/_core.pyi declares.
#pragma once

#include "api/shared_jobs.hpp"

#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/complex.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace tileinv::python {

namespace nb = nanobind;

/// An operand or a result, wherever it lies.
struct BoundMatrix {
    std::shared_ptr<Matrix> matrix;
    int axes = 2;
    Index members = 1;
    OutputFile* output = nullptr; ///< the same as `matrix`, if it is one
};

/// Options, and the Python callables that stand in for their callbacks.
struct BoundOptions : Options {
    nb::object on_progress = nb::none();
    nb::object on_notice = nb::none();
};

/// Messages hold file names, which need not be UTF-8.
inline nb::object text_of(const std::string& text) {
    return nb::steal(PyUnicode_DecodeFSDefault(text.c_str()));
}
inline std::string name_of(const nb::bytes& name) { return {name.c_str(), name.size()}; }

void bind_matrices(nb::module_& module);
/// Options, reports and their enumerations.
void bind_values(nb::module_& module);

/// Calls `work(options)` without the GIL, which its callbacks take back to look for Ctrl-C.
template <class Work>
auto released(const BoundOptions& bound, const Work& work) {
    Options options = bound; // NOLINT(*-slicing): the callables stay with the GIL
    options.progress = [&bound](const Progress& progress) {
        const nb::gil_scoped_acquire gil;
        if (PyErr_CheckSignals() != 0) {
            throw nb::python_error();
        }
        return bound.on_progress.is_none() ||
               bound.on_progress(progress.phase, progress.fraction, progress.seconds_left).ptr() != Py_False;
    };
    if (!bound.on_notice.is_none()) {
        options.notice = [&bound](const std::string& text) {
            const nb::gil_scoped_acquire gil;
            bound.on_notice(text_of(text));
        };
    }
    const nb::gil_scoped_release release;
    return work(options);
}

} // namespace tileinv::python
