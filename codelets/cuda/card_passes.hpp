// What Card's functions of the same names do, on a stream of the thread's current device. Each waits for it.
#pragma once

#include "codelets/cuda/device_list.hpp"
#include "tiles/card.hpp"

namespace tileinv::cuda {

using Probes = std::array<double, 8>;

void convert(cudaStream_t stream, Block from, Block to, double real_factor, double imaginary_factor);
void transpose(cudaStream_t stream, Block from, Block to, Transposing how, std::optional<Triangle> only);
void gather_columns(const PassStream& stream, Block block, std::span<const Index> origin);
void pick(const PassStream& stream, Block from, std::span<const Card::Position> starts, Block host);

std::vector<Card::ColumnSize> measure_columns(const PassStream& stream, Block columns,
                                              std::optional<Triangle> only, Index first);
std::vector<double> sum_rows(const PassStream& stream, Block columns,
                             std::span<const Card::ColumnWeights> weights);
std::vector<Probes> sum_columns(const PassStream& stream, Block columns, std::span<const double> weights,
                                std::span<const Probes> probes);

} // namespace tileinv::cuda
