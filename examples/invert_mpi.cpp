// Inverts A(i, j) = min(i, j) + 1 across ranks. Neither A nor its tridiagonal inverse ever exists whole.
#include <tileinv/mpi.hpp>

#include <algorithm>
#include <cmath>
#include <iostream>

constexpr std::int64_t n = 500;

static double exact_inverse(std::int64_t i, std::int64_t j) {
    if (i == j) {
        return i == n - 1 ? 1 : 2;
    }
    return std::abs(i - j) == 1 ? -1 : 0;
}

static void supply(std::int64_t first, std::int64_t count, double* block, std::int64_t leading_dimension) {
    for (std::int64_t j = 0; j < count; ++j) {
        for (std::int64_t i = 0; i < n; ++i) {
            block[i + j * leading_dimension] = static_cast<double>(std::min(i, first + j) + 1);
        }
    }
}

int main(int argc, char** argv) {
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);

    std::int64_t right_entries = 0;
    const auto receive = [&](std::int64_t j, const double* column) {
        for (std::int64_t i = 0; i < n; ++i) {
            right_entries += std::abs(column[i] - exact_inverse(i, j)) < 1e-8 ? 1 : 0;
        }
    };
    tileinv::Options options;
    options.tile_width = 64; // so that every rank gets tiles of a matrix this small
    int status = 0;
    try {
        tileinv::invert<double>(MPI_COMM_WORLD, n, supply, receive, options);
        MPI_Allreduce(MPI_IN_PLACE, &right_entries, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
        std::cout << right_entries << " of " << n * n << " entries are right\n";
        status = right_entries == n * n ? 0 : 1;
    } catch (const tileinv::Error& error) {
        // Every rank throws, so none is left waiting.
        std::cerr << error.what() << '\n';
        status = static_cast<int>(error.status());
    }
    MPI_Finalize();
    return status;
}
