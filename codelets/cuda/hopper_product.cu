// Products of residues on Hopper's tensor cores. A pair of blocks computes 256 x 256 entries at a time. In
// each, one warp feeds a ring of stages from memory, and two warpgroups multiply 64 columns each.
#include "codelets/cuda/cuda_support.hpp"
#include "codelets/cuda/residue_product.hpp"
#include "codelets/cuda/schemes.cuh"

#include <cooperative_groups.h>
#include <cuda/ptx>

namespace tileinv::cuda {

namespace {

namespace ptx = ::cuda::ptx;

constexpr int pair = 2;
constexpr int side = plane_vector_unit;
constexpr int line = plane_depth_unit;
constexpr int half_bytes = side / pair * line;
constexpr int stages = 4;
constexpr int warp = 32;
constexpr int multiplying_warps = 8;
constexpr int block_threads = (multiplying_warps + 1) * warp;
/// Squares are taken in bands this many high, so that those in progress share their operands in L2.
constexpr int band = 8;

struct Ring {
    static constexpr int alignment = 1024; ///< of the swizzle's pattern
    struct Stage {
        std::byte rows[pair][half_bytes]; ///< each block fetches one half for both
        std::byte columns[half_bytes];
    };
    Stage stage[stages];
    std::uint64_t full[stages];
    std::uint64_t empty[stages];
};

struct Square {
    int plane;
    int row;
    int column;

