// What the rows of a text file amount to: a table, a counted list, or a triangle.
#include "io/readers.hpp"
#include "io/text/outline.hpp"
#include "tiles/buffer.hpp"
#include "tiles/text.hpp"

#include <set>

namespace tileinv {

namespace {

bool is_symmetric(const Matrix& matrix, const Options& options) {
    constexpr Index side = 128;
    Staging staging(options);
    const Buffer buffer(side, 2 * side, matrix.type);
    for (const Span columns : split({0, matrix.columns}, side)) {
        staging.progress(static_cast<double>(columns.begin) / static_cast<double>(matrix.columns));
        for (const Span rows : split({0, columns.end}, side)) {
            const Block upper = buffer.block()({0, rows.size()}, {0, columns.size()});
            const Block lower = buffer.block()({0, columns.size()}, {side, side + rows.size()});
            matrix.read(rows.begin, columns.begin, upper, 1);
            matrix.read(columns.begin, rows.begin, lower, 1);
            for (Index index = 0; index < rows.size() * columns.size(); ++index) {
                const Index i = index % rows.size();
                const Index j = index / rows.size();
                if (entry(upper, i, j) != entry(lower, j, i)) {
                    return false;
                }
            }
        }
    }
    return true;
}

/// The triangle whose rows these are, if each is one value longer or shorter than the one before.
std::optional<Triangle> staircase_of(std::span<const RowRun> runs) {
    for (const Triangle triangle : {Triangle::lower, Triangle::upper}) {
        Index index = 0;
        const auto fits = [&](const RowRun& run) {
            ++index;
            return run.count == 1 &&
                   run.width == (triangle == Triangle::lower ? index : std::ssize(runs) + 1 - index);
        };
        if (runs.size() > 1 && std::ranges::all_of(runs, fits)) {
            return triangle;
        }
    }
    return std::nullopt;
}

class TextTable {
public:
    /// Parses all of the file.
    TextTable(const File& file, const InputRequest& request, Hindsight hindsight)
        : request_(request), shown_(request.shown()) {
        // The first number that needs another dialect is nearly always among the first lines.
        for (std::optional<Dialect> dialect; !outline_ || rows_.revised; dialect = rows_.revised) {
            TextStream stream(file);
            outline_ = std::make_unique<Outline>(stream, request, hindsight);
            const char delimiter = outline_->delimiter;
            const Dialect used = dialect.value_or(
                is_relationship_list()
                    ? Dialect{.label_columns = 3, .keeps_labels = false, .width = 1}
                    : Dialect{delimiter, delimiter == ';' ? ',' : '.', false, outline_->label_columns});
            type_ = scalar_with(used.complex, false);
            Spool spool(request.options);
            rows_ = read_rows(stream, outline_->first_line, used, request.options,
                              [&](std::span<const double> numbers) {
                                  spool.append(numbers.data(), static_cast<Index>(numbers.size_bytes()));
                              });
            values_ = spool.file();
        }
        require_complete();
    }

    /// What its first lines were wrongly taken for, if its size shows that.
    std::optional<Hindsight> hindsight() const {
        if (!is_table() || count_on_first_line()) {
            return std::nullopt;
        }
        const Index excess =
            rows_.count - (request_.wants_square() ? width() : request_.rows.value_or(rows_.count));
        if (outline_->has_numeric_labels && request_.wants_square() && excess == 1 &&
            outline_->label_columns == 1) {
            return Hindsight{.counts_are_values = true};
        }
        if (request_.wants_square() && excess < 0 && -excess == outline_->code_columns &&
            outline_->has_fractions) {
            return Hindsight{.numeric_columns = -excess};
        }
        if (excess < 1 || excess > std::ssize(outline_->integer_rows) ||
            outline_->integer_rows[excess - 1].empty() || (request_.wants_square() && width() == 1)) {
            return std::nullopt;
        }
        const std::vector<double>& lowest = outline_->integer_rows[excess - 1];
        const auto is_year = [](double value) { return value >= 1800 && value <= 2200; };
        const bool are_distinct = std::ssize(std::set(lowest.begin(), lowest.end())) == width();
        const bool is_header = !outline_->has_fractions && !request_.wants_square() ? false
                               : outline_->label_columns > 0
                                   ? (outline_->has_fractions || std::ranges::is_sorted(lowest)) &&
                                         (are_distinct || std::ranges::all_of(lowest, is_year))
                                   : excess == 1 && counts_lines(lowest) && (width() > 1 || lowest[0] == 0);
        return is_header ? std::optional(Hindsight{.numeric_headers = excess}) : std::nullopt;
    }

