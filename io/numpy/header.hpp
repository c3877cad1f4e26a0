// The start of a .npy file: a signature, a version, a length, and the text of a Python dictionary.
#pragma once

#include "io/binary/encoding.hpp"

namespace tileinv {

constexpr std::string_view npy_signature = "\x93NUMPY";
/// NumPy itself reads none of over 10,000 bytes by default.
constexpr Index longest_npy_header = 16 << 10;

struct NpyHeader {
    Variable variable; ///< without a path
    Encoding encoding;
    bool fortran_order = false;
    Index bytes = 0; ///< before the values

    /// `start` holds at least the whole header. A damaged one is the variable's obstacle.
    explicit NpyHeader(std::string_view start);

    /// Refuses the array unless it is all within `available` bytes, which count the header.
    void require_whole(const std::string& label, Index available) const;
    /// The array whose header is at the start of `stored`.
    Array array(const std::string& label, const Extents& stored, const Options& options) const;
};

std::string npy_header(Scalar type, const std::vector<Index>& shape, bool fortran_order);

} // namespace tileinv
