// Replaces a routine that flattened its rows, called LAPACKE_dgetrf and LAPACKE_dgetri, and copied back.
#include <tileinv/tileinv.hpp>

#include <algorithm>
#include <cmath>
#include <iostream>

using Matrix = std::vector<std::vector<double>>;

static Matrix inverse_of(const Matrix& matrix) {
    Matrix inverse;
    const tileinv::Report report = tileinv::invert(matrix, inverse);
    std::cout << "residual " << report.residual << ", condition " << report.condition << '\n';
    return inverse;
}

static bool near(const std::vector<double>& a, const std::vector<double>& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                      [](double x, double y) { return std::abs(x - y) < 1e-11; });
}

int main() { // NOLINT(bugprone-exception-escape): an uncaught error prints its message
    const Matrix inverse = inverse_of({{1, 2, 3}, {0, 1, 4}, {5, 6, 0}});
    const Matrix expected = {{-24, 18, 5}, {20, -15, -4}, {-5, 4, 1}};
    if (!std::equal(inverse.begin(), inverse.end(), expected.begin(), expected.end(), near)) {
        std::cerr << "the inverse is wrong\n";
        return 1;
    }

    // An exception replaces getrf's info, and is thrown for a nearly singular matrix too.
    try {
        inverse_of({{0.1, 0.2, 0.3}, {0.4, 0.5, 0.6}, {0.7, 0.8, 0.9}});
    } catch (const tileinv::SingularError& error) {
        std::cout << "refused, as it should be: " << error.what() << '\n';
        return 0;
    }
    std::cerr << "a singular matrix was accepted\n";
    return 1;
}
