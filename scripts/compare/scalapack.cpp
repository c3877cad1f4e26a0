// scalapack N BLOCK: prints the seconds of pdgetrf and pdgetri on a random matrix, over a row of ranks.
#define OMPI_SKIP_MPICXX
#include <mpi.h>

#include <array>
#include <iostream>
#include <random>
#include <vector>

extern "C" {
void Cblacs_get(int, int, int*);
void Cblacs_gridinit(int*, const char*, int, int);
int numroc_(const int*, const int*, const int*, const int*, const int*);
void pdgetrf_(const int*, const int*, double*, const int*, const int*, const int*, int*, int*);
void pdgetri_(const int*, double*, const int*, const int*, const int*, const int*, double*, const int*, int*,
              const int*, int*);
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    const int n = std::stoi(argv[1]);
    const int block = std::stoi(argv[2]);
    const int zero = 0;
    const int one = 1;
    int rank = 0;
    int ranks = 0;
    int grid = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    Cblacs_get(0, 0, &grid);
    Cblacs_gridinit(&grid, "R", 1, ranks);
    const std::array descriptor{1, grid, n, n, block, block, 0, 0, n};

    std::vector<double> a(static_cast<std::size_t>(n) * numroc_(&n, &block, &rank, &zero, &ranks));
    std::mt19937_64 random(rank);
    for (double& value : a) {
        value = std::uniform_real_distribution(-0.5, 0.5)(random);
    }
    const int room = 2 * (n + block) * block;
    std::vector<double> work(room);
    std::vector<int> integers(room);
    std::vector<int> pivots(n + block);
    int info = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    pdgetrf_(&n, &n, a.data(), &one, &one, descriptor.data(), pivots.data(), &info);
    pdgetri_(&n, a.data(), &one, &one, descriptor.data(), pivots.data(), work.data(), &room, integers.data(),
             &room, &info);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        std::cout << MPI_Wtime() - start << '\n';
    }
    MPI_Finalize();
    return info;
}
