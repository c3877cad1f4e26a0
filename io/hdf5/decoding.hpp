#pragma once

#include "io/hdf5.hpp"
#include "tiles/block.hpp"

namespace tileinv {

/// What HDF5 leaves to the reader: netCDF's packing, and the values that stand for missing data.
class Decoding {
public:
    explicit Decoding(hid_t dataset);
    /// Also treats the fill value of `dataset`, a source of this virtual one, as missing.
    void add_fill_value(hid_t dataset);

    bool unpacks() const { return scale_ != 1 || offset_ != 0; }
    /// Missing values become missing_value(), and are refused only where they are used.
    void apply(Block block, int threads) const;

private:
    std::vector<double> missing_;
    double lowest_ = -INFINITY;
    double highest_ = INFINITY;
    double wrap_ = 0; ///< added to negative values that are really unsigned
    double scale_ = 1;
    double offset_ = 0;
};

} // namespace tileinv