    __device__ Square(int index, int down, int across) : plane(index / (down * across)) {
        index %= down * across;
        const int first = index / (band * across) * band;
        const int height = min(band, down - first);
        index -= first * across;
        row = (first + index % height) * side;
        column = index / height * side;
    }
};

__device__ void await(std::uint64_t* barrier, unsigned parity) {
    while (!ptx::mbarrier_try_wait_parity(barrier, parity)) {
    }
}

__device__ unsigned shared_address(const void* pointer) {
    return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

// CUDA 12.4's cuda::ptx lacks the instructions that are spelt out below.

__device__ void start_barrier(std::uint64_t* barrier, unsigned arrivals) {
    asm("mbarrier.init.shared.b64 [%0], %1;" : : "r"(shared_address(barrier)), "r"(arrivals) : "memory");
}

__device__ void copy_to_block(std::byte* to, const std::byte* from, std::uint64_t* barrier) {
    asm("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
        :
        : "r"(shared_address(to)), "l"(__cvta_generic_to_global(from)), "r"(half_bytes),
          "r"(shared_address(barrier))
        : "memory");
}

__device__ void copy_to_pair(std::byte* to, const std::byte* from, std::uint64_t* barrier) {
    asm("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster "
        "[%0], [%1], %2, [%3], %4;"
        :
        : "r"(shared_address(to)), "l"(__cvta_generic_to_global(from)), "r"(half_bytes),
          "r"(shared_address(barrier)), "h"(std::uint16_t{0b11})
        : "memory");
}

__device__ void arrive_in_block(std::uint64_t* barrier, unsigned block) {
    asm volatile("{ .reg .b32 there; mapa.shared::cluster.u32 there, %0, %1;"
                 "mbarrier.arrive.shared::cluster.b64 _, [there]; }"
                 :
                 : "r"(shared_address(barrier)), "r"(block)
                 : "memory");
}

/// Swizzled lines of 128 bytes, in groups of eight that lie 1,024 bytes apart.
__device__ std::uint64_t describe(const std::byte* lines) {
    return (__cvta_generic_to_shared(lines) & 0x3FFFF) >> 4 | 1ULL << 16 | 64ULL << 32 | 1ULL << 62;
}

using Sums = int[side / 2];

// clang-format off
#define FOUR(i) "+r"(sums[i]), "+r"(sums[(i) + 1]), "+r"(sums[(i) + 2]), "+r"(sums[(i) + 3])
#define SIXTEEN(i) FOUR(i), FOUR((i) + 4), FOUR((i) + 8), FOUR((i) + 12)
#define TEN(t) "%" #t "0,%" #t "1,%" #t "2,%" #t "3,%" #t "4,%" #t "5,%" #t "6,%" #t "7,%" #t "8,%" #t "9,"

/// Starts a product 32 deep of 64 columns and 256 rows.
__device__ void start_product(Sums& sums, std::uint64_t columns, std::uint64_t rows, int adds) {
    asm volatile("{ .reg .pred adds; setp.ne.b32 adds, %130, 0;"
                 "wgmma.mma_async.sync.aligned.m64n256k32.s32.s8.s8 {"
                 TEN() TEN(1) TEN(2) TEN(3) TEN(4) TEN(5) TEN(6) TEN(7) TEN(8) TEN(9) TEN(10) TEN(11)
                 "%120,%121,%122,%123,%124,%125,%126,%127}, %128, %129, adds; }"
                 : SIXTEEN(0), SIXTEEN(16), SIXTEEN(32), SIXTEEN(48),
                   SIXTEEN(64), SIXTEEN(80), SIXTEEN(96), SIXTEEN(112)
                 : "l"(columns), "l"(rows), "r"(adds));
}
// clang-format on

/// Keeps the compiler from touching the sums while the tensor cores do.
__device__ void fence(Sums& sums) {
#pragma unroll
    for (int& sum : sums) {
        asm volatile("" : "+r"(sum)::"memory");
    }
}

__device__ void fetch(Ring& ring, unsigned& turn, const ResidueProduct& product, Square square,
                      unsigned block) {
    const auto [m, n, k] = product.shape;
    const std::byte* rows = product.left + square.plane * m * k + square.row * line + block * half_bytes;
    const std::byte* columns =
        product.right + square.plane * n * k + square.column * line + block * half_bytes;
    for (int step = 0; step < k / line; ++step, ++turn, rows += m * line, columns += n * line) {
        Ring::Stage& stage = ring.stage[turn % stages];
        std::uint64_t* full = &ring.full[turn % stages];
        await(&ring.empty[turn % stages], ~(turn / stages) & 1);
        ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, full,
                                       sizeof(stage));
        copy_to_pair(stage.rows[block], rows, full);
        copy_to_block(stage.columns, columns, full);
    }
}

__device__ void multiply(Ring& ring, unsigned& turn, int steps, Sums& sums) {
    const auto release = [&](unsigned used) {
        if (threadIdx.x % warp < pair) {
            arrive_in_block(&ring.empty[used % stages], threadIdx.x % warp);
        }
    };
    fence(sums);
    for (int step = 0; step < steps; ++step, ++turn) {
        const Ring::Stage& stage = ring.stage[turn % stages];
        const std::uint64_t columns = describe(stage.columns + threadIdx.x / (4 * warp) * 64 * line);
        const std::uint64_t rows = describe(stage.rows[0]);
        await(&ring.full[turn % stages], turn / stages & 1);
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
        for (int piece = 0; piece < line / 16; piece += 2) {
            start_product(sums, columns + piece, rows + piece, step + piece);
        }
        asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" ::: "memory");
        if (step > 0) {
            release(turn - 1);
        }
    }
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    fence(sums);
    release(turn - 1);
}

/// A thread holds two rows in every eight of two columns, eight apart.
__device__ void store_residues(const Sums& sums, const Modulus& modulus, std::byte* corner, Index stride) {
    const auto byte = [&](int index) { return reduced(sums[index], modulus); };
    const auto word = [&](int index) {
        return __byte_perm(__byte_perm(byte(index), byte(index + 1), 0x40),
                           __byte_perm(byte(index + 4), byte(index + 5), 0x40), 0x5410);
    };
    corner += (threadIdx.x / warp * 16 + threadIdx.x % warp / 4) * stride + threadIdx.x % 4 * 16;
#pragma unroll
    for (int piece = 0; piece < 8; ++piece) {
        const int index = piece / 2 * 32 + piece % 2 * 2;
        __stcs(reinterpret_cast<uint4*>(corner + piece % 2 * 8 * stride + piece / 2 * 64),
               uint4{word(index), word(index + 8), word(index + 16), word(index + 24)});
    }
}

__global__ __cluster_dims__(pair, 1, 1)
    __launch_bounds__(block_threads, 1) void product_kernel(const __grid_constant__ ResidueProduct product,
                                                            int planes, int planes_a_modulus,
                                                            const __grid_constant__ Moduli moduli) {
    extern __shared__ __align__(Ring::alignment) std::byte shared[];
    Ring& ring = *reinterpret_cast<Ring*>(shared);
    const auto cluster = cooperative_groups::this_cluster();
    const unsigned block = cluster.block_rank();
    if (threadIdx.x < stages) {
        start_barrier(&ring.full[threadIdx.x], 1);
        start_barrier(&ring.empty[threadIdx.x], pair * multiplying_warps);
        asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    }
    cluster.sync();

    const Index m = product.shape.rows;
    const int down = m / side;
    const int across = product.shape.columns / side;
    const auto for_each_square = [&](const auto& body) {
        unsigned turn = 0;
        for (int index = blockIdx.x / pair; index < planes * down * across; index += gridDim.x / pair) {
            if (const Square square(index, down, across);
                square.column < square.row + side + product.diagonal) {
                body(turn, square);
            }
        }
    };
    if (threadIdx.x < multiplying_warps * warp) {
        Sums sums{};
        for_each_square([&](unsigned& turn, Square square) {
            multiply(ring, turn, product.shape.depth / line, sums);
            const Index column = square.plane * product.shape.columns + square.column + block * side / pair;
            store_residues(sums, moduli.each[square.plane / planes_a_modulus],
                           product.products + column * m + square.row, m);
        });
    } else if (threadIdx.x % warp == 0) {
        for_each_square([&](unsigned& turn, Square square) { fetch(ring, turn, product, square, block); });
    }
    __syncwarp();
    cluster.sync(); // the other block may still signal this one
}

} // namespace

bool has_fused_product() {
    return attribute(cudaDevAttrComputeCapabilityMajor) == 9 &&
           attribute(cudaDevAttrComputeCapabilityMinor) == 0;
}

void multiply_fused(cudaStream_t stream, const ResidueProduct& product) {
    check(cudaFuncSetAttribute(product_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Ring)),
          "reserve shared memory");
    const int blocks = attribute(cudaDevAttrMultiProcessorCount) / pair * pair;
    product_kernel<<<blocks, block_threads, sizeof(Ring), stream>>>(
        product, product.planes(), planes_a_modulus(product.scheme, product.type),
        Moduli::first(product.moduli, product.type));
    check(cudaGetLastError(), "multiply residues");
}

} // namespace tileinv::cuda
