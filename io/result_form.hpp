#pragma once

#include "io/input.hpp"
#include "io/output.hpp"

namespace tileinv {

/// The lines of an input that one axis of a result stands for, and takes its labels from.
struct ResultAxis {
    using Lines = LineKind;

    const InputFile* input = nullptr;
    Lines lines = Lines::rows;      ///< in the user's terms
    std::vector<Index> chosen = {}; ///< empty for all of them

    /// Of the result's `length` lines. There are no levels if the input has no labels.
    Labels labels(Index length) const;
    /// Where those lines are in the input.
    std::vector<Index> positions(Index length) const;
};

/// What a file needs to know of a result beside its values. Sizes are the user's, and a stack's are a
/// member's.
struct ResultForm {
    Index rows = 0;
    Index columns = 0;
    Scalar type = Scalar::float64;
    int axes = 2; ///< as InputFile's
    Index members = 1;
    /// The input that it is named, spelled and laid out like, where its format allows.
    const InputFile* model = nullptr;
    ResultAxis row_axis = {};
    ResultAxis column_axis = {};
    /// All files that the job reads. None is ever overwritten.
    std::vector<fs::path> inputs = {};
};

/// HDF5 has no axis order of its own. The tool that wrote an HDF5 `model` is taken to read the result, and
/// otherwise h5py. `model` may be null.
Layout hdf5_layout_for(const InputFile* model, const Options& options);

/// Refuses a name that is taken, but writes nothing yet. The extension chooses the format, and the output has
/// the layout that its format needs.
std::unique_ptr<OutputFile> open_output(const std::string& name, const ResultForm& form,
                                        const Options& options);

/// Likewise for an HDF5 file of tileinv's own, with `matrix` as its contiguous `dataset`. `add_objects` adds
/// the rest, in `group`, when it is published.
std::unique_ptr<OutputFile> open_own_output(const std::string& name, const std::string& dataset,
                                            const MatrixInfo& matrix, const std::vector<fs::path>& inputs,
                                            const Options& options, const std::string& group,
                                            std::function<void(hid_t file)> add_objects);

} // namespace tileinv
