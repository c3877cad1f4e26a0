#include "io/result_form.hpp"

#include "tiles/text.hpp"

namespace tileinv {

std::unique_ptr<OutputFile> open_output(const std::string& name, const ResultForm& form,
                                        const Options& options) {
    const auto is_all = [&](const ResultAxis& axis, ResultAxis::Lines lines) {
        return axis.input == form.model && axis.lines == lines && axis.chosen.empty();
    };
    const bool is_inverse = form.model != nullptr && form.axes > 1 &&
                            is_all(form.row_axis, ResultAxis::Lines::columns) &&
                            is_all(form.column_axis, ResultAxis::Lines::rows);
    // Any other result follows MATLAB's order in its files. An inverse is the same either way round.
    const bool for_matlab = !is_inverse && form.model != nullptr && Location(name).file.extension() == ".mat";
    const Layout layout = for_matlab || form.axes == 1 ? Layout::column_major
                          : form.model != nullptr      ? form.model->layout
                                                       : options.file_layout.value_or(Layout::row_major);
    const bool by_rows = layout == Layout::row_major;
    const MatrixInfo info{.rows = by_rows ? form.columns : form.rows,
                          .columns = (by_rows ? form.rows : form.columns) * form.members,
                          .type = form.type,
                          .layout = layout,
                          .label = name};
    const h5::Lock lock;
    Convention convention(name, info, form.axes, form.members, form.model, is_inverse);
    return std::make_unique<OutputFile>(convention, info, form.inputs, options);
}

std::unique_ptr<OutputFile> open_own_output(const std::string& name, const std::string& dataset,
                                            const MatrixInfo& matrix, const std::vector<fs::path>& inputs,
                                            const Options& options, std::function<void(hid_t)> add_objects) {
    const h5::Lock lock;
    Convention convention(name, matrix, 2, 1, nullptr, false);
    convention.location.dataset = dataset;
    convention.add_objects = std::move(add_objects);
    return std::make_unique<OutputFile>(convention, matrix, inputs, options);
}

} // namespace tileinv
