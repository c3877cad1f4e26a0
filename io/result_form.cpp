#include "io/result_form.hpp"

#include "io/hdf5/reader.hpp"
#include "io/hdf5/writer.hpp"
#include "io/numpy/writer.hpp"
#include "io/text/writer.hpp"
#include "tiles/text.hpp"

#include <numeric>
#include <set>

namespace tileinv {

namespace {

enum class OutputFormat { hdf5, matlab, npy, text };

OutputFormat format_of(const Location& location) {
    static const std::set<std::string> of_others{
        ".arrow",  ".bin", ".bz2",  ".cov", ".dat",  ".feather", ".fit", ".fits",
        ".fts",    ".gz",  ".json", ".mm",  ".mtx",  ".npz",     ".ods", ".parquet",
        ".pickle", ".pkl", ".pt",   ".raw", ".rda",  ".rdata",   ".rds", ".safetensors",
        ".tab",    ".xls", ".xlsx", ".xz",  ".zarr", ".zip",     ".zst"};
    const std::string extension = location.extension();
    if (of_others.contains(extension)) {
        fail<InputError>(
            "cannot write {}: {} files are not written. End its name in .h5, .mat, .npy, .csv, .tsv or .txt",
            location.file.string(), extension);
    }
    if (extension == ".csv" || extension == ".tsv" || extension == ".txt") {
        return OutputFormat::text;
    }
    return extension == ".npy"   ? OutputFormat::npy
           : extension == ".mat" ? OutputFormat::matlab
                                 : OutputFormat::hdf5;
}

/// The one in which the format's own tool shows the result the right way round.
Layout layout_for(OutputFormat format, const ResultForm& form, const Options& options) {
    if (form.axes == 1 || format == OutputFormat::matlab) {
        return Layout::column_major;
    }
    if (format == OutputFormat::hdf5) {
        return hdf5_layout_for(form.model, options);
    }
    const bool either = format == OutputFormat::npy && form.axes == 2 && form.model != nullptr;
    return either ? form.model->layout : Layout::row_major;
}

void refuse_hdf5_features(const Location& location, const Options& options) {
    const char* feature = !location.dataset.empty() ? "a dataset's name"
                          : options.append          ? "--append"
                          : options.compress        ? "--compress"
                                                    : nullptr;
    if (feature != nullptr) {
        fail<InputError>("{} is for an HDF5 or .mat output, not for {}", feature, location.file.string());
    }
}

} // namespace

Layout hdf5_layout_for(const InputFile* model, const Options& options) {
    return dynamic_cast<const Hdf5Input*>(model) != nullptr && model->axes() > 1
               ? model->layout
               : options.file_layout.value_or(Layout::row_major);
}

std::vector<Index> ResultAxis::positions(Index length) const {
    std::vector<Index> all(chosen.empty() ? length : 0);
    std::iota(all.begin(), all.end(), 0);
    return chosen.empty() ? all : chosen;
}

Labels ResultAxis::labels(Index length) const {
    Labels found = input != nullptr ? input->labels(lines) : Labels{};
    for (Labels::Level& level : found.levels) {
        std::vector<std::string> some;
        for (const Index position : positions(length)) {
            some.push_back(level.labels.at(position));
        }
        level.labels = std::move(some);
    }
    return found;
}

std::unique_ptr<OutputFile> open_output(const std::string& name, const ResultForm& form,
                                        const Options& options) {
    const Location location(name);
    const OutputFormat format = format_of(location);
    const Layout layout = layout_for(format, form, options);
    const bool by_rows = layout == Layout::row_major;
    const MatrixInfo info{.rows = by_rows ? form.columns : form.rows,
                          .columns = (by_rows ? form.rows : form.columns) * form.members,
                          .type = form.type,
                          .layout = layout,
                          .label = name};
    std::unique_ptr<OutputFile> output;
    if (format == OutputFormat::hdf5 || format == OutputFormat::matlab) {
        output = open_hdf5_output(Convention(name, info, form, options), info, options);
    } else {
        refuse_hdf5_features(location, options);
        output = format == OutputFormat::npy ? open_npy_output(location, info, form, options)
                                             : open_text_output(location, info, form, options);
    }
    output->require_free(form.inputs);
    return output;
}

std::unique_ptr<OutputFile> open_own_output(const std::string& name, const std::string& dataset,
                                            const MatrixInfo& matrix, const std::vector<fs::path>& inputs,
                                            const Options& options, const std::string& group,
                                            std::function<void(hid_t)> add_objects) {
    if (format_of(Location(name)) != OutputFormat::hdf5 || options.append) {
        fail<InputError>("cannot write {}: this result takes an HDF5 file of its own. {}", name,
                         options.append ? "Leave out --append" : "End its name in .h5");
    }
    Convention convention(name, matrix, {}, options);
    convention.location.dataset = dataset;
    convention.own_group = group;
    convention.add_objects = std::move(add_objects);
    std::unique_ptr<OutputFile> output = open_hdf5_output(convention, matrix, options);
    output->require_free(inputs);
    return output;
}

} // namespace tileinv
