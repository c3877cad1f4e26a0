#include "io/text/rows.hpp"

#include "io/text/numbers.hpp"
#include "tiles/parallel.hpp"
#include "tiles/text.hpp"

#include <fast_float/fast_float.h>

#include <bit>

namespace tileinv {

namespace {

constexpr Index pieces_per_thread = 8;
constexpr Index most_piece_bytes = 256 << 10;
constexpr std::size_t most_runs = 1 << 20;

void keep_first(Finding& kept, Index line, Index cell, std::string_view text) {
    if (!kept) {
        kept = Finding::of(line, cell, text);
    }
}

/// What the numbers show of their decimal mark.
struct Marks {
    Finding assumed;  ///< one that certainly has the dialect's
    Finding other;    ///< one that certainly has the other
    Finding doubtful; ///< one such as 1,234
};

/// What was found in some lines. They count from 1 here.
struct Found {
    Index lines = 0;
    Index booleans = 0;
    bool has_complex = false;
    Finding error; ///< a cell that is no number
    Finding missing;
    Finding note;
    Marks marks;
};

struct Piece {
    std::string text;
    std::vector<double> numbers;
    std::vector<std::string> labels;
    std::vector<RowRun> runs;
    Found found;

    void clear() {
        numbers.clear();
        labels.clear();
        runs.clear();
        found = {};
    }
};

class PieceParser {
public:
    PieceParser(Piece& piece, const Dialect& dialect)
        : piece_(piece), found_(piece.found), dialect_(dialect), cursor_(piece.text, dialect.delimiter) {}

    void parse() {
        while (!found_.error && cursor_.find_line()) {
            parse_line();
        }
        found_.lines = cursor_.line;
    }

private:
    void add(Complex value) {
        piece_.numbers.push_back(value.real());
        if (dialect_.complex) {
            piece_.numbers.push_back(value.imag());
        }
    }

    /// Nearly all the time goes here. It stops at the first cell that is anything but a plain number.
    void take_plain_numbers() {
        // A decimal comma between commas is in quotation marks, which end this loop.
        const char decimal = dialect_.decimal == dialect_.delimiter ? '"' : dialect_.decimal;
        const fast_float::parse_options options(fast_float::chars_format::general, decimal);
        const char delimiter = dialect_.delimiter;
        const char also = delimiter == blanks ? '\t' : delimiter;
        const char* at = cursor_.at;
        while (true) {
            double value = 0;
            // fast_float branches on the sign, which the CPU would guess wrongly half of the time.
            const std::uint64_t negative = *at == '-' ? 1 : 0;
            const char* const digits = at + negative;
            const char* const stop = fast_float::from_chars_advanced(digits, cursor_.end, value, options).ptr;
            const bool goes_on = *stop == delimiter || *stop == also;
            if (stop == digits || *digits == '-' || *digits == '"' || !(goes_on || ends_line(*stop))) {
                break;
            }
            ++cells_;
            add(std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) | negative << 63));
            if (!found_.marks.assumed) {
                note_mark({at, stop});
            }
            for (at = stop + (goes_on ? 1 : 0); *at == ' ';) {
                ++at;
            }
        }
        cursor_.at = at;
    }

    void note_mark(std::string_view number) {
        if (const std::size_t mark = number.find(dialect_.decimal); mark != std::string::npos) {
            keep_first(may_part_thousands(number, mark) ? found_.marks.doubtful : found_.marks.assumed, line_,
                       cells_, number);
        }
    }

    void take_number(const Number& number, std::string_view text) {
        add(number.value);
        found_.booleans += number.kind == Number::Kind::boolean ? 1 : 0;
        found_.has_complex = found_.has_complex || number.kind == Number::Kind::complex;
        if (number.doubtful || number.decimal != 0) {
            Marks& marks = found_.marks;
            keep_first(number.doubtful                      ? marks.doubtful
                       : number.decimal == dialect_.decimal ? marks.assumed
                                                            : marks.other,
                       line_, cells_, text);
        }
    }

    void take_missing(Index cell, std::string_view text) {
        add(missing_value());
        keep_first(found_.missing, line_, cell, text);
    }

