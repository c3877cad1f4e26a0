#pragma once

#include "io/hdf5.hpp"

#include <array>

namespace tileinv {

/// How a dataset spells one number.
struct Element {
    enum class Form {
        real,
        members, ///< a compound of two
        native,  ///< HDF5 2's complex type
        array,   ///< an array type of two
        axis     ///< a last axis of two
    };
    Form form = Form::real;
    std::array<std::string, 2> members{"r", "i"};
    bool single = false;

    /// Nothing, unless `type` is a number or a pair that may be a complex one.
    static std::optional<Element> of(hid_t type);

    Scalar scalar() const { return scalar_with(form != Form::real, single); }
    /// The HDF5 type of a native `scalar` in this spelling.
    h5::Id type_for(Scalar scalar) const;
};

} // namespace tileinv
