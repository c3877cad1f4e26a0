#include "runtime/workload.hpp"

#include "tiles/tiled_matrix.hpp"

namespace tileinv {

Index Workload::bytes_in(Home home, Index width, int ranks) const {
    Index entries = 0;
    for (int operand = card != nullptr ? 1 : 0; operand < std::ssize(shape.operands); ++operand) {
        if (const auto [rows, columns] = shape.operands[operand];
            is_in_place(operand) == (home == Home::in_place)) {
            entries += rows * TiledMatrix::held_columns(columns, width, ranks);
        }
    }
    return entries * size_of(shape.type);
}

} // namespace tileinv
