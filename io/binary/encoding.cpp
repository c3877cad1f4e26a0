#include "io/binary/encoding.hpp"

#include <cmath>

namespace tileinv {

namespace {

/// IEEE's binary16.
struct Half {
    std::uint16_t bits;

    explicit operator float() const {
        const int exponent = bits >> 10 & 31;
        const auto fraction = static_cast<float>(bits & 1023);
        const float size = exponent == 31  ? (fraction == 0 ? INFINITY : NAN)
                           : exponent == 0 ? std::ldexp(fraction, -24)
                                           : std::ldexp(fraction + 1024, exponent - 25);
        return bits >> 15 != 0 ? -size : size;
    }
};

template <class Stored, class Part>
TILEINV_VECTORIZED void decode_parts(const std::byte* from, bool swapped, Part* into, Index count) {
    for (Index i = 0; i < count; ++i) {
        into[i] = static_cast<Part>(load<Stored>(from + i * sizeof(Stored), swapped));
    }
}

/// As the one of `Stored` that has this size.
template <class Part, class... Stored>
void decode_sized(const std::byte* from, Index size, bool swapped, Block into) {
    const Index count = into.rows * parts_of(into.type);
    static_cast<void>(((size == sizeof(Stored) &&
                        (decode_parts<Stored>(from, swapped, into.column<Part>(0), count), true)) ||
                       ...));
}

} // namespace

bool Encoding::is_known() const {
    switch (kind) {
    case Kind::boolean: return bytes == 1;
    case Kind::real: return bytes == 2 || bytes == 4 || bytes == 8 || bytes == sizeof(long double);
    case Kind::complex: return bytes == 8 || bytes == 16 || bytes == 2 * sizeof(long double);
    default: return bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8;
    }
}

Scalar Encoding::scalar() const {
    return scalar_with(kind == Kind::complex,
                       kind == Kind::complex ? bytes == 8 : kind == Kind::real && bytes <= 4);
}

void Encoding::decode(const std::byte* from, Block into) const {
    const Index size = bytes / parts_of(into.type);
    if (kind == Kind::boolean) {
        std::transform(from, from + into.rows, into.column<double>(0),
                       [](std::byte value) { return value == std::byte{0} ? 0.0 : 1.0; });
    } else if (kind == Kind::signed_integer) {
        decode_sized<double, std::int8_t, std::int16_t, std::int32_t, std::int64_t>(from, size, swapped,
                                                                                    into);
    } else if (kind == Kind::unsigned_integer) {
        decode_sized<double, std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>(from, size, swapped,
                                                                                        into);
    } else if (is_single(into.type)) {
        decode_sized<float, Half, float>(from, size, swapped, into);
    } else {
        decode_sized<double, double, long double>(from, size, swapped, into);
    }
}

void Extents::add(Span bytes) {
    ranges_.push_back(bytes);
    ends_.push_back(size() + bytes.size());
}

void Extents::read(Index offset, void* into, Index bytes) const {
    auto range = std::ranges::upper_bound(ends_, offset) - ends_.begin();
    for (Index done = 0; done < bytes; ++range) {
        const Index left = ends_.at(range) - offset - done;
        const Index count = std::min(left, bytes - done);
        file_->read(ranges_[range].end - left, static_cast<char*>(into) + done, count);
        done += count;
    }
}

std::unique_ptr<Matrix> Extents::matrix(const MatrixInfo& info, Encoding encoding, Index skipped) const {
    const bool is_native =
        !encoding.swapped && encoding.bytes == size_of(info.type) &&
        (encoding.kind == Encoding::Kind::real || encoding.kind == Encoding::Kind::complex);
    if (is_native && count() == 1) {
        return std::make_unique<RawMatrix>(info, file_, ranges_[0].begin + skipped);
    }
    return std::make_unique<SequenceMatrix>(
        info, [extents = *this, encoding, skipped, is_native](Index first, Block into) {
            std::vector<std::byte> stored(is_native ? 0 : into.rows * encoding.bytes);
            extents.read(skipped + first * encoding.bytes, is_native ? into.data : stored.data(),
                         into.rows * encoding.bytes);
            if (!is_native) {
                encoding.decode(stored.data(), into);
            }
        });
}

} // namespace tileinv
