#pragma once

#include "runtime/accelerator.hpp"

namespace tileinv::testing {

/// A stand-in for a GPU: separate memory, its own StarPU workers, and OpenBLAS. Its memory starts as NaN, so
/// a missing copy shows. As with a real one, the host crashes if it touches that memory.
std::shared_ptr<Accelerator> make_stand_in(Index memory, double flops = 1e12);
/// A stand-in whose gemm of this number, counting from 0, gets one entry wrong.
std::shared_ptr<Accelerator> make_faulty_stand_in(Index memory, int faulty_gemm);

/// How many ranges stand-ins were asked to pin since the last call.
int take_pinned_ranges();
/// How many bytes passed between stand-ins and the host since the last call.
Index take_moved_bytes();

} // namespace tileinv::testing
