#include "io/numpy/writer.hpp"

#include "io/numpy/header.hpp"

#include <fcntl.h>

namespace tileinv {

namespace {

class NpyOutput final : public OutputFile {
public:
    NpyOutput(const fs::path& path, const MatrixInfo& matrix, const Options& options, std::string header)
        : OutputFile(path, matrix, options), header_(std::move(header)) {}

private:
    void require_nothing_lost() const override {
        if (File(path(), O_RDONLY).read_up_to(0, std::ssize(npy_signature)) != npy_signature) {
            refuse_other_data("not a NumPy array");
        }
    }

    Index start() override { return std::ssize(header_); }

    Finished finish(const Report* /*report*/, int /*threads*/) override {
        file_->write(0, header_.data(), std::ssize(header_));
        file_->resize(offset_ + value_bytes());
        save(*file_);
        return {partial(), ""};
    }

    std::string header_;
};

} // namespace

std::unique_ptr<OutputFile> open_npy_output(const Location& location, const MatrixInfo& matrix,
                                            const ResultForm& form, const Options& options) {
    const std::vector<Index> shape = form.axes == 1   ? std::vector{form.rows}
                                     : form.axes == 2 ? std::vector{form.rows, form.columns}
                                                      : std::vector{form.members, form.rows, form.columns};
    const bool fortran_order = form.axes == 2 && matrix.layout == Layout::column_major;
    return std::make_unique<NpyOutput>(location.file, matrix, options,
                                       npy_header(form.type, shape, fortran_order));
}

} // namespace tileinv
