#include "support/dense.hpp"

#include "codelets/cpu/cpu_blas.hpp"
#include "tiles/generated.hpp"

namespace tileinv::testing {

namespace fs = std::filesystem;

Dense::Dense(Index rows, Index columns, Scalar type, const std::function<Complex(Index, Index)>& entry)
    : rows(rows), columns(columns), type(type), bytes_(rows * columns * size_of(type)) {
    for (Index index = 0; entry && index < rows * columns; ++index) {
        set(index % rows, index / rows, entry(index % rows, index / rows));
    }
}

MatrixView Dense::view(Layout layout) const {
    const bool by_rows = layout == Layout::row_major;
    MatrixView made(static_cast<double*>(nullptr), by_rows ? columns : rows, by_rows ? rows : columns, rows,
                    layout);
    made.data = block().data;
    made.type = type;
    return made;
}

Dense Dense::as(Scalar other) const {
    Dense converted(rows, columns, other);
    copy(block(), converted.block());
    return converted;
}

Dense Dense::transposed() const {
    return {columns, rows, type, [&](Index i, Index j) { return (*this)(j, i); }};
}

namespace {

Dense generated(Index rows, Index columns, Scalar type, Kind kind, std::uint64_t seed) {
    Dense a(rows, columns, type);
    GeneratedMatrix({.rows = rows, .columns = columns, .type = type}, kind, seed).read(0, 0, a.block(), 1);
    return a;
}

double delta(Index i, Index j) { return i == j ? 1 : 0; }

} // namespace

Dense uniform(Index rows, Index columns, Scalar type, std::uint64_t seed) {
    return generated(rows, columns, type, Kind::uniform, seed);
}
Dense generated(Index n, Kind kind, Scalar type) { return generated(n, n, type, kind, 1); }
Dense definite(Index n, Scalar type) { return generated(n, Kind::positive_definite, type); }
Dense identity(Index n) { return {n, n, Scalar::float64, delta}; }

Dense kernel(Index n, double nugget) {
    std::vector<double> points(n);
    std::ranges::generate(points, [counter = 0]() mutable { return centred_uniform(counter++); });
    std::ranges::sort(points);
    return {n, n, Scalar::float64, [&](Index i, Index j) {
                return std::exp(-100 * std::pow(points[i] - points[j], 2)) + nugget * delta(i, j);
            }};
}

Dense hilbert(Index n, double nugget) {
    return {n, n, Scalar::float64,
            [&](Index i, Index j) { return 1 / static_cast<double>(i + j + 1) + nugget * delta(i, j); }};
}

Dense badly_scaled(Index n, double largest_exponent) {
    const Dense a = uniform(n, n);
    const auto scale = [&](Index counter) {
        return std::pow(10, 2 * largest_exponent * centred_uniform(counter));
    };
    return {n, n, Scalar::float64, [&](Index i, Index j) { return a(i, j) * scale(i) * scale(n + j); }};
}

Dense zero_leading_block(Index n) {
    Dense a = uniform(n, n);
    fill_zero(a.block()({0, n / 2}, {0, n / 2}));
    return a;
}

Dense decaying(Index n) {
    return {n, n, Scalar::float64,
            [](Index i, Index j) { return 2.1 * delta(i, j) - delta(i + 1, j) - 0.9 * delta(i, j + 1); }};
}

Dense product(const Dense& a, const Dense& b) {
    const Scalar type = scalar_with(is_complex(a.type) || is_complex(b.type), false);
    Dense c(a.rows, b.columns, type);
    make_cpu_blas()->gemm(1, Op::none, a.as(type).block(), Op::none, b.as(type).block(), 0, c.block());
    return c;
}

double distance(const Dense& a, const Dense& b) {
    double largest = 0;
    for (Index j = 0; j < a.columns; ++j) {
        double sum = 0;
        for (Index i = 0; i < a.rows; ++i) {
            sum += std::abs(a(i, j) - b(i, j));
        }
        largest = std::isnan(sum) ? INFINITY : std::max(largest, sum);
    }
    return largest;
}

double one_norm(const Dense& a) { return distance(a, Dense(a.rows, a.columns)); }

double inverse_ratio(const Dense& a, const Dense& x) {
    return distance(product(x, a), identity(a.rows)) / one_norm(a) / one_norm(x) /
           (static_cast<double>(a.rows) * unit_roundoff(x.type));
}

double solution_ratio(const Dense& a, const Dense& b, const Dense& x) {
    return distance(product(a, x), b) / one_norm(a) / one_norm(x) / unit_roundoff(x.type);
}

bool is_exactly_hermitian(const Dense& a) {
    return distance(a, Dense(a.rows, a.rows, a.type, [&](Index i, Index j) { return std::conj(a(j, i)); })) ==
           0;
}

Options on_cpu(Scalar type, std::optional<Index> tile_width) {
    Options options;
    options.gpus = 0;
    options.tile_width = tile_width;
    options.precision = is_single(type) ? Precision::single_precision : Precision::double_precision;
    return options;
}

Report expect_inverts(const Dense& a, const Options& options, Dense* inverse) {
    const Dense x = a; // NOLINT(performance-unnecessary-copy-initialization): it is written through its view
    Report report = invert(x.view(), options);
    EXPECT_LT(inverse_ratio(a, x), 30)
        << "n = " << a.rows << ", width " << report.tile_width << ", " << name(a.type);
    if (inverse != nullptr) {
        *inverse = x;
    }
    return report;
}

void InFolder::SetUp() {
    home_ = fs::current_path();
    std::string pattern = home_ / "test-XXXXXX";
    folder_ = mkdtemp(pattern.data());
    fs::current_path(folder_);
}

void InFolder::TearDown() {
    fs::current_path(home_);
    fs::remove_all(folder_);
}

std::vector<std::string> InFolder::files() {
    std::vector<std::string> names;
    for (const auto& file : fs::directory_iterator(".")) {
        names.push_back(file.path().filename());
    }
    std::ranges::sort(names);
    return names;
}

} // namespace tileinv::testing
