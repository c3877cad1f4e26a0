#include "tiles/scalar.hpp"

#include <array>
#include <bit>

namespace tileinv {

namespace {
constexpr std::uint64_t missing_bits = 0x7FFD15EA00000000;
}

double missing_value() { return std::bit_cast<double>(missing_bits); }
bool is_missing(double value) { return std::bit_cast<std::uint64_t>(value) << 1 == missing_bits << 1; }

const char* name(Scalar type) {
    return std::array{"float32", "float64", "complex64", "complex128"}.at(static_cast<std::size_t>(type));
}

const char* name(Layout layout) { return layout == Layout::row_major ? "row-major" : "column-major"; }

const char* name(Structure structure) {
    return std::array{"auto", "general", "positive-definite", "symmetric"}.at(
        static_cast<std::size_t>(structure));
}

const char* name(Operation operation) {
    return std::array{"invert", "solve", "multiply", "verify", "factor", "logdet", "cholesky"}.at(
        static_cast<std::size_t>(operation));
}

const char* name(Gemm gemm) {
    return std::array{"auto", "native", "int8"}.at(static_cast<std::size_t>(gemm));
}

} // namespace tileinv
