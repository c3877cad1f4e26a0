#include "checks/member_solution.hpp"

#include <limits>

namespace tileinv {

namespace {

/// sum += factor m v
template <class T, class Number, class Entry>
[[gnu::always_inline]] inline void add_times(const T* m, Index n, double factor, const Number* v, Number* sum,
                                             const Entry& entry) {
    for (Index j = 0; j < n; ++j) {
        const Number own = v[j] * factor;
#pragma omp simd
        for (Index i = 0; i < n; ++i) {
            sum[i] += times<Number>(entry(m[i + j * n]), own);
        }
    }
}

/// NaN counts as infinite.
template <class Number>
double largest_of(const Number* values, Index n) {
    double largest = 0;
    for (Index i = 0; i < n; ++i) {
        largest = std::isnan(magnitude(values[i])) ? INFINITY : std::max(largest, magnitude(values[i]));
    }
    return largest;
}

template <class T>
TILEINV_VECTORIZED double solve_column(const T* a, const T* inverse, T* b, Index n, double* work) {
    using Number = Wide<T>;
    auto* x = reinterpret_cast<Number*>(work);
    auto* r = reinterpret_cast<Number*>(work + 2 * n);
    double* terms = work + 4 * n;
    double* bound = work + 5 * n;
    const auto value = [](T entry) { return convert<Number>(entry); };
    const auto size = [](T entry) -> double { return magnitude(entry); };

    std::fill_n(x, n, 0);
    std::transform(b, b + n, r, value);
    const double largest_given = largest_of(r, n);
    for (int step = 0; step < 2; ++step) {
        add_times(inverse, n, 1, r, x, value);
        std::transform(b, b + n, r, value);
        add_times(a, n, -1, x, r, value);
    }
    std::transform(x, x + n, b, convert<T, Number>);

    const double roundoff = unit_roundoff(scalar_of<T>());
    std::fill_n(terms, n, 0);
    std::transform(x, x + n, bound, magnitude<Number>);
    add_times(a, n, roundoff, bound, terms, size);
    const bool is_stable = largest_of(r, n) <= static_cast<double>(n + 4) * largest_of(terms, n);
    for (Index i = 0; i < n; ++i) {
        terms[i] += magnitude(r[i]);
        bound[i] = 0;
    }
    add_times(inverse, n, 1, terms, bound, size);

    // Near the ends of the type's range, the sums above lose digits.
    const double largest = largest_of(x, n);
    const bool in_range = std::min(largest, largest_given) * roundoff > std::numeric_limits<Real<T>>::min() &&
                          largest < std::numeric_limits<Real<T>>::max();
    return largest_given == 0 ? 0 : is_stable && in_range ? largest_of(bound, n) / largest : INFINITY;
}

} // namespace

double MemberSolution::solve(Block a, Block inverse, Block b) {
    return dispatch(a.type, [&]<class T>(T) {
        double worst = 0;
        for (Index j = 0; j < b.columns; ++j) {
            worst = std::max(worst, solve_column(a.column<T>(0), inverse.column<T>(0), b.column<T>(j), a.rows,
                                                 work_.data()));
        }
        return worst;
    });
}

} // namespace tileinv
