#include "io/output.hpp"

#include "tiles/text.hpp"

#include <fcntl.h>

namespace tileinv {

OutputFile::OutputFile(fs::path path, const MatrixInfo& matrix, const Options& options)
    : RawMatrix(matrix, nullptr, 0), path_(std::move(path)), overwrite_(options.overwrite) {
    std::error_code error;
    path_ = fs::is_symlink(path_, error) ? fs::weakly_canonical(path_) : path_;
    partial_ = with_ending(path_, ".tileinv-partial");
    if (path_.filename().empty() || !fs::is_directory(folder_of(path_), error)) {
        fail<InputError>("cannot write {}: name a file in a folder that exists", path_.string());
    }
}

void OutputFile::require_free(const std::vector<fs::path>& inputs) const {
    std::error_code error;
    for (const fs::path& file : inputs) {
        if ((fs::equivalent(file, path_, error) && !adds_to_file()) ||
            fs::equivalent(file, partial_, error)) {
            fail<InputError>("{} is an input, and is never overwritten: name another file for the output",
                             file.string());
        }
    }
    refuse_if_taken();
}

OutputFile::~OutputFile() {
    if (owns_partial_ && !keeps_partial_) {
        const Remover partial(partial_);
    }
}

void OutputFile::refuse_if_taken() const {
    const std::string shown = path_.string();
    std::error_code error;
    if (!fs::exists(path_, error)) {
        return;
    }
    if (!fs::is_regular_file(path_, error)) {
        fail<InputError>("{} is not a regular file: name another output", shown);
    }
    if (!overwrite_ && !adds_to_file()) {
        fail<InputError>("{} exists: name another output, or say --overwrite", shown);
    }
    if (!fs::is_empty(path_, error)) {
        require_nothing_lost();
    }
}

void OutputFile::refuse_other_data(const std::string& what) const {
    fail<InputError>("{} holds other data ({}), so --overwrite leaves it: name another output",
                     path_.string(), what);
}

std::vector<DiskNeed> OutputFile::needs() const {
    return {{"the output", partial_, value_bytes() + metadata_allowance}};
}

void OutputFile::lock() {
    if (owns_partial_) {
        return;
    }
    file_ = File::locked(partial_);
    owns_partial_ = true;
    file_->take_access_of(path_);
}

Index OutputFile::reserve(int threads) {
    if (reserved_) {
        return offset_;
    }
    const Index bytes = value_bytes() + metadata_allowance;
    threads > 0 && is_in_ram(folder_of(partial_)) ? file_->reserve_mapped(bytes, threads)
                                                  : file_->reserve(bytes);
    offset_ = start();
    reserved_ = true;
    return offset_;
}

void OutputFile::join(Index offset) {
    file_ = std::make_shared<File>(partial_, O_RDWR);
    offset_ = offset;
}

void OutputFile::save(const File& whole) const {
    whole.take_access_of(path_);
    whole.sync();
}

void OutputFile::put_in_place(const fs::path& whole, std::error_code& error) const {
    fs::rename(whole, path_, error);
}

void OutputFile::take_name(const fs::path& whole) {
    std::string obstacle;
    std::error_code error;
    try {
        refuse_if_taken();
        put_in_place(whole, error);
        obstacle = error ? fmt::format("could not rename {} to {}: {}", whole.string(), path_.string(),
                                       error.message())
                         : "";
    } catch (const Error& taken) {
        obstacle = taken.what();
    }
    if (obstacle.empty()) {
        return;
    }
    // The result is whole and checked, so it stays, under a name that no later run takes.
    fs::path kept = with_ending(path_, ".tileinv-result");
    for (int count = 2; fs::exists(fs::symlink_status(kept, error)); ++count) {
        kept = path_.string() + fmt::format(".tileinv-result{}", count);
    }
    fs::rename(whole, kept, error);
    owns_partial_ = whole != partial_;
    fail<ResourceError>("{}. The finished result is in {}", obstacle, (error ? whole : kept).string());
}

std::string OutputFile::publish(const Report* report, int threads) {
    const auto [whole, remark] = finish(report, threads);
    take_name(whole);
    owns_partial_ = whole != partial_;
    keeps_partial_ = false;
    sync_folder(folder_of(path_));
    return remark;
}

} // namespace tileinv
