// What Card's functions of the same names do, on a stream of the thread's current device. Each waits for it.
#pragma once

#include "tiles/card.hpp"

#include <cuda_runtime.h>

namespace tileinv::cuda {

using Probes = std::array<double, 8>;

void convert(cudaStream_t stream, Block from, Block to, double real_factor, double imaginary_factor);
void transpose(cudaStream_t stream, Block from, Block to, bool conjugated, std::optional<Triangle> only);
void gather_columns(cudaStream_t stream, Block block, std::span<const Index> origin);
void pick(cudaStream_t stream, Block from, std::span<const Card::Position> starts, Block host);

std::vector<Card::ColumnSize> measure_columns(cudaStream_t stream, Block columns,
                                              std::optional<Triangle> only, Index first);
std::vector<double> sum_rows(cudaStream_t stream, Block columns,
                             std::span<const Card::ColumnWeights> weights);
std::vector<Probes> sum_columns(cudaStream_t stream, Block columns, std::span<const double> weights,
                                std::span<const Probes> probes);

} // namespace tileinv::cuda
