#pragma once

#include "io/raw_matrix.hpp"

namespace tileinv {

/// A result on its way to a file. The values go to FILE.tileinv-partial, in any order. A format then makes a
/// whole file of them, and only that takes the real name.
class OutputFile : public RawMatrix {
public:
    ~OutputFile() override;

    bool durable() const override { return true; }
    const fs::path& path() const { return path_; }
    virtual std::vector<DiskNeed> needs() const;

    /// Refuses a name that is taken, or is that of an input.
    void require_free(const std::vector<fs::path>& inputs) const;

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

protected:
    struct Finished {
        fs::path whole; ///< the partial file, or one made from it
        std::string remark;
    };

    /// Writes nothing yet.
    OutputFile(fs::path path, const MatrixInfo& matrix, const Options& options);

    /// Whether a file of its name keeps what it holds.
    virtual bool adds_to_file() const { return false; }
    /// Refuses the file that has its name, if more than an earlier result would be lost with it.
    virtual void require_nothing_lost() const = 0;
    /// Returns the offset of the values in the partial file.
    virtual Index start() = 0;
    virtual Finished finish(const Report* report, int threads) = 0;
    virtual void put_in_place(const fs::path& whole, std::error_code& error) const;

    const fs::path& partial() const { return partial_; }
    Index value_bytes() const { return rows * columns * size_of(type); }
    /// Makes a whole file durable, with the access rights of the one that it will replace.
    void save(const File& whole) const;
    [[noreturn]] void refuse_other_data(const std::string& what) const;

private:
    static constexpr Index metadata_allowance = Index{64} << 10;

    void refuse_if_taken() const;
    void take_name(const fs::path& whole);

    fs::path path_;
    fs::path partial_;
    bool overwrite_;
    bool reserved_ = false;
    bool owns_partial_ = false;
    bool keeps_partial_ = false;
};

} // namespace tileinv
