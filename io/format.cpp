#include "io/format.hpp"

#include "io/gzip.hpp"
#include "io/numpy/header.hpp"
#include "tiles/text.hpp"

namespace tileinv {

namespace {

using namespace std::string_view_literals;

constexpr Index sample_bytes = 4096;

/// HDF5's signature may follow a user block, whose size is a power of two.
bool is_hdf5(const File& file) {
    for (Index offset = 0; offset < file.size(); offset = std::max<Index>(512, 2 * offset)) {
        if (file.read_up_to(offset, 8) == "\x89HDF\r\n\x1a\n") {
            return true;
        }
    }
    return false;
}

std::string first_inflated_bytes(const File& file) {
    std::string bytes(sample_bytes, '\0');
    bytes.resize(GzipReader(file).read(bytes.data(), sample_bytes));
    return bytes;
}

/// `strictly` keeps a few binary values from passing for text by chance.
bool is_text(std::string_view start, bool strictly) {
    if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) {
        return !strictly || 4 * std::ranges::count(start, '\0') > std::ssize(start);
    }
    const auto is_control = [](unsigned char byte) { return byte < '\t' || (byte > '\r' && byte < 0x1a); };
    const auto is_numeric = [](char byte) {
        return "0123456789.,;- \t\r\n"sv.find(byte) != std::string::npos;
    };
    return std::ranges::none_of(start, is_control) &&
           (!strictly || std::ssize(start) > 256 ||
            2 * std::ranges::count_if(start, is_numeric) > std::ssize(start));
}

void refuse_if_foreign(const InputRequest& request, std::string_view start) {
    constexpr auto r_data = "R's own RData or RDS";
    constexpr auto netcdf = "a classic netCDF file";
    constexpr std::array<std::pair<std::string_view, const char*>, 11> converted{{
        {"RDX2\n", r_data},
        {"RDX3\n", r_data},
        {"RDA2\n", r_data},
        {"RDA3\n", r_data},
        {"X\n\0\0\0"sv, r_data},
        {"A\n2\n", r_data},
        {"A\n3\n", r_data},
        {"CDF\x01", netcdf},
        {"CDF\x02", netcdf},
        {"CDF\x05", netcdf},
        {"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "an Excel spreadsheet (.xls)"},
    }};
    constexpr std::array<std::pair<std::string_view, const char*>, 10> others{{
        {"MATLAB 7.3", "a truncated MATLAB file: copy or write it again"},
        {"\x89HDF", "a truncated or gzipped HDF5 file: copy it again, or gunzip it"},
        {"\x0e\x03\x13\x01", "an HDF4 file: h4toh5 converts it"},
        {"BZh91AY", "compressed with bzip2: unpack it first"},
        {"\xfd"
         "7zXZ",
         "compressed with xz: unpack it first"},
        {"\x28\xb5\x2f\xfd", "compressed with zstd: unpack it first"},
        {"PAR1", "a Parquet table: save it as CSV or .npy"},
        {"ARROW1", "an Arrow or Feather table: save it as CSV or .npy"},
        {"\x80\x04\x95", "a Python pickle, which is never loaded: save the values with numpy.save"},
        {"\x80\x05\x95", "a Python pickle, which is never loaded: save the values with numpy.save"},
    }};
    const std::string extension = request.location.extension();
    const bool named_for_r = extension == ".rds" || extension == ".rda" || extension == ".rdata";
    for (const auto& [signature, kind] : converted) {
        // Text may start as R's ASCII files do.
        if (start.starts_with(signature) && (signature[0] != 'A' || named_for_r)) {
            refuse_format(request, kind);
        }
    }
    if (named_for_r) { // R also compresses with bzip2 and xz
        refuse_format(request, r_data);
    }
    for (const auto& [signature, kind] : others) {
        if (start.starts_with(signature)) {
            fail<InputError>("{} is {}", request.shown(), kind);
        }
    }
}

Format format_of(const std::string& start, const InputRequest& request) {
    if (start.empty()) {
        fail<InputError>("{} is empty", request.shown());
    }
    if (start.starts_with(npy_signature)) {
        return Format::npy;
    }
    if (start.starts_with("PK\x03\x04") || start.starts_with("PK\x05\x06")) {
        return Format::npz;
    }
    if (start.starts_with("SIMPLE  =")) {
        return Format::fits;
    }
    if (start.starts_with("MATLAB 5.0") ||
        (start.size() >= 128 && (start.substr(124, 4) == "\0\1IM"sv || start.substr(124, 4) == "\1\0MI"sv))) {
        return Format::matlab;
    }
    refuse_if_foreign(request, start);
    if (is_text(start, request.options.raw_type || request.shown().ends_with(".grm.bin"))) {
        // The banner may follow a byte-order mark.
        return lower_case(start.substr(0, 24)).find("%matrixmarket") != std::string::npos ? Format::market
                                                                                          : Format::text;
    }
    // MATLAB's version 4 has no signature.
    return request.location.extension() == ".mat" ? Format::matlab : Format::binary;
}

} // namespace

Recognised recognise(const File& file, const InputRequest& request) {
    const std::string start = file.read_up_to(0, sample_bytes);
    // An archive's member may lie where a user block would end.
    if (!start.starts_with("PK\x03\x04") && is_hdf5(file)) {
        return {Format::hdf5};
    }
    const bool gzipped = start.starts_with("\x1f\x8b\x08");
    return {format_of(gzipped ? first_inflated_bytes(file) : start, request), gzipped};
}

void refuse_format(const InputRequest& request, std::string_view kind) {
    fail<InputError>("{} is {}, which tileinv does not read: docs/files.md has a conversion", request.shown(),
                     kind);
}

void refuse_without(const InputRequest& request, const char* kind, const char* library) {
    fail<InputError>(
        "{} is {}, and this build of tileinv was made without {}, which reads those: install it, and "
        "build again",
        request.shown(), kind, library);
}

} // namespace tileinv
