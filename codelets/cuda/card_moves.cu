#include "codelets/cuda/card_passes.hpp"
#include "codelets/cuda/each_entry.cuh"
#include "codelets/cuda/kernels.hpp"

namespace tileinv::cuda {

namespace {

constexpr int side = 32;
constexpr int rows_of_threads = 8;
constexpr Index most_blocks_across = 65535;

template <class From, class To>
struct Convert {
    DeviceBlock<From> from;
    DeviceBlock<To> to;
    double factors[2];
    __device__ void operator()(Index row, Index column) const {
        const Entry<From> value = from(row, column);
        Entry<To> converted{};
        for (int part = 0; part < Entry<From>::count && part < Entry<To>::count; ++part) {
            converted.parts[part] = value.parts[part] * factors[part];
        }
        to(row, column) = converted;
    }
};

template <class T>
struct Pick {
    DeviceBlock<T> from;
    const Card::Position* starts;
    DeviceBlock<T> to;
    __device__ void operator()(Index row, Index column) const {
        to(row, column) = from(starts[column].row + row, starts[column].column);
    }
};

/// Writes the entries of `to` whose row minus column lies in `band`.
template <class T>
__global__ void transpose_kernel(DeviceBlock<T> from, DeviceBlock<T> to, Index rows, Index columns,
                                 Transposing how, Span band) {
    __shared__ Entry<T> square[side][side + 1];
    const auto is_written = [&](Index row, Index column) {
        return row < rows && column < columns && band.begin <= row - column && row - column < band.end;
    };
    const Index top = Index{blockIdx.x} * side;
    for (Index left = Index{blockIdx.y} * side; left < columns; left += Index{gridDim.y} * side) {
        for (int i = threadIdx.y; i < side; i += rows_of_threads) {
            if (is_written(top + i, left + threadIdx.x)) {
                square[i][threadIdx.x] = from(left + threadIdx.x, top + i);
            }
        }
        __syncthreads();
        for (int j = threadIdx.y; j < side; j += rows_of_threads) {
            if (is_written(top + threadIdx.x, left + j)) {
                Entry<T> value = square[threadIdx.x][j];
                if constexpr (is_complex_v<T>) {
                    value.parts[1] = how.conjugated ? -value.parts[1] : value.parts[1];
                }
                for (int part = 0; part < Entry<T>::count && how.averaged; ++part) {
                    value.parts[part] =
                        value.parts[part] / 2 + to(top + threadIdx.x, left + j).parts[part] / 2;
                }
                to(top + threadIdx.x, left + j) = value;
            }
        }
        __syncthreads();
    }
}

void start_picking(cudaStream_t stream, Block from, const Card::Position* starts, Block to) {
    dispatch(to.type, [&]<class T>(T) {
        for_each_entry(stream, Part::all, to.rows, to.columns, Pick<T>{from, starts, to});
    });
}

void finish(cudaStream_t stream) {
    check(cudaGetLastError(), "launch a kernel");
    check(cudaStreamSynchronize(stream), "move a matrix");
}

} // namespace

void convert(cudaStream_t stream, Block from, Block to, double real_factor, double imaginary_factor) {
    dispatch(from.type, [&]<class From>(From) {
        dispatch(to.type, [&]<class To>(To) {
            for_each_entry(stream, Part::all, to.rows, to.columns,
                           Convert<From, To>{from, to, {real_factor, imaginary_factor}});
        });
    });
    finish(stream);
}

void start_transposing(cudaStream_t stream, Block from, Block to, Transposing how,
                       std::optional<Triangle> only) {
    if (to.empty()) {
        return;
    }
    const Span band{only == Triangle::lower ? 1 : -to.columns, only == Triangle::upper ? 0 : to.rows};
    const dim3 grid(ceil_div(to.rows, side), std::min(ceil_div(to.columns, side), most_blocks_across));
    dispatch(to.type, [&]<class T>(T) {
        transpose_kernel<T>
            <<<grid, dim3(side, rows_of_threads), 0, stream>>>(from, to, to.rows, to.columns, how, band);
    });
    check(cudaGetLastError(), "launch a kernel");
}

void transpose(cudaStream_t stream, Block from, Block to, Transposing how, std::optional<Triangle> only) {
    start_transposing(stream, from, to, how, only);
    finish(stream);
}

// A slice of rows at a time goes through a buffer.
void gather_columns(const PassStream& stream, Block block, std::span<const Index> origin) {
    constexpr Index buffer_bytes = Index{24} << 20;
    std::vector<Card::Position> positions;
    for (const Index column : origin) {
        positions.push_back({0, column});
    }
    const DeviceList<Card::Position> starts(stream, positions);
    const Index height =
        std::min(round_up(buffer_bytes / (block.columns * size_of(block.type)) + 1, 32), block.rows);
    const DeviceList<std::byte> buffer(stream, height * block.columns * size_of(block.type));
    for (const Span rows : split({0, block.rows}, height)) {
        const Block slice = Block::packed(buffer.data(), rows.size(), block.columns, block.type);
        start_picking(stream, block.rows_in(rows), starts.data(), slice);
        copy_part(stream, Part::all, slice, block.rows_in(rows));
    }
    finish(stream);
}

void pick(const PassStream& stream, Block from, std::span<const Card::Position> positions, Block host) {
    if (host.empty()) {
        return;
    }
    const DeviceList<Card::Position> starts(stream, positions);
    const DeviceList<std::byte> buffer(stream, host.bytes());
    const Block picked = Block::packed(buffer.data(), host.rows, host.columns, host.type);
    start_picking(stream, from, starts.data(), picked);
    start_copy(stream, picked, host);
    finish(stream);
}

} // namespace tileinv::cuda
