#include "io/text/writer.hpp"

#include "tiles/buffer.hpp"
#include "tiles/parallel.hpp"
#include "tiles/text.hpp"

#include <fcntl.h>

#include <charconv>

namespace tileinv {

namespace {

/// As in "-1.2345678901234567e-300,".
constexpr Index longest_number = 25;

bool is_number(std::string_view text) {
    double value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    return error == std::errc() && end == text.end() && std::isfinite(value);
}

/// Quotes keep a label from being read as a number or a comment. A spreadsheet runs even a quoted formula,
/// unless an apostrophe comes first.
std::string quoted(const std::string& label) {
    const std::size_t first = label.find_first_not_of(" \t\r\n");
    const bool is_formula = first != std::string::npos &&
                            std::string_view("=+-@").find(label[first]) != std::string::npos &&
                            !is_number(label);
    std::string text = is_formula ? "\"'" : "\"";
    for (const char letter : label) {
        text.append(letter == '"' ? 2 : 1, letter);
    }
    return label.empty() ? "" : text + '"';
}

/// With the fewest digits that read back as the same value.
template <class T>
char* write_number(char* at, T value) {
    at = std::to_chars(at, at + longest_number, std::real(value)).ptr;
    if constexpr (is_complex_v<T>) {
        *at = '+';
        at += std::signbit(value.imag()) ? 0 : 1;
        at = write_number(at, value.imag());
        *at++ = 'j';
    }
    return at;
}

/// Labels are laid out as pandas' `to_csv` does.
class TextOutput final : public OutputFile {
public:
    TextOutput(const Location& location, const MatrixInfo& matrix, const ResultForm& form,
               const Options& options)
        : OutputFile(location.file, matrix, options), delimiter_(location.extension() == ".csv" ? ',' : '\t'),
          lines_(form.rows), width_(form.columns), row_labels_(form.row_axis.labels(form.rows)),
          column_labels_(form.column_axis.labels(form.columns)),
          buffer_bytes_(static_cast<Index>(
              std::min<std::uint64_t>(options.host_memory.value_or(UINT64_MAX) / 8, 64 * parallel_grain))) {
        // Without a header, the first labelled row would be taken for one.
        if (!row_labels_.levels.empty() && column_labels_.levels.empty()) {
            Labels::Level& level = column_labels_.levels.emplace_back();
            for (const Index position : form.column_axis.positions(width_)) {
                level.labels.push_back(fmt::format("{}", position));
            }
        }
    }

    std::vector<DiskNeed> needs() const override {
        std::vector<DiskNeed> found = OutputFile::needs();
        found.push_back({"its text", with_ending(partial(), ".text"), lines_ * line_bytes()});
        return found;
    }

private:
    Index line_bytes() const { return width_ * (longest_number + 1) * parts_of(type); }
    Index start() override { return 0; }

    /// A table ends in a line of numbers, perhaps behind labels.
    void require_nothing_lost() const override {
        const File file(path(), O_RDONLY);
        std::string end = file.read_up_to(std::max<Index>(file.size() - 4096, 0), 4096);
        end.erase(end.find_last_not_of("\r\n") + 1);
        end.erase(0, std::max(end.find_last_of("\r\n") + 1, end.find_last_of('"') + 1));
        const bool has_digit = end.find_first_of("0123456789") != std::string::npos;
        const std::size_t first_cell = end.find_first_of(",;\t");
        if (!has_digit ||
            end.find_first_not_of("0123456789+-.eEj(),; \t",
                                  first_cell == std::string::npos ? 0 : first_cell) != std::string::npos) {
            refuse_other_data("not a table of numbers");
        }
    }

    std::string header() const {
        std::string names;
        for (const Labels::Level& level : row_labels_.levels) {
            names += quoted(level.name) + delimiter_;
        }
        const bool is_deep = column_labels_.levels.size() > 1;
        const std::string corner(row_labels_.levels.size(), delimiter_);
        std::string text;
        for (const Labels::Level& level : column_labels_.levels) {
            text += !is_deep ? names : corner.empty() ? "" : quoted(level.name) + corner;
            for (const std::string& label : level.labels) {
                text += quoted(label) + delimiter_;
            }
            text.back() = '\n';
        }
        return is_deep && names != corner ? text + names + std::string(width_ - 1, delimiter_) + '\n' : text;
    }

    std::string text_of(Span lines) const {
        const Buffer buffer(width_, lines.size(), type);
        if (layout == Layout::row_major) {
            read(0, lines.begin, buffer.block(), 1);
        } else { // a vector
            read(lines.begin, 0, Block::packed(buffer.data(), lines.size(), 1, type), 1);
        }
        std::string text;
        std::vector<char> numbers(line_bytes());
        for (Index line = lines.begin; line < lines.end; ++line) {
            for (const Labels::Level& level : row_labels_.levels) {
                text += quoted(level.labels[line]) + delimiter_;
            }
            char* at = numbers.data();
            dispatch(type, [&]<class T>(T) {
                for (const T value : std::span(buffer.block().column<T>(line - lines.begin), width_)) {
                    at = write_number(at, value);
                    *at++ = delimiter_;
                }
            });
            text.append(numbers.data(), at);
            text.back() = '\n';
        }
        return text;
    }

    Finished finish(const Report* /*report*/, int threads) override {
        Remover unfinished(with_ending(partial(), ".text"));
        create_afresh(unfinished.path, fs::status(partial()).permissions());
        const File whole(unfinished.path, O_WRONLY | O_NOFOLLOW);
        Index end = 0;
        const auto append = [&](const std::string& text) {
            whole.write(end, text.data(), std::ssize(text));
            end += std::ssize(text);
        };
        append(header());
        const Index round_lines = std::max<Index>(buffer_bytes_ / line_bytes(), 1);
        for (const Span round : split({0, lines_}, round_lines)) {
            const std::vector<Span> pieces = split(
                round, ceil_div(round.size(), parallel_parts(4 * threads, round.size(), 8 * line_bytes())));
            std::vector<std::string> texts(pieces.size());
            parallel_for(threads, std::ssize(pieces),
                         [&](Index piece) { texts[piece] = text_of(pieces[piece]); });
            std::ranges::for_each(texts, append);
        }
        save(whole);
        return {std::exchange(unfinished.path, {}), ""};
    }

    char delimiter_;
    Index lines_;
    Index width_;
    Labels row_labels_;
    Labels column_labels_;
    Index buffer_bytes_;
};

} // namespace

std::unique_ptr<OutputFile> open_text_output(const Location& location, const MatrixInfo& matrix,
                                             const ResultForm& form, const Options& options) {
    if (form.axes == 3) {
        fail<InputError>("cannot write {}: text cannot hold a stack. End its name in .h5, .mat or .npy",
                         location.file.string());
    }
    return std::make_unique<TextOutput>(location, matrix, form, options);
}

} // namespace tileinv
