#pragma once

#include "io/hdf5.hpp"

namespace tileinv {

/// The first and last corners of a selection.
std::array<std::vector<hsize_t>, 2> bounds_of(hid_t space);

/// Where along each axis a dataset has values that were written. HDF5 reads the rest as zeros.
class Coverage {
public:
    explicit Coverage(std::size_t axes) : written_(axes) {}
    /// For a dataset that is not virtual.
    static Coverage of(hid_t dataset);

    bool has_gaps = false;

    void add_all(const std::vector<hsize_t>& shape);
    /// Adds what a virtual dataset takes from a selection of a source, for a region of its own.
    void add_mapped(const Coverage& source, hid_t selection, hid_t region);

    /// The first index below `length` at which an axis has no value.
    std::optional<Index> first_unwritten(std::size_t axis, Index length) const;

private:
    std::vector<std::vector<Span>> written_;
};

} // namespace tileinv
