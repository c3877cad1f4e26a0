#include "io/readers.hpp"
#include "io/staging.hpp"
#include "tiles/text.hpp"

#include <fitsio.h>

#include <map>

namespace tileinv {

namespace {

/// Held around every use of CFITSIO, which may have been built for one thread.
std::recursive_mutex& library_mutex() {
    static std::recursive_mutex mutex;
    return mutex;
}

/// A file of header-and-data units (HDUs), one of which is the current one.
class FitsFile {
public:
    FitsFile(SharedFile file, std::string shown) : file_(std::move(file)), shown_(std::move(shown)) {
        // Unlike fits_open_file, this takes no part of a name for a URL or a filter.
        call(fits_open_diskfile, &handle_, file_->open_name().c_str(), READONLY);
    }
    FitsFile(const FitsFile&) = delete;
    FitsFile& operator=(const FitsFile&) = delete;
    ~FitsFile() {
        const std::lock_guard lock(library_mutex());
        int status = 0;
        fits_close_file(handle_, &status);
    }

    /// Counting from 0. Returns false if there is no such unit.
    bool move_to(int index) {
        int status = 0;
        fits_movabs_hdu(handle_, index + 1, &kind_, &status);
        index_ = index;
        check(status == END_OF_FILE || status == UNKNOWN_REC ? 0 : status);
        return status == 0;
    }

    Variable describe() const {
        std::array<char, FLEN_VALUE> name{};
        int absent = 0;
        fits_read_key(handle_, TSTRING, "EXTNAME", name.data(), nullptr, &absent);
        Variable variable{.path =
                              name[0] != '\0' ? fmt::format("/{}", name.data()) : fmt::format("/{}", index_)};
        std::array<LONGLONG, 3> header_data_end{};
        call(fits_get_hduaddrll, handle_, &header_data_end[0], &header_data_end[1], &header_data_end[2]);
        if (header_data_end[2] > file_->size()) {
            fail<InputError>("{} is truncated: HDU {} should end at byte {}, but the file ends at {}", shown_,
                             index_, header_data_end[2], file_->size());
        }
        if (kind_ != IMAGE_HDU) {
            variable.obstacle = "a table, not an image";
            return variable;
        }
        int axes = 0;
        call(fits_get_img_dim, handle_, &axes);
        std::vector<LONGLONG> lengths(axes);
        call(fits_get_img_sizell, handle_, axes, lengths.data());
        while (lengths.size() > 3 && lengths.back() == 1) {
            lengths.pop_back();
        }
        variable.shape.assign(lengths.rbegin(), lengths.rend());
        variable.obstacle = axes == 0 ? "a header without data" : "";
        return variable;
    }

    /// Of its pixels: the bits, negative for floating point.
    int stored_type() const {
        int bits = 0;
        call(fits_get_img_type, handle_, &bits);
        return bits;
    }

    bool is_compressed() const {
        int status = 0;
        return fits_is_compressed_image(handle_, &status) != 0;
    }

    bool has_key(const char* name) const {
        std::array<char, FLEN_CARD> card{};
        int status = 0;
        return fits_read_card(handle_, name, card.data(), &status) == 0;
    }

    void require_checksum() const {
        int data = 0;
        int whole = 0;
        call(fits_verify_chksum, handle_, &data, &whole);
        if (data < 0) {
            fail<InputError>("{} is damaged: the values of HDU {} do not match its DATASUM. If they were "
                             "changed on purpose, remove that keyword",
                             shown_, index_);
        }
    }

    /// Applies BSCALE and BZERO. An integer that is BLANK is a missing value.
    void read(Index first, Block into) const {
        const std::lock_guard lock(library_mutex());
        // Looking for blanks among floats, which mark them as NaN anyway, would flush tiny values to zero.
        double blank = stored_type() > 0 ? missing_value() : NAN;
        float single_blank = NAN;
        void* const marker = stored_type() < 0 && !is_compressed() ? nullptr
                             : is_single(into.type)                ? static_cast<void*>(&single_blank)
                                                                   : &blank;
        int has_blanks = 0;
        call(fits_read_img, handle_, is_single(into.type) ? TFLOAT : TDOUBLE, first + 1, into.rows, marker,
             into.data, &has_blanks);
    }

private:
    template <class Function, class... Arguments>
    void call(Function function, Arguments... arguments) const {
        int status = 0;
        function(arguments..., &status);
        check(status);
    }

    void check(int status) const {
        if (status != 0) {
            std::array<char, FLEN_STATUS> cause{};
            fits_get_errstatus(status, cause.data());
            fail<InputError>("{} is a truncated or damaged FITS file, at HDU {}: {}", shown_, index_,
                             cause.data());
        }
    }

    SharedFile file_;
    std::string shown_;
    fitsfile* handle_ = nullptr;
    int index_ = 0;
    int kind_ = IMAGE_HDU;
};

/// As astropy does, it takes a unit's name in any case, or its number. Units that share a name go by number.
std::string resolve_name(std::vector<Variable>& variables, const std::string& name) {
    std::map<std::string, int> uses;
    for (const Variable& variable : variables) {
        ++uses[lower_case(variable.path)];
    }
    std::string resolved = name;
    for (std::size_t index = 0; index < variables.size(); ++index) {
        const std::string number = fmt::format("/{}", index);
        std::string& path = variables[index].path;
        path = uses[lower_case(path)] > 1 ? number : path;
        if (name == number || lower_case(name) == lower_case(path) ||
            (index == 0 && lower_case(name) == "/primary")) {
            resolved = path;
        }
    }
    return resolved;
}

} // namespace

Array read_fits(const SharedFile& file, const InputRequest& request) {
    std::unique_lock lock(library_mutex());
    const auto fits = std::make_shared<FitsFile>(file, request.shown());
    std::vector<Variable> variables;
    while (fits->move_to(static_cast<int>(variables.size()))) {
        variables.push_back(fits->describe());
    }
    InputRequest resolved = request;
    resolved.location.dataset = resolve_name(variables, request.location.dataset);
    const std::size_t chosen = find_variable(variables, resolved);
    const Variable variable = variables[chosen];
    fits->move_to(static_cast<int>(chosen));
    fits->require_checksum();
    const bool single =
        fits->stored_type() == FLOAT_IMG && !fits->has_key("BSCALE") && !fits->has_key("BZERO");
    const bool compressed = fits->is_compressed();
    lock.unlock();

    const MatrixInfo info = stored_as(request.location.label(variable.path), variable.shape,
                                      scalar_with(false, single), Layout::row_major);
    Array array = array_of(
        std::make_unique<SequenceMatrix>(info, [fits](Index first, Block into) { fits->read(first, into); }),
        variable.shape);
    if (compressed) {
        array.values = staged_copy(*array.values, request.options);
        static_cast<MatrixInfo&>(*array.values) = info;
    }
    // A number is no name for a result.
    array.path = variable.path == fmt::format("/{}", chosen) ? "" : variable.path;
    array.variables = std::move(variables);
    array.variables[chosen].path = array.path;
    return array;
}

} // namespace tileinv