    /// The rest of a line, after a cell of text. It is a note if it starts so and is mostly text.
    void take_text(std::string_view text, bool starts_values) {
        const Index cell = cells_;
        Index text_lead = 1;
        while (cursor_.find_cell()) {
            if (const std::string_view next = cursor_.take_cell().text; !next.empty()) {
                text_lead += read_number(next) ? -1 : 1;
                ++cells_;
            }
        }
        const bool is_note = starts_values && text_lead > 0 && !dialect_.width;
        keep_first(is_note ? found_.note : found_.error, line_, is_note ? cells_ : cell, text);
    }

    /// Returns false if the line holds text instead.
    bool take_values() {
        // Spreadsheets pad rows with empty cells, so those count only before a value.
        for (Index empty = 0; cursor_.find_cell();) {
            if (empty == 0) {
                take_plain_numbers();
                if (!cursor_.find_cell()) {
                    break;
                }
            }
            const std::string_view text = cursor_.take_cell().text;
            ++cells_;
            if (text.empty()) {
                ++empty;
                continue;
            }
            const std::optional<Number> number = read_number(text, dialect_.decimal);
            if (!number && !marks_missing_value(text)) {
                take_text(text, cells_ - empty == dialect_.label_columns + 1);
                return false;
            }
            for (; empty > 0; --empty) {
                take_missing(cells_ - empty, "");
            }
            number ? take_number(*number, text) : take_missing(cells_, text);
        }
        return true;
    }

    void parse_line() {
        line_ = cursor_.line + 1;
        const std::size_t numbers_before = piece_.numbers.size();
        labels_.clear();
        bool goes_on = true;
        while (std::ssize(labels_) < dialect_.label_columns && (goes_on = cursor_.find_cell())) {
            labels_.push_back(cursor_.take_cell());
        }
        cells_ = std::ssize(labels_);
        if (goes_on && !take_values()) {
            return;
        }
        const auto width =
            static_cast<Index>(piece_.numbers.size() - numbers_before) / (dialect_.complex ? 2 : 1);
        if (width > 0) {
            add_row(width);
        } else if (const auto label =
                       std::ranges::find_if(labels_, [](const Cell& cell) { return !cell.text.empty(); });
                   label != labels_.end()) {
            keep_first(found_.note, line_, 0, label->text);
        }
    }

    void add_row(Index width) {
        if (found_.note) {
            found_.error = {found_.note.line, 0, found_.note.text};
            return;
        }
        if (piece_.runs.empty() || piece_.runs.back().width != width) {
            piece_.runs.push_back({line_, width, 0});
        }
        ++piece_.runs.back().count;
        if (dialect_.keeps_labels) {
            std::ranges::transform(labels_, std::back_inserter(piece_.labels), &Cell::label);
        }
    }

    Piece& piece_;
    Found& found_;
    const Dialect& dialect_;
    Cursor cursor_;
    Index line_ = 0;
    Index cells_ = 0; ///< of this line so far
    std::vector<Cell> labels_;
};

/// Joins the pieces in their order.
class Collector {
public:
    Collector(const std::string& shown, Index first_line, const Dialect& dialect, const ValueSink& sink)
        : shown_(shown), dialect_(dialect), sink_(sink), lines_(first_line - 1) {
        rows.labels.levels.resize(dialect.keeps_labels ? dialect.label_columns : 0);
    }
    Rows rows;

    void add(Piece& piece) {
        const Found& found = piece.found;
        if (rows.note && !piece.runs.empty()) {
            refuse_text({rows.note.line, 0, rows.note.text});
        }
        if (found.error) {
            refuse_text({found.error.line + lines_, found.error.cell, found.error.text});
        }
        keep(rows.missing, found.missing);
        keep(rows.note, found.note);
        keep(marks_.assumed, found.marks.assumed);
        keep(marks_.other, found.marks.other);
        keep(marks_.doubtful, found.marks.doubtful);
        if (marks_.assumed && marks_.other) {
            fail<InputError>("{} has both decimal points and decimal commas: \"{}\" at {}, and \"{}\" at {}",
                             shown_, marks_.assumed.text, marks_.assumed.place(), marks_.other.text,
                             marks_.other.place());
        }
        if (marks_.other || (found.has_complex && !dialect_.complex)) {
            revise(found.has_complex);
            return;
        }
        std::ranges::for_each(piece.runs, [&](const RowRun& run) { add_run(run); });
        for (std::size_t index = 0; index < piece.labels.size(); ++index) {
            rows.labels.levels[index % dialect_.label_columns].labels.push_back(
                std::move(piece.labels[index]));
        }
        if (!piece.labels.empty() && rows.count > largest_size) {
            fail<InputError>("{} has over {} labelled rows, which is the limit", shown_, largest_size);
        }
        rows.booleans += found.booleans;
        lines_ += found.lines;
        sink_(piece.numbers);
    }

