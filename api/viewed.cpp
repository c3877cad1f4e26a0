#include "api/viewed.hpp"

#include "runtime/on_card.hpp"
#include "tiles/text.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

namespace tileinv {

namespace {

/// Requeuing no waiters only makes the kernel read the word, and say if it cannot. Asking CUDA would start
/// its driver.
bool host_can_read(const void* address) {
    const std::uintptr_t word = reinterpret_cast<std::uintptr_t>(address) / 4 * 4;
    return syscall(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, word, 0) >= 0 || errno != EFAULT;
}

Block stored_block(const ConstMatrixView& view, const Options& options) {
    require_size(view.rows);
    require_size(view.columns);
    const bool by_rows = view.layout == Layout::row_major;
    // NOLINTNEXTLINE(*-const-cast): only a MatrixView's block is written
    Block block{static_cast<std::byte*>(const_cast<void*>(view.data)), by_rows ? view.columns : view.rows,
                by_rows ? view.rows : view.columns, view.leading_dimension, view.type};
    if (block.stride < block.rows || !std::in_range<int>(block.stride)) {
        fail<InputError>("the leading dimension must be at least {} and under 2^31, not {}", block.rows,
                         block.stride);
    }
    if (host_can_read(view.data)) {
        return block;
    }
    block.card = view.data != nullptr ? card_holding(view.data) : nullptr;
    if (block.card == nullptr || !block.card->holds(block.data + block.extent_bytes() - 1)) {
        fail<InputError>("the matrix is in neither host memory nor a GPU's that tileinv can use: its pointer "
                         "is null or invalid");
    }
    if (reinterpret_cast<std::uintptr_t>(view.data) % size_of(view.type) != 0) {
        fail<InputError>("a {} matrix on a GPU must start at a multiple of {} bytes", name(view.type),
                         size_of(view.type));
    }
    block.card->wait_for(options.stream);
    return block;
}

} // namespace

Viewed::Viewed(const ConstMatrixView& view, const char* name, const Options& options)
    : MemoryMatrix(stored_block(view, options), view.layout) {
    label = name;
}

void require_square(const ConstMatrixView& view) {
    if (view.rows != view.columns) {
        fail<InputError>("the matrix is {} x {}, not square", view.rows, view.columns);
    }
}

void require_shape(const char* name, const ConstMatrixView& view, Index rows, Index columns) {
    if (view.rows != rows || view.columns != columns) {
        fail<InputError>("{} is {} x {}, but must be {} x {}", name, view.rows, view.columns, rows, columns);
    }
}

/// Blocks of one array that share its stride can interleave without overlapping.
bool overlap(Block a, Block b) {
    if (std::less()(b.data, a.data)) {
        std::swap(a, b);
    }
    const auto gap = static_cast<Index>(reinterpret_cast<std::uintptr_t>(b.data) -
                                        reinterpret_cast<std::uintptr_t>(a.data));
    const Index pitch = a.stride * size_of(a.type);
    const bool interleaved = pitch == b.stride * size_of(b.type) && gap % pitch >= a.column_bytes() &&
                             gap % pitch + b.column_bytes() <= pitch;
    return gap < a.extent_bytes() && !interleaved;
}

} // namespace tileinv
