#pragma once

#include "io/catalog.hpp"
#include "io/chunks.hpp"
#include "io/raw_matrix.hpp"
#include "io/storage.hpp"

namespace tileinv {

/// A matrix, vector or stack in an HDF5 file. A vector is one column, and a stack's members lie side by side.
class InputFile final : public Matrix {
public:
    InputFile(const std::string& name, Wanted wanted, const Options& options);

    /// From a stack it reads whole members.
    void read(Index row, Index column, Block into, int threads) const override;
    std::string gaps() const override;
    std::string recorded_shift() const override;

    /// Refuses whole rows or columns that were never written, where their zeros would not show as singular.
    void require_written(const Options& options) const;

    /// 1 for a vector, 2 for a matrix and 3 for a stack.
    int axes() const { return static_cast<int>(variable_.shape.size()); }
    Index members() const { return axes() == 3 ? static_cast<Index>(variable_.shape[0]) : 1; }
    /// Whether its values were stored as true and false.
    bool holds_booleans() const;
    const Variable& variable() const { return variable_; }
    const fs::path& path() const { return storage_.files.front(); }
    hid_t file() const { return file_; }
    /// All that it is read from.
    const std::vector<fs::path>& files() const { return storage_.files; }

private:
    void choose_reader();
    void read_chunks(const ChunkCodec& codec, Index row, Index column, Block into, int threads) const;
    void read_with_library(Index row, Index column, Block into) const;

    h5::Id file_;
    Variable variable_;
    Element element_;
    h5::Id dataset_;
    std::optional<Decoding> decoding_;
    Storage storage_;
    std::vector<FileVersion> versions_;
    std::unique_ptr<RawMatrix> raw_;
    std::optional<ChunkCodec> codec_;
    std::array<Index, 2> codec_chunk_{}; ///< rows and columns
};

/// `name` is "FILE" or "FILE:/NAME".
std::unique_ptr<InputFile> open_input(const std::string& name, Wanted wanted, const Options& options);
/// A file that holds both operands would otherwise give its matrix for each.
void require_unambiguous(const std::string& b_name, const InputFile& a, const InputFile& b,
                         const Options& options);

} // namespace tileinv