    Array array() {
        Array found = is_relationship_list()    ? packed(0, Triangle::lower)
                      : request_.wants_square() ? square()
                                                : any_shape();
        found.booleans = rows_.booleans == rows_.values;
        if (rows_.note) {
            request_.notify(fmt::format("{} has text after its numbers, from line {} on, which is left out",
                                        shown_, rows_.note.line));
        }
        return found;
    }

private:
    /// GCTA's and PLINK's text form: i, j, a count of markers and the value, for the lower triangle by rows.
    bool is_relationship_list() const { return shown_.ends_with(".grm.gz"); }
    bool is_table() const { return rows_.runs.size() == 1; }
    Index width() const { return rows_.runs[0].width; }

    void require_complete() const {
        const Options& options = request_.options;
        if (rows_.count == 0) {
            fail<InputError>("{} has no row of numbers from line {} on", shown_, outline_->first_line);
        }
        // With these options a job may leave it unused, and refuses it otherwise.
        if (const Finding& missing = rows_.missing;
            missing && !(request_.wants_square() && (options.triangle || options.subset))) {
            const bool is_corner = missing.line == outline_->first_line && missing.cell == 1 &&
                                   missing.text.empty() && outline_->preamble.empty();
            fail<InputError>(
                "{} has {} at {}{}", shown_,
                missing.text.empty() ? "an empty cell"
                                     : fmt::format("the missing value \"{}\"", missing.text),
                missing.place(),
                is_corner ? ". If that line and the first column are labels, put each in quotation marks"
                          : "");
        }
        if (const Finding& note = rows_.note;
            note && note.cell == outline_->label_columns + rows_.runs.back().width) {
            fail<InputError>("{} has \"{}\" at line {}, which is not a number", shown_, note.text, note.line);
        }
    }

    /// The value at this position, if it may be a size.
    std::optional<Index> size_at(Index position) const {
        double value = 0;
        if (position < rows_.values && outline_->label_columns == 0) {
            values_->read(position * size_of(type_), &value, sizeof value);
        }
        return value >= 1 && value < 0x1p53 && value == std::floor(value)
                   ? std::optional(static_cast<Index>(value))
                   : std::nullopt;
    }

    /// The rows and columns that a first line of one or two sizes declares, if as many values follow.
    std::optional<std::vector<Index>> count_on_first_line() const {
        const std::optional<Index> rows = size_at(0);
        const std::optional<Index> columns = size_at(width() - 1);
        if (width() > 2 || !rows || !columns || std::max(*rows, *columns) > largest_size) {
            return std::nullopt;
        }
        const Index rest = rows_.values - width();
        if (width() == 1 && rest == *rows && rest == request_.rows) {
            return std::vector{rest};
        }
        // Where any shape will do, a column or a table of two may well start with such numbers by chance.
        const bool stands_out = request_.wants_square() || !is_table() ||
                                (request_.wanted != Wanted::vector && rows_.count != request_.rows &&
                                 rest > 2 && outline_->has_fractions && outline_->integer_rows.size() == 1);
        return rest == *rows * *columns && stands_out ? std::optional(std::vector{*rows, *columns})
                                                      : std::nullopt;
    }

    std::vector<RowRun> runs_after_first_line() const {
        std::vector<RowRun> runs = rows_.runs;
        if (--runs[0].count == 0) {
            runs.erase(runs.begin());
        }
        return runs;
    }

    /// The values from position `first` on, in the user's shape.
    Array values_as(Index first, std::vector<Index> shape, Layout layout) const {
        if (layout == Layout::column_major) {
            std::ranges::reverse(shape);
        }
        return array_of(std::make_unique<RawMatrix>(stored_as(shown_, shape, type_, layout), values_,
                                                    first * size_of(type_)),
                        shape);
    }

