#pragma once

#include "io/convention.hpp"

namespace tileinv {

/// A result on its way to a file. The values go to FILE.tileinv-partial, which takes the real name only when
/// it is whole. HDF5's metadata is made apart and copied in last, so a killed run leaves none to be damaged.
class OutputFile final : public RawMatrix {
public:
    /// Refuses a name that is taken, but writes nothing yet.
    OutputFile(const Convention& convention, const MatrixInfo& matrix, const std::vector<fs::path>& inputs,
               const Options& options);
    ~OutputFile() override;

    bool durable() const override { return true; }
    const fs::path& path() const { return path_; }
    std::vector<DiskNeed> needs() const;
    /// Whether MATLAB will show it transposed from how the input was read.
    bool flips_in_matlab() const { return convention_.matlab && layout == Layout::row_major; }

    /// Takes the partial file, with what an earlier run left in it.
    void lock();
    /// Reserves its space, and returns the offset of its values. With `threads`, a file in a RAM file system
    /// is mapped.
    Index reserve(int threads = 0);
    /// For the other ranks, once one has reserved it.
    void join(Index offset);
    /// Leaves the partial file behind, for a later run to go on with.
    void keep_partial(bool keep) { keeps_partial_ = keep; }
    /// Returns a notice if there was no room to compress it.
    std::string publish(const Report* report, int threads);

private:
    void refuse_if_taken() const;
    Index value_bytes() const { return rows * columns * size_of(type); }
    void finish_file(const File& whole) const;
    void take_name(const fs::path& whole);
    void add_metadata(const Report* report);
    void compress_into(const fs::path& path, const Report* report, int threads) const;

    Convention convention_;
    fs::path path_;
    fs::path partial_;
    bool overwrite_;
    bool compress_;
    std::string shift_;
    bool owns_partial_ = false;
    bool keeps_partial_ = false;
    std::unique_ptr<File> metadata_bytes_;
    h5::Id metadata_;
    h5::Id dataset_;
};

} // namespace tileinv
