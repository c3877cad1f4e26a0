// The labels of pandas frames and series, in the "fixed" format of `to_hdf`.
#pragma once

#include "io/hdf5/reader.hpp"
#include "io/result_form.hpp"

namespace tileinv {

/// As text. There are none unless `input` is pandas', and its labels are text, numbers or times.
Labels pandas_labels(const Hdf5Input& input, LineKind lines);

/// Makes `group`, which holds `values`, a frame or a series with the result's labels.
void wrap_for_pandas(hid_t group, hid_t values, const ResultForm& form, Layout layout);

} // namespace tileinv
