#pragma once

#include "io/file.hpp"
#include "tiles/matrix.hpp"

namespace tileinv {

/// Column-major values of a native type at an offset of a file. HDF5 is single-threaded, so its contiguous
/// datasets move this way.
class RawMatrix : public Matrix {
public:
    RawMatrix(MatrixInfo info, std::shared_ptr<File> file, Index offset)
        : Matrix(std::move(info)), file_(std::move(file)), offset_(offset) {}

    void read(Index row, Index column, Block into, int threads) const override;
    void write(Index row, Index column, Block from, int threads) override;
    void sync() override;

    Span bytes_of(Span some_columns) const {
        return {offset_of(0, some_columns.begin), offset_of(0, some_columns.end)};
    }

protected:
    std::shared_ptr<File> file_;
    Index offset_;

private:
    Index offset_of(Index row, Index column) const { return offset_ + (row + column * rows) * size_of(type); }
    template <class Move>
    void for_each_run(Index row, Index column, Block block, int threads, const Move& move) const;
};

/// An unnamed copy's place on disk. Its chunks are single entries.
std::unique_ptr<RawMatrix> make_temporary_matrix(const MatrixInfo& like, const fs::path& folder);

} // namespace tileinv
