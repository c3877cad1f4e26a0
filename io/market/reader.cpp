// Matrix Market: a banner, comments, a line of sizes, and an entry on each line.
#include "io/readers.hpp"
#include "io/sparse.hpp"
#include "io/text/numbers.hpp"
#include "io/text/rows.hpp"
#include "tiles/text.hpp"

#include <sstream>

namespace tileinv {

namespace {

enum class Symmetry { general, symmetric, skew, hermitian };

struct Header {
    bool is_sparse = false;
    Index parts = 1; ///< the numbers in a value: none in a pattern, whose entries are ones
    Symmetry symmetry = Symmetry::general;
    Index rows = 0;
    Index columns = 0;
    Index entries = 0;
    Index lines = 0; ///< that it takes

    Scalar type() const { return scalar_with(parts == 2, false); }
    /// The first row that a dense file stores of a column.
    Index top_of(Index column) const {
        return symmetry == Symmetry::general ? 0 : column + (symmetry == Symmetry::skew ? 1 : 0);
    }
};

void read_banner(std::string_view line, const std::string& shown, Header& header) {
    std::istringstream words(lower_case(std::string(line)));
    const auto next_of = [&](const std::vector<std::string>& choices) {
        std::string word;
        words >> word;
        const auto found = std::ranges::find(choices, word);
        if (found == choices.end()) {
            fail<InputError>(
                "line 1 of {} is not a Matrix Market banner: it has \"{}\" where it needs one of {}", shown,
                word.substr(0, 40), fmt::join(choices, ", "));
        }
        return found - choices.begin();
    };
    next_of({"%%matrixmarket", "%matrixmarket"});
    next_of({"matrix"});
    header.is_sparse = next_of({"array", "coordinate"}) == 1;
    const auto field = next_of({"pattern", "real", "complex", "integer", "double", "unsigned-integer"});
    header.parts = field <= 2 ? field : 1;
    header.symmetry = static_cast<Symmetry>(next_of({"general", "symmetric", "skew-symmetric", "hermitian"}));
    if (header.parts == 0 && !header.is_sparse) {
        fail<InputError>("line 1 of {} is not a Matrix Market banner: an array cannot be a pattern", shown);
    }
}

/// Leaves the stream at the first entry.
Header read_header(TextStream& stream) {
    const std::string& shown = stream.shown();
    Header header;
    std::vector<Index> sizes;
    for (std::string piece; sizes.empty() && stream.next(piece, 4096);) {
        if (header.lines == 0) {
            read_banner(piece.substr(0, piece.find_first_of("\r\n")), shown, header);
        }
        Cursor cursor(piece, blanks);
        while (sizes.empty() && cursor.find_line()) {
            while (cursor.find_cell()) {
                const std::optional<Number> size = read_number(cursor.take_cell().text);
                const bool is_size = size && size->kind == Number::Kind::integer;
                sizes.push_back(is_size ? static_cast<Index>(std::clamp(size->value.real(), -1.0, 0x1p62))
                                        : -1);
            }
        }
        header.lines += cursor.line;
        stream.put_back({cursor.at, cursor.end});
    }
    if (sizes.size() != (header.is_sparse ? 3 : 2) || std::ranges::min(sizes) < 0) {
        fail<InputError>("line {} of {} should give its rows, columns{}", header.lines, shown,
                         header.is_sparse ? " and entries" : " and nothing else");
    }
    header.rows = sizes[0];
    header.columns = sizes[1];
    require_shape(shown, {header.rows, header.columns});
    if (header.symmetry != Symmetry::general && header.rows != header.columns) {
        fail<InputError>("{} declares a symmetry, but is {} x {}", shown, header.rows, header.columns);
    }
    const Index stored_side = header.rows - header.top_of(0);
    header.entries = header.is_sparse                       ? sizes[2]
                     : header.symmetry == Symmetry::general ? header.rows * header.columns
                                                            : stored_side * (stored_side + 1) / 2;
    return header;
}

void read_entries(TextStream& stream, const Header& header, const Options& options, const ValueSink& sink) {
    const std::string& shown = stream.shown();
    const Index width = header.parts + (header.is_sparse ? 2 : 0);
    Index entries = 0;
    const Rows rows =
        read_rows(stream, header.lines + 1, {.width = width}, options, [&](std::span<const double> numbers) {
            entries += std::ssize(numbers) / width;
            if (entries <= header.entries) {
                sink(numbers);
            }
        });
    if (rows.revised) {
        fail<InputError>(
            "{} has a decimal comma or a complex number in one word, which Matrix Market does not allow",
            shown);
    }
    if (rows.missing) {
        fail<InputError>("{} has \"{}\" at {}, which is not a number", shown, rows.missing.text,
                         rows.missing.place());
    }
    if (entries != header.entries) {
        fail<InputError>("{} is truncated or damaged: line {} declares {} entries, but {} follow", shown,
                         header.lines, header.entries, entries);
    }
}

/// Puts each entry in its place, and its mirror image in the other triangle.
class Scatterer {
public:
    Scatterer(const Header& header, SparseMatrix& matrix)
        : header_(header), matrix_(matrix), row_(header.top_of(0)) {}

