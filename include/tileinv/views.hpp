#pragma once

#include <tileinv/options.hpp>

#include <type_traits>

namespace tileinv {

template <class T>
constexpr Scalar scalar_of() {
    using Plain = std::remove_const_t<T>;
    if constexpr (std::is_same_v<Plain, float>) {
        return Scalar::float32;
    } else if constexpr (std::is_same_v<Plain, double>) {
        return Scalar::float64;
    } else if constexpr (std::is_same_v<Plain, std::complex<float>>) {
        return Scalar::complex64;
    } else {
        static_assert(std::is_same_v<Plain, std::complex<double>>, "use float, double or their std::complex");
        return Scalar::complex128;
    }
}

/// A matrix in the caller's host memory, or in a GPU's. `Data` is `void` or `const void`.
template <class Data>
struct BasicView {
    Data* data;
    Scalar type;
    std::int64_t rows;
    std::int64_t columns;
    std::int64_t leading_dimension;
    Layout layout;

    template <class T>
    BasicView(T* data, std::int64_t rows, std::int64_t columns, std::int64_t leading_dimension, Layout layout)
        : data(data), type(scalar_of<T>()), rows(rows), columns(columns),
          leading_dimension(leading_dimension), layout(layout) {}

    /// A square matrix.
    template <class T>
    BasicView(T* data, std::int64_t n, std::int64_t leading_dimension, Layout layout)
        : BasicView(data, n, n, leading_dimension, layout) {}

    template <class Other, class = std::enable_if_t<std::is_convertible_v<Other*, Data*>>>
    BasicView(const BasicView<Other>& other)
        : data(other.data), type(other.type), rows(other.rows), columns(other.columns),
          leading_dimension(other.leading_dimension), layout(other.layout) {}
};

using MatrixView = BasicView<void>;
using ConstMatrixView = BasicView<const void>;

/// Fills `count` columns, from column `first` on, into a column-major block.
template <class T>
using SupplyColumns =
    std::function<void(std::int64_t first, std::int64_t count, T* block, std::int64_t leading_dimension)>;

/// Takes one finished column. The pointer is valid during the call.
template <class T>
using ReceiveColumn = std::function<void(std::int64_t column, const T* values)>;

} // namespace tileinv
