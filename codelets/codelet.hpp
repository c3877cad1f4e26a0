#pragma once

#include "codelets/blas.hpp"

#include <functional>
#include <optional>

namespace tileinv {

/// What the plan needs to know to time a task.
struct Work {
    double flops = 0;      ///< in the matrix's type
    double triangular = 0; ///< those of them that triangular routines do
    Index pivots = 0;      ///< columns that it factors one after another
    Index entries = 0;     ///< that it streams through memory beside its products
};

/// One task's mathematics. It writes `tile`, and may read `panel`. Both have the whole matrix's rows.
struct Codelet {
    const char* name;
    Work work;
    std::function<void(Blas& blas, Block panel, Block tile)> run;
    Span panel_rows = {}; ///< those that it reads
    /// Whether it writes only rows above the tile's stored ones, which no GPU holds.
    bool writes_above = false;

    /// A step of a product, in place of `run`. It writes only the rows that it reads of the panel.
    struct ProductStep {
        std::function<void(Blas& blas, Block panel, Block partner, Block tile)> run;
        Span partner_rows;
        bool overwrites;
    };
    std::optional<ProductStep> product = {};
    const Tolerance* tolerance = nullptr; ///< its sweep's

    /// This task, and then a step that reads no panel.
    Codelet then(const Codelet& step) const { return joined(*this, step, *this); }
    /// Such a step, and then that task.
    Codelet before(const Codelet& task) const { return joined(*this, task, task); }

    /// For one that would only work on zeros.
    Codelet skipped() const { return {.name = name, .panel_rows = panel_rows}; }
    bool is_skipped() const { return !run && !product; }

private:
    static Codelet joined(const Codelet& first, const Codelet& second, Codelet main) {
        main.work.entries = first.work.entries + second.work.entries;
        main.run = [one = first.run, other = second.run](Blas& blas, Block panel, Block tile) {
            one(blas, panel, tile);
            other(blas, panel, tile);
        };
        return main;
    }
};

/// What factoring leaves beside the tiles, for each column. A job that factors nothing has none.
struct Pivots {
    std::vector<Index> rows; ///< LU's row swaps, or the codes of SymmetricPivot
    std::vector<Complex> values;
    /// Whether LU goes on with a tiny pivot in place of a zero, to learn what scales would avoid it.
    bool lifts_zeros = false;

    explicit Pivots(Index n = 0) : rows(n), values(n) {}
    std::span<Index> rows_of(Span own) { return part(std::span(rows), own); }
    std::span<const Index> rows_of(Span own) const { return part(std::span(rows), own); }
    std::span<Complex> values_of(Span own) { return part(std::span(values), own); }

private:
    template <class T>
    static std::span<T> part(std::span<T> all, Span own) {
        return all.empty() ? all : all.subspan(own.begin, own.size());
    }
};

/// A pivot was zero, or not positive in Cholesky's method, or too small for the symmetric one.
struct PivotFailure : std::exception {
    explicit PivotFailure(Index column) : column(column) {}
    Index column;
};

} // namespace tileinv