    Array counted(const std::vector<Index>& shape) const {
        choose_variable({{.shape = shape}}, request_);
        const std::vector<RowRun> runs = runs_after_first_line();
        const bool in_rows = runs.size() == 1 && runs[0].width == shape.back();
        return values_as(width(), shape,
                         in_rows ? Layout::row_major
                                 : request_.options.file_layout.value_or(Layout::row_major));
    }

    Array packed(Index first, Triangle triangle) const {
        if (!side_of_triangle(rows_.values - first)) {
            fail<InputError>("{} is truncated: its {} values are no triangle of a matrix", shown_,
                             rows_.values - first);
        }
        return {PackedMatrix::by_rows(values_as(first, {rows_.values - first}, Layout::row_major).values,
                                      triangle)};
    }

    Array labelled(Array array, Index columns) {
        array.row_labels = std::move(rows_.labels);
        array.column_labels = outline_->column_labels(columns, array.row_labels);
        if (outline_->has_numeric_labels && array.column_labels.levels.size() == 1 &&
            array.column_labels.levels[0].labels[0] != "0") {
            request_.notify(fmt::format("the numbers that start each row of {} are taken as labels", shown_));
        }
        return array;
    }

    Array table() {
        return labelled(values_as(0,
                                  width() == 1 && !request_.wants_square()
                                      ? std::vector{rows_.count}
                                      : std::vector{rows_.count, width()},
                                  Layout::row_major),
                        width());
    }

    Array staircase(Index first, Triangle shown_triangle) {
        const char* name = shown_triangle == Triangle::lower ? "lower" : "upper";
        if (request_.options.triangle != shown_triangle) {
            fail<InputError>(
                "the rows of {} form the {} triangle of a matrix: if it is symmetric, say --triangle {}",
                shown_, name, name);
        }
        const Index side = rows_.count - first;
        for (const std::vector<std::string>& line : outline_->preamble) {
            if (line == std::vector{fmt::format("{}", side + 1)} ||
                (outline_->delimiter != blanks && std::ssize(line) == outline_->label_columns + side + 1)) {
                fail<InputError>("{} has a header for {} rows, and a triangle of {}: it lacks the diagonal, "
                                 "or its last row",
                                 shown_, side + 1, side);
            }
        }
        return labelled(packed(first, shown_triangle), side);
    }

    /// With --triangle.
    std::optional<Array> packed_list(Triangle triangle) {
        const bool is_list = outline_->label_columns == 0 &&
                             (rows_.count == 1 || width() == 1 || outline_->delimiter == blanks) &&
                             !(is_table() && width() > 1 && rows_.count > 1);
        if (size_at(0) && side_of_triangle(rows_.values - 1) == size_at(0) && outline_->label_columns == 0 &&
            width() == 1) {
            const std::optional<Triangle> stepped = staircase_of(runs_after_first_line());
            return stepped ? staircase(1, *stepped) : packed(1, triangle);
        }
        // A list is wrapped at one width, so its last line alone is shorter.
        if (!is_list || !side_of_triangle(rows_.values) ||
            (rows_.runs.size() > 2 && !count_on_first_line())) {
            return std::nullopt;
        }
        if (count_on_first_line()) {
            if (is_table()) {
                fail<InputError>("{} is ambiguous: it may be a packed triangle, or a count and then a whole "
                                 "matrix. Write it as a table",
                                 shown_);
            }
            return std::nullopt;
        }
        return packed(0, triangle);
    }

    /// n² values whose lines are not the matrix's rows, perhaps behind n. Nothing says which way they run.
    std::optional<Array> square_list() const {
        const bool is_wide_table = is_table() && width() > 1 && rows_.count > 1;
        const Index first =
            !is_wide_table && size_at(0) && side_of_square(rows_.values - 1) == size_at(0) ? 1 : 0;
        const std::optional<Index> side = side_of_square(rows_.values - first);
        // A count and all but one of its values are as many.
        const bool may_be_short = first == 0 && width() == 1 && size_at(0) == side;
        if (!side || may_be_short || outline_->label_columns > 0 || (!is_table() && rows_.count == *side)) {
            return std::nullopt;
        }
        const std::optional<Layout> layout = is_wide_table ? std::nullopt : request_.options.file_layout;
        Array array = values_as(first, {*side, *side}, layout.value_or(Layout::row_major));
        if (layout || is_symmetric(*array.values, request_.options)) {
            return array;
        }
        if (is_wide_table) {
            return std::nullopt;
        }
        fail<InputError>("{0} is not a square table{1}. If its values are a {2} x {2} matrix, say which way "
                         "they run, with --axis-order",
                         shown_, is_table() ? "" : fmt::format(": {}", first_uneven_row()), *side);
    }