    /// Without a number that shows the decimal mark, only the delimiter's usual one is taken for it.
    void require_certain_marks() const {
        const Finding& doubtful = marks_.doubtful;
        const char usual = dialect_.delimiter == ';' ? ',' : '.';
        if (doubtful && !marks_.assumed && !rows.revised && doubtful.text.find(usual) == std::string::npos) {
            fail<InputError>(
                "{} is ambiguous: the mark in \"{}\" at {} may be a decimal one, or part thousands. Save it "
                "with more digits, or without separators between thousands",
                shown_, doubtful.text, doubtful.place());
        }
    }

private:
    void keep(Finding& kept, const Finding& found) const {
        if (found) {
            keep_first(kept, found.line + lines_, found.cell, found.text);
        }
    }

    void revise(bool has_complex) {
        Dialect dialect = dialect_;
        dialect.complex = dialect.complex || has_complex;
        dialect.decimal = (dialect.decimal == '.') == static_cast<bool>(marks_.other) ? ',' : '.';
        rows.revised = dialect;
    }

    void add_run(const RowRun& run) {
        if (dialect_.width.value_or(run.width) != run.width) {
            fail<InputError>("line {} of {} has {} numbers, where each entry has {}", run.line + lines_,
                             shown_, run.width, dialect_.width.value_or(0));
        }
        rows.count += run.count;
        rows.values += run.count * run.width;
        if (!rows.runs.empty() && rows.runs.back().width == run.width) {
            rows.runs.back().count += run.count;
        } else if (rows.runs.size() < most_runs) {
            rows.runs.push_back({run.line + lines_, run.width, run.count});
        }
    }

    [[noreturn]] void refuse_text(const Finding& text) const {
        fail<InputError>("{} has \"{}\" at {}, {}", shown_, text.text, text.place(),
                         text.cell > 0 ? "which is not a number"
                                       : "between rows of numbers: a file may hold one table");
    }

    const std::string& shown_;
    const Dialect& dialect_;
    const ValueSink& sink_;
    Index lines_;
    Marks marks_;
};

} // namespace

Finding Finding::of(Index line, Index cell, std::string_view text) {
    Finding finding{line, cell, std::string(text.substr(0, 40))};
    std::ranges::replace_if(
        finding.text, [](unsigned char letter) { return letter < ' '; }, '?');
    return finding;
}

std::string Finding::place() const {
    return cell > 0 ? fmt::format("line {}, cell {}", line, cell) : fmt::format("line {}", line);
}

// In each round one task collects the pieces of the round before, while the others each take a piece from the
// stream and parse it. So reading, inflating and writing all overlap the parsing.
Rows read_rows(TextStream& stream, Index first_line, const Dialect& dialect, const Options& options,
               const ValueSink& sink) {
    Staging staging(options);
    const std::shared_ptr<void> threads = keep_threads();
    const Index slots = pieces_per_thread * staging.threads;
    // Two rounds are held, and a short number takes several times its text.
    const Index round_bytes = staging.buffer_bytes / 4;
    const Index piece_bytes = std::clamp<Index>(round_bytes / slots, 4 << 10, most_piece_bytes);
    std::vector<Piece> parsing(slots);
    std::vector<Piece> parsed(slots);
    Collector collector(stream.shown(), first_line, dialect, sink);
    std::mutex taking;
    for (Index waiting = 0, taken = 1; taken > 0 && !collector.rows.revised; waiting = taken) {
        taken = 0;
        Index bytes = 0;
        parallel_for(staging.threads, 1 + slots, [&](Index task) {
            if (task == 0) {
                for (Index index = 0; index < waiting && !collector.rows.revised; ++index) {
                    collector.add(parsed[index]);
                }
                return;
            }
            std::unique_lock lock(taking);
            Piece& piece = parsing[taken];
            if ((bytes >= round_bytes && taken >= 2) || !stream.next(piece.text, piece_bytes)) {
                return;
            }
            ++taken;
            bytes += std::ssize(piece.text);
            lock.unlock();
            piece.clear();
            PieceParser(piece, dialect).parse();
        });
        std::swap(parsing, parsed);
        staging.progress(stream.fraction());
    }
    collector.require_certain_marks();
    return std::move(collector.rows);
}

} // namespace tileinv
