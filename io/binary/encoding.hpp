// Numbers as files store them.
#pragma once

#include "io/array.hpp"

#include <bit>
#include <cstring>

namespace tileinv {

struct Encoding {
    enum class Kind { boolean, signed_integer, unsigned_integer, real, complex };

    Kind kind = Kind::real;
    Index bytes = 8;
    bool swapped = false; ///< whether its byte order is not this machine's

    static Encoding of(Scalar type, bool swapped = false) {
        return {is_complex(type) ? Kind::complex : Kind::real, size_of(type), swapped};
    }
    bool is_known() const;
    /// The type that it is read as.
    Scalar scalar() const;
    /// Fills one column of that type.
    void decode(const std::byte* from, Block into) const;
};

template <class T>
T load(const void* from, bool swapped) {
    std::array<std::byte, sizeof(T)> bytes{};
    std::memcpy(bytes.data(), from, sizeof(T));
    if (swapped) {
        std::ranges::reverse(bytes);
    }
    return std::bit_cast<T>(bytes);
}

/// Ranges of a file's bytes, taken as if they were joined.
class Extents {
public:
    explicit Extents(std::shared_ptr<File> file) : file_(std::move(file)) {}
    Extents(std::shared_ptr<File> file, Span bytes) : file_(std::move(file)) { add(bytes); }

    void add(Span bytes);
    Index size() const { return ends_.empty() ? 0 : ends_.back(); }
    Index count() const { return std::ssize(ends_); }
    void read(Index offset, void* into, Index bytes) const;

    /// The values that follow the first `skipped` bytes.
    std::unique_ptr<Matrix> matrix(const MatrixInfo& info, Encoding encoding, Index skipped = 0) const;

private:
    std::shared_ptr<File> file_;
    std::vector<Span> ranges_;
    std::vector<Index> ends_; ///< of each range, among the joined bytes
};

} // namespace tileinv
