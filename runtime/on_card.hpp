// For matrices that lie in a GPU's memory.
#pragma once

#include "runtime/job.hpp"

namespace tileinv {

/// The GPU that has this address, or null. This starts the CUDA driver.
Card* card_holding(const void* address);

/// Its free memory, within the budget.
Index room_on(Card& card, const Options& options);

/// The card on which a job can work on a square matrix, with `copy_bytes` for a copy of it. Null if the
/// matrix is on none, if that has no room, or if the options ask for other workers or a checkpoint.
Card* card_to_work_on(const Job& job, const Matrix& matrix, Index copy_bytes);
/// For an array of a narrower type in host memory: a GPU that is already started, and has room to convert it.
/// That halves what crosses the link, and spares the host two passes.
Card* card_to_widen_on(const Job& job, const Matrix& matrix, Scalar type);
/// The caller's array, if the matrix is simply that, has this type, and can be worked there. Otherwise an
/// empty block.
Block array_to_work_in(const Job& job, const Matrix& matrix, Scalar type);

/// The first GPU on which factors of this size leave room to solve, if they are worth keeping there.
Card* card_to_keep_on(const Job& job, Index bytes);

/// Calls `body` with shares of a block's columns, and a Blas for the memory that they are in. Only the
/// routines that need no workspace may be used, with up to `longest_swaps` row swaps at a time.
void with_blas(Block columns, int threads, const std::function<void(Blas& blas, Span some)>& body);
constexpr Index longest_swaps(Block columns) { return columns.card != nullptr ? 2048 : columns.rows; }

} // namespace tileinv
