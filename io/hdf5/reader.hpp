#pragma once

#include "io/hdf5/catalog.hpp"
#include "io/hdf5/chunks.hpp"
#include "io/hdf5/sources.hpp"
#include "io/input.hpp"

namespace tileinv {

class Hdf5Input final : public InputFile {
public:
    explicit Hdf5Input(const InputRequest& request);

    std::string gaps() const override;
    std::string recorded_shift() const override;
    void require_written(const Options& options) const override;
    bool holds_booleans() const override;
    Labels labels(LineKind lines) const override;
    std::vector<Variable> variables() const override;

    const Hdf5Variable& variable() const { return variable_; }
    hid_t file() const { return file_; }

private:
    h5::Id memory_type() const;
    void open(const InputRequest& request);
    void choose_reader();
    void read_values(Index row, Index column, Block into, int threads) const override;
    void read_chunks(const ChunkCodec& codec, Index row, Index column, Block into, int threads) const;
    void read_with_library(Index row, Index column, Block into) const;

    bool complex_axis_;
    h5::Id file_;
    Hdf5Variable variable_;
    Element element_;
    h5::Id dataset_;
    std::optional<Decoding> decoding_;
    Sources sources_;
    std::unique_ptr<RawMatrix> raw_;
    std::optional<ChunkCodec> codec_;
    std::array<Index, 2> codec_chunk_{}; ///< rows and columns
};

} // namespace tileinv
