#include "checks/member_check.hpp"

#include "checks/scaling.hpp"

namespace tileinv {

namespace {

/// The notes of a member: its scales, the scaled matrix's products with the probes, its norm, and its
/// symmetry: 1 if it equals its adjoint, -1 if only its transpose, and else 0.
template <class Number>
struct Notes {
    Number* row_scales;
    Number* column_scales;
    Number* products;
    Number& norm;
    Number& symmetry;

    Notes(Number* notes, Index n)
        : row_scales(notes), column_scales(notes + n), products(notes + 2 * n), norm(notes[10 * n]),
          symmetry(notes[10 * n + 1]) {}
};

/// A row of a matrix times the probes, and the sum of its magnitudes.
template <class T, class Entry>
[[gnu::always_inline]] inline double row_times(Index n, const Entry& entry, const double* probes,
                                               ProbeRow& sums) {
    double size = 0;
    for (Index j = 0; j < n; ++j) {
        const Wide<T> value = entry(j);
        size += magnitude(value);
        const double* own = probes + 8 * j;
#pragma omp simd
        for (int p = 0; p < 8; ++p) {
            sums[p] += std::real(value) * own[p];
            if constexpr (is_complex_v<T>) {
                sums[p] += std::imag(value) * (p % 2 == 0 ? -own[p ^ 1] : own[p ^ 1]);
            }
        }
    }
    return size;
}

template <class T>
bool equals_transpose(const T* a, Index n, bool conjugated) {
    for (Index j = 0; j < n; ++j) {
        for (Index i = j; i < n; ++i) {
            if (a[i + j * n] != (conjugated ? conjugate(a[j + i * n]) : a[j + i * n])) {
                return false;
            }
        }
    }
    return true;
}

template <class T>
TILEINV_VECTORIZED bool prepare_member(T* a, Index n, const double* probes, Notes<double> notes) {
    notes.symmetry = equals_transpose(a, n, true)                       ? 1
                     : is_complex_v<T> && equals_transpose(a, n, false) ? -1
                                                                        : 0;
    std::fill_n(notes.row_scales, n, 0);
    for (Index j = 0; j < n; ++j) {
        double largest = 0;
#pragma omp simd reduction(max : largest)
        for (Index i = 0; i < n; ++i) {
            largest = std::max<double>(largest, magnitude(a[i + j * n]));
        }
        const double scale = notes.column_scales[j] = scale_for(largest);
        for (Index i = 0; i < n; ++i) {
            notes.row_scales[i] = std::max(notes.row_scales[i], magnitude(a[i + j * n]) * scale);
        }
    }
    notes.norm = 0;
    double total = 0;
    for (Index i = 0; i < n; ++i) {
        const double scale = notes.row_scales[i] = scale_for(notes.row_scales[i]);
        ProbeRow sums{};
        const double size = row_times<T>(
            n,
            [&](Index j) {
                const Wide<T> value = convert<Wide<T>>(a[i + j * n]) * notes.column_scales[j] * scale;
                a[i + j * n] = convert<T>(value);
                return value;
            },
            probes, sums);
        std::ranges::copy(sums, notes.products + 8 * i);
        notes.norm = std::max(notes.norm, size);
        total += size;
    }
    return std::isfinite(total);
}

template <class T>
TILEINV_VECTORIZED Figures finish_member(T* x, Index n, const double* probes, Notes<const double> notes) {
    for (Index j = 0; j < n; ++j) {
        for (Index i = 0; i < n; ++i) {
            x[i + j * n] =
                convert<T>(convert<Wide<T>>(x[i + j * n]) * notes.row_scales[j] * notes.column_scales[i]);
        }
    }
    for (Index j = 0; j < n && notes.symmetry != 0; ++j) {
        const auto flipped = [&](T value) { return notes.symmetry > 0 ? conjugate(value) : value; };
        for (Index i = j; i < n; ++i) {
            x[i + j * n] = x[i + j * n] / Real<T>{2} + flipped(x[j + i * n]) / Real<T>{2};
            x[j + i * n] = flipped(x[i + j * n]);
        }
    }
    InverseFigures figures(*std::max_element(notes.column_scales, notes.column_scales + n));
    for (Index i = 0; i < n; ++i) {
        ProbeRow sums{};
        const double own = notes.column_scales[i];
        const double back = reciprocal_of(own);
        double largest = 0;
        const double size = row_times<T>(
            n,
            [&](Index j) {
                largest = std::max<double>(largest, magnitude(x[i + j * n]));
                return convert<Wide<T>>(x[i + j * n]) * back * reciprocal_of(notes.row_scales[j]);
            },
            notes.products, sums);
        double squares = 0;
        for (int p = 0; p < 8; ++p) {
            squares += (sums[p] - probes[8 * i + p]) * (sums[p] - probes[8 * i + p]);
        }
        figures.add(own, squares / 8, size, largest);
    }
    return figures.finish(notes.norm);
}

} // namespace

MemberCheck::MemberCheck(Index n) : n_(n) {
    for (Index row = 0; row < n; ++row) {
        std::ranges::copy(probe_row(row), std::back_inserter(probes_));
    }
}

bool MemberCheck::prepare(Block member, double* notes) const {
    return dispatch(member.type, [&]<class T>(T) {
        return prepare_member(member.column<T>(0), n_, probes_.data(), {notes, n_});
    });
}

Figures MemberCheck::finish(Block inverse, const double* notes) const {
    return dispatch(inverse.type, [&]<class T>(T) {
        return finish_member(inverse.column<T>(0), n_, probes_.data(), {notes, n_});
    });
}

} // namespace tileinv
