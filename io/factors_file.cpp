#include "io/factors_file.hpp"

#include "io/element.hpp"
#include "io/location.hpp"
#include "tiles/buffer.hpp"
#include "tiles/checksum.hpp"
#include "tiles/parallel.hpp"
#include "tiles/text.hpp"

#include <fcntl.h>

namespace tileinv {

namespace {

constexpr Index format_version = 1;
constexpr const char* values_name = "tileinv_factors";
constexpr const char* record_name = "record";

/// The one list of the record's fields, in the order that the seal takes them.
template <class Record, class Visit>
void for_each_field(Record& record, const Visit& visit) {
    visit("structure", record.structure);
    visit("matrix_dtype", record.matrix_dtype);
    visit("matrix_axis_order", record.matrix_axis_order);
    visit("result_axis_order", record.result_axis_order);
    visit("adjustments", record.adjustments);
    visit("norm", record.norm);
    visit("condition", record.condition);
    visit("probes_residual", record.probes_residual);
    visit("passed", record.passed);
    visit("of_every_entry", record.of_every_entry);
    visit("entrywise", record.entrywise);
    visit("leading_entry", record.leading_entry);
    visit("pivot_rows", record.pivot_rows);
    visit("pivot_values", record.pivot_values);
    visit("row_scales", record.row_scales);
    visit("column_scales", record.column_scales);
    visit("inverse_row_norms", record.inverse_row_norms);
    visit("products", record.products);
    visit("left_probes", record.left_probes);
    visit("left_products", record.left_products);
    visit("column_checksums", record.column_checksums);
}

template <class Entry>
h5::Id type_of() {
    if constexpr (std::is_same_v<Entry, Complex>) {
        return Element{}.type_for(Scalar::complex128);
    } else {
        return h5::Id(H5Tcopy(std::is_same_v<Entry, Index> ? H5T_NATIVE_INT64 : H5T_NATIVE_DOUBLE));
    }
}

template <class Entry>
std::vector<hsize_t> shape_for(hsize_t n) {
    return std::is_same_v<Entry, FactorsRecord::Rows::value_type> ? std::vector<hsize_t>{n, 8}
                                                                  : std::vector{n};
}

std::string hexadecimal(std::uint64_t value) { return fmt::format("{:016x}", value); }

void write_record(hid_t file, const FactorsRecord& record, Scalar type) {
    // HDF5 1.8's format has checksums on its metadata.
    H5Fset_libver_bounds(file, H5F_LIBVER_V18, H5F_LIBVER_V18);
    const fs::path path = h5::file_of(file);
    const h5::Id group(
        h5::check_write(H5Gcreate2(file, record_name, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT), path));
    h5::set_attribute(group, "format_version", H5T_NATIVE_INT64, &format_version);
    h5::set_attribute(group, "seal", hexadecimal(record.seal(type)));
    for_each_field(record, [&]<class Field>(const char* name, const Field& field) {
        if constexpr (std::is_same_v<Field, std::string>) {
            h5::set_attribute(group, name, field);
        } else if constexpr (std::is_same_v<Field, double>) {
            h5::set_attribute(group, name, H5T_NATIVE_DOUBLE, &field);
        } else {
            using Entry = typename Field::value_type;
            const h5::Id dataset =
                h5::create_dataset(group, name, type_of<Entry>(), shape_for<Entry>(field.size()));
            h5::check_write(H5Dwrite(dataset, type_of<Entry>(), H5S_ALL, H5S_ALL, H5P_DEFAULT, field.data()),
                            path);
        }
    });
}

/// What cannot be read stays empty, and so breaks the seal.
FactorsRecord read_record(hid_t group, hsize_t n) {
    FactorsRecord record;
    for_each_field(record, [&]<class Field>(const char* name, Field& field) {
        if constexpr (std::is_same_v<Field, std::string>) {
            field = h5::text_attribute(group, name);
        } else if constexpr (std::is_same_v<Field, double>) {
            const std::vector<double> values = h5::numbers_attribute(group, name);
            field = values.empty() ? NAN : values[0];
        } else {
            using Entry = typename Field::value_type;
            if (const h5::Id dataset(H5Dopen2(group, name, H5P_DEFAULT));
                dataset.valid() && h5::shape_of(dataset) == shape_for<Entry>(n)) {
                field.resize(n);
                H5Dread(dataset, type_of<Entry>(), H5S_ALL, H5S_ALL, H5P_DEFAULT, field.data());
            }
        }
    });
    return record;
}

Index checksum_of(Block column, Index index, Shape::Panels panels) {
    const Block own = column.rows_in({panels == Shape::Panels::lower ? index : 0, column.rows});
    return static_cast<Index>(checksum(own, own.type, index, 1));
}

MatrixInfo in_whole_columns(MatrixInfo info) {
    info.chunk_rows = info.rows;
    return info;
}

} // namespace

std::uint64_t FactorsRecord::seal(Scalar type) const {
    auto hash = static_cast<std::uint64_t>(type);
    for_each_field(*this, [&]<class Field>(const char* /*name*/, const Field& field) {
        if constexpr (std::is_same_v<Field, double>) {
            hash = checksum(std::as_bytes(std::span(&field, 1)), hash);
        } else {
            hash = checksum(std::as_bytes(std::span(field)), hash);
        }
    });
    return hash;
}

void seal_columns(Block columns, Index first, Shape::Panels panels, std::span<Index> checksums, int threads) {
    parallel_spans(threads, columns.columns, columns.column_bytes(), [&](Span some) {
        for (Index j = some.begin; j < some.end; ++j) {
            const Block column = columns.columns_in({j, j + 1});
            fill_zero(column.rows_in({0, panels == Shape::Panels::lower ? first + j : 0}));
            checksums[first + j] = checksum_of(column, first + j, panels);
        }
    });
}

SealedFactors::SealedFactors(std::unique_ptr<Matrix> stored, Shape::Panels panels,
                             std::vector<Index> checksums)
    : Matrix(in_whole_columns(*stored)), stored_(std::move(stored)), panels_(panels),
      checksums_(std::move(checksums)) {}

void SealedFactors::read(Index /*row*/, Index column, Block into, int threads) const {
    const Span wanted{panels_ == Shape::Panels::lower ? column : 0, rows};
    // Each piece is checked while it is still cached.
    const std::vector<Span> pieces = split({0, into.columns}, ceil_div(parallel_grain, rows * size_of(type)));
    parallel_for(threads, std::ssize(pieces), [&](Index index) {
        const Span piece = pieces[index];
        const Buffer converted(rows, into.type == type ? 0 : piece.size(), type);
        const Block values = into.type == type ? into.columns_in(piece) : converted.block();
        stored_->read(wanted.begin, column + piece.begin, values.rows_in(wanted), 1);
        for (Index j = 0; j < piece.size(); ++j) {
            if (const Index own = column + piece.begin + j;
                checksum_of(values.columns_in({j, j + 1}), own, panels_) != checksums_[own]) {
                fail<InputError>(
                    "{} is damaged, in column {} of the factors: copy it again, or factor the matrix again",
                    label, own);
            }
        }
        copy(values.rows_in(wanted), into(wanted, piece));
    });
}

bool is_factors_file(const std::string& name) {
    const Location location(name);
    const fs::path& path = location.file;
    if (std::error_code error; !fs::is_regular_file(path, error) ||
                               (!location.dataset.empty() && location.dataset.substr(1) != values_name)) {
        return false;
    }
    const h5::Lock lock;
    const h5::Id file = h5::open_file(path);
    // Either of the two tells, so that damage to the other cannot make the factors pass for a matrix.
    const h5::Id group(file.valid() ? H5Gopen2(file, record_name, H5P_DEFAULT) : H5I_INVALID_HID);
    const bool found =
        file.valid() &&
        (h5::has_member(file, values_name) ||
         (group.valid() && h5::has_attribute(group, "seal") && h5::has_member(group, "column_checksums")));
    lock.require_sound_reads(path);
    return found;
}

StoredFactors read_factors_file(const std::string& name) {
    const fs::path path = Location(name).file;
    const h5::Lock lock;
    const h5::Id file = h5::open_file(path);
    const h5::Id group(H5Gopen2(file, record_name, H5P_DEFAULT));
    const h5::Id values(H5Dopen2(file, values_name, H5P_DEFAULT));
    const std::vector<double> version =
        group.valid() ? h5::numbers_attribute(group, "format_version") : std::vector<double>{};
    if (version.size() == 1 && version[0] > format_version) {
        fail<InputError>(
            "{} holds factors of format {}, from a newer tileinv: use that, or factor the matrix again",
            path.string(), version[0]);
    }
    const std::vector<hsize_t> shape = values.valid() ? h5::shape_of(values) : std::vector<hsize_t>{};
    const std::optional<Element> element =
        values.valid() ? Element::of(h5::Id(H5Dget_type(values))) : std::nullopt;
    const bool is_square =
        element && shape.size() == 2 && shape[0] == shape[1] && shape[0] > 0 && shape[0] <= largest_size;
    StoredFactors stored{group.valid() && is_square ? read_record(group, shape[0]) : FactorsRecord{}};
    const std::string seal = group.valid() ? h5::text_attribute(group, "seal") : "";
    lock.require_sound_reads(path);
    if (!is_square || seal != hexadecimal(stored.record.seal(element->scalar()))) {
        fail<InputError>("{} is damaged: its pivots, scales or checksums are not those that were kept. Copy "
                         "it again, or factor the matrix again",
                         path.string());
    }
    const haddr_t offset = H5Dget_offset(values);
    if (offset == HADDR_UNDEF) {
        fail<InputError>(
            "the factors in {} are no longer contiguous: h5repack -l CONTI -f NONE restores that",
            path.string());
    }
    const auto n = static_cast<Index>(shape[0]);
    stored.values = std::make_unique<RawMatrix>(
        MatrixInfo{.rows = n, .columns = n, .type = element->scalar(), .label = path},
        std::make_shared<File>(path, O_RDONLY), offset);
    return stored;
}

std::unique_ptr<OutputFile> open_factors_output(const std::string& name, Index n, Scalar type,
                                                const FactorsRecord& record,
                                                const std::vector<fs::path>& inputs, const Options& options) {
    if (!Location(name).dataset.empty() || options.compress || options.append ||
        options.output_type.value_or(type) != type) {
        fail<InputError>(
            "factors take a whole file of their own, as they were computed: name no dataset, and leave out "
            "--compress, --append and --output-type");
    }
    return open_own_output(name, fmt::format("/{}", values_name),
                           {.rows = n, .columns = n, .type = type, .label = name}, inputs, options,
                           record_name, [&record, type](hid_t file) { write_record(file, record, type); });
}

} // namespace tileinv
