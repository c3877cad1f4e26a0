#include "api/viewed.hpp"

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

Block stored_block(const ConstMatrixView& view) {
    require_size(view.rows);
    require_size(view.columns);
    const bool by_rows = view.layout == Layout::row_major;
    // NOLINTNEXTLINE(*-const-cast): only a MatrixView's block is written
    const Block block{static_cast<std::byte*>(const_cast<void*>(view.data)),
                      by_rows ? view.columns : view.rows, by_rows ? view.rows : view.columns,
                      view.leading_dimension, view.type};
    if (block.stride < block.rows || !std::in_range<int>(block.stride)) {
        fail<InputError>("the leading dimension must be at least {} and under 2^31, not {}", block.rows,
                         block.stride);
    }
    if (!host_can_read(view.data)) {
        fail<InputError>(
            "the matrix is not in host memory: its pointer is null, invalid or a GPU's. Copy it to the host");
    }
    return block;
}

} // namespace

Viewed::Viewed(const ConstMatrixView& view, const char* name)
    : MemoryMatrix(stored_block(view), view.layout) {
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
