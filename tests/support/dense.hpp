// Test matrices, and plain references to judge results by.
#pragma once

#include "tiles/block.hpp"

#include <tileinv/tileinv.hpp>

#include <gtest/gtest.h>

#include <filesystem>

namespace tileinv::testing {

inline constexpr std::array<Scalar, 4> all_types{Scalar::float32, Scalar::float64, Scalar::complex64,
                                                 Scalar::complex128};

/// A column-major matrix of any type.
class Dense {
public:
    Dense(Index rows, Index columns, Scalar type = Scalar::float64,
          const std::function<Complex(Index, Index)>& entry = {});

    Index rows;
    Index columns;
    Scalar type;

    Complex operator()(Index row, Index column) const { return entry(block(), row, column); }
    void set(Index row, Index column, Complex value) const { set_entry(block(), row, column, value); }
    Block block() const { return Block::packed(bytes_.data(), rows, columns, type); }
    MatrixView view(Layout layout = Layout::column_major) const;
    Dense as(Scalar other) const;
    Dense transposed() const;
    bool operator==(const Dense& other) const {
        return rows == other.rows && type == other.type && bytes_ == other.bytes_;
    }

private:
    mutable std::vector<std::byte> bytes_;
};

Dense uniform(Index rows, Index columns, Scalar type = Scalar::float64, std::uint64_t seed = 1);
Dense definite(Index n, Scalar type = Scalar::float64);
Dense generated(Index n, Kind kind, Scalar type = Scalar::float64);
Dense identity(Index n);
/// A Gaussian kernel, whose condition number is about n / nugget.
Dense kernel(Index n, double nugget);
Dense hilbert(Index n, double nugget);
Dense badly_scaled(Index n, double largest_exponent);
Dense zero_leading_block(Index n);
/// Tridiagonal and dominant, so that its inverse decays quickly.
Dense decaying(Index n);

Dense product(const Dense& a, const Dense& b);
double one_norm(const Dense& a);
double distance(const Dense& a, const Dense& b);
/// LAPACK's test of an inverse (dget03), for column-major data. Below 30 passes.
double inverse_ratio(const Dense& a, const Dense& x);
/// LAPACK's test of a solution (dget02).
double solution_ratio(const Dense& a, const Dense& b, const Dense& x);
bool is_exactly_hermitian(const Dense& a);

/// Options for arithmetic in this type, on the CPU.
Options on_cpu(Scalar type = Scalar::float64, std::optional<Index> tile_width = {});
/// Inverts a copy in place, and expects LAPACK's test to pass.
Report expect_inverts(const Dense& a, const Options& options, Dense* inverse = nullptr);

/// The message of the `Expected` error that `call` throws.
template <class Expected>
std::string message_of(const std::function<void()>& call) {
    try {
        call();
    } catch (const Expected& error) {
        return error.what();
    }
    return "(nothing was thrown)";
}

/// Runs each test in an empty working folder.
class InFolder : public ::testing::Test {
protected:
    void SetUp() override;
    void TearDown() override;
    static std::vector<std::string> files();

private:
    std::filesystem::path home_;
    std::filesystem::path folder_;
};

} // namespace tileinv::testing