    void add(std::span<const double> numbers) {
        while (!numbers.empty()) {
            ++count_;
            if (header_.is_sparse) {
                row_ = index_of(numbers[0], header_.rows, "row");
                column_ = index_of(numbers[1], header_.columns, "column");
                numbers = numbers.subspan(2);
            }
            place({header_.parts > 0 ? numbers[0] : 1, header_.parts > 1 ? numbers[1] : 0});
            numbers = numbers.subspan(header_.parts);
            if (++row_ == header_.rows) {
                row_ = header_.top_of(++column_);
            }
        }
    }

private:
    Index index_of(double number, Index length, const char* axis) const {
        if (!(number >= 1 && number <= static_cast<double>(length) && number == std::floor(number))) {
            fail<InputError>("entry {} of {} is in {} {}, but they run from 1 to {}", count_, matrix_.label,
                             axis, number, length);
        }
        return static_cast<Index>(number) - 1;
    }

    void place(Complex value) {
        matrix_.add(row_, column_, value);
        if (header_.symmetry == Symmetry::general ||
            (row_ == column_ && (header_.symmetry != Symmetry::skew || value == 0.0))) {
            return;
        }
        if (row_ == column_) {
            fail<InputError>("entry {} of {} is on the diagonal, which is zero in a skew-symmetric matrix",
                             count_, matrix_.label);
        }
        if (const bool below = row_ > column_; std::exchange(is_below_, below) == !below) {
            fail<InputError>(
                "{} declares a symmetry, but entry {} lies in its other triangle: if both are stored, the "
                "banner should say general",
                matrix_.label, count_);
        }
        matrix_.add(column_, row_,
                    header_.symmetry == Symmetry::skew        ? -value
                    : header_.symmetry == Symmetry::hermitian ? std::conj(value)
                                                              : value);
    }

    const Header& header_;
    SparseMatrix& matrix_;
    Index row_;
    Index column_ = 0;
    Index count_ = 0;
    std::optional<bool> is_below_;
};

} // namespace

Array read_matrix_market(const SharedFile& file, const InputRequest& request) {
    TextStream stream(*file);
    const Header header = read_header(stream);
    const std::string shown = request.shown();
    choose_variable({{.shape = {header.rows, header.columns}}}, request);
    const bool is_hermitian = header.symmetry == Symmetry::hermitian ||
                              (header.symmetry == Symmetry::symmetric && header.parts < 2);
    if (header.is_sparse || (header.symmetry != Symmetry::general && !is_hermitian)) {
        auto matrix = std::make_unique<SparseMatrix>(
            stored_as(shown, {header.rows, header.columns}, header.type(), Layout::row_major),
            request.options);
        Scatterer scatterer(header, *matrix);
        read_entries(stream, header, request.options,
                     [&](std::span<const double> numbers) { scatterer.add(numbers); });
        matrix->flush();
        return {std::move(matrix)};
    }
    Spool spool(request.options);
    read_entries(stream, header, request.options, [&](std::span<const double> numbers) {
        spool.append(numbers.data(), static_cast<Index>(numbers.size_bytes()));
    });
    const std::vector<Index> shape =
        is_hermitian ? std::vector{header.entries} : std::vector{header.columns, header.rows};
    auto values = std::make_unique<RawMatrix>(stored_as(shown, shape, header.type(), Layout::column_major),
                                              spool.file(), 0);
    if (is_hermitian) {
        return {std::make_unique<PackedMatrix>(std::move(values), Triangle::lower, Layout::column_major)};
    }
    return {std::move(values)};
}

} // namespace tileinv