    std::string first_uneven_row() const {
        // The odd one out may be the first.
        const std::vector<RowRun>& runs = rows_.runs;
        const bool is_first = runs[0].count == 1 && runs[1].count > 1;
        const RowRun& odd = runs[is_first ? 0 : 1];
        const RowRun& usual = runs[is_first ? 1 : 0];
        return fmt::format("line {} has {} value{}, but line {} has {}", odd.line, odd.width,
                           odd.width == 1 ? "" : "s", usual.line, usual.width);
    }

    [[noreturn]] void refuse_uneven() const {
        fail<InputError>("{} has rows of different lengths: {}", shown_, first_uneven_row());
    }

    Array square() {
        if (is_table() && rows_.count == width()) {
            return table();
        }
        if (const std::optional<Triangle> stepped = staircase_of(rows_.runs)) {
            return staircase(0, *stepped);
        }
        if (const auto triangle = request_.options.triangle;
            std::optional<Array> array = triangle ? packed_list(*triangle) : std::nullopt) {
            return std::move(*array);
        }
        if (const auto shape = count_on_first_line()) {
            return counted(*shape);
        }
        if (std::optional<Array> array = square_list()) {
            return std::move(*array);
        }
        const bool is_list = is_table() && (width() == 1 || rows_.count == 1);
        const char* hint = (is_list && side_of_triangle(rows_.values)) ||
                                   (size_at(0) && side_of_triangle(rows_.values - 1) == size_at(0))
                               ? ". If they are a triangle packed row by row, say --triangle"
                               : "";
        if (const std::optional<Index> size = size_at(0);
            size && width() == 1 && !outline_->integer_rows.empty()) {
            require_shape(shown_, {*size, *size});
            fail<InputError>("line {} of {} declares a size of {}, so {} values should follow, but {} do{}",
                             outline_->first_line, shown_, *size, *size * *size, rows_.values - 1, hint);
        }
        if (!is_table()) {
            refuse_uneven();
        }
        fail<InputError>(
            "{} is not square: from line {} on, it has {} rows of {} values{}", shown_, outline_->first_line,
            rows_.count, width(),
            is_list ? hint
            : width() == rows_.count + 1
                ? ". If its first column holds labels, give it a header whose first cell is empty"
            : width() >= 3 && rows_.count > 2 * width() && size_at(width() + 1)
                ? ". If each gives a row, a column and a value, docs/files.md has a conversion"
                : "");
    }

    Array any_shape() {
        if (const auto shape = count_on_first_line()) {
            return counted(*shape);
        }
        if (!is_table()) {
            refuse_uneven();
        }
        if (rows_.count == 1 && width() > 1 && width() == request_.rows) {
            return values_as(0, {width()}, Layout::row_major);
        }
        choose_variable({{.shape = {rows_.count, width()}}}, request_);
        return table();
    }

    const InputRequest& request_;
    std::string shown_;
    std::unique_ptr<Outline> outline_;
    Rows rows_;
    Scalar type_ = Scalar::float64;
    SharedFile values_;
};

} // namespace

Array read_text(const SharedFile& file, const InputRequest& request) {
    auto table = std::make_unique<TextTable>(*file, request, Hindsight{});
    if (const std::optional<Hindsight> hindsight = table->hindsight()) {
        table.reset();
        table = std::make_unique<TextTable>(*file, request, *hindsight);
        if (hindsight->numeric_headers > 0) {
            request.notify(
                fmt::format("the integers that head the columns of {} are taken as labels", request.shown()));
        }
    }
    return table->array();
}

} // namespace tileinv
