#include "io/location.hpp"

#include "tiles/text.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <fstream>

namespace tileinv {

namespace {

std::string first_bytes(const fs::path& path) {
    std::string bytes(4096, '\0');
    std::ifstream file(path, std::ios::binary);
    file.read(bytes.data(), std::ssize(bytes));
    return bytes.substr(0, file.gcount());
}

/// What a file that HDF5 does not recognise is.
std::string foreign_kind(const std::string& start) {
    constexpr std::array<std::pair<std::string_view, const char*>, 12> signatures{{
        {"\x93NUMPY", "a NumPy .npy file"},
        {"PK\x03\x04", "a zip archive, such as NumPy's .npz or a spreadsheet"},
        {"MATLAB 5.0", "an old MATLAB .mat file (save it with -v7.3)"},
        {"MATLAB 7.3", "a truncated MATLAB file"},
        {"CDF\x01", "a classic netCDF file (nccopy -k nc4 converts it)"},
        {"CDF\x02", "a classic netCDF file (nccopy -k nc4 converts it)"},
        {"CDF\x05", "a classic netCDF file (nccopy -k nc4 converts it)"},
        {"\x0e\x03\x13\x01", "an HDF4 file (h4toh5 converts it)"},
        {"\x1f\x8b", "compressed with gzip, as R's .rds files are"},
        {"%%MatrixMarket", "a Matrix Market text file"},
        {"\xff\xfe", "text, such as CSV"},
        {"\xfe\xff", "text, such as CSV"},
    }};
    for (const auto& [signature, kind] : signatures) {
        if (start.starts_with(signature)) {
            return kind;
        }
    }
    const bool is_text = std::ranges::none_of(start, [](unsigned char byte) { return byte < '\t'; });
    return is_text ? "text, such as CSV" : "in an unknown binary format";
}

} // namespace

Location::Location(const std::string& name) : file(name) {
    std::error_code ignored;
    if (fs::exists(file, ignored)) {
        return;
    }
    // Either side may hold a colon, so a file that exists decides.
    std::size_t colon = name.rfind(":/");
    for (std::size_t at = name.find(':'); at != std::string::npos; at = name.find(':', at + 1)) {
        if (fs::is_regular_file(name.substr(0, at), ignored) &&
            (colon == std::string::npos || name[at + 1] == '/')) {
            colon = at;
            break;
        }
    }
    if (colon != std::string::npos && !fs::is_directory(name.substr(0, colon + 1), ignored)) {
        file = name.substr(0, colon);
        dataset = ("/" / fs::path(name.substr(colon + 1))).lexically_normal();
        dataset.erase(dataset.find_last_not_of('/') + 1);
    }
}

bool has_matlab_header(const fs::path& path) { return first_bytes(path).starts_with("MATLAB 7.3"); }

h5::Id open_input_file(const fs::path& path) {
    const std::string shown = path.string();
    if (access(path.c_str(), R_OK) != 0) {
        fail<InputError>("cannot read {}: {}", shown, std::generic_category().message(errno));
    }
    if (!fs::is_regular_file(path)) {
        fail<InputError>("{} is not a regular file: name an HDF5 file", shown);
    }
    if (File(path, O_RDONLY).is_being_written()) {
        fail<InputError>("{} is open for writing in a program: close it there first", shown);
    }
    h5::Id file = h5::open_file(path);
    if (file.valid()) {
        return file;
    }
    const std::string error = h5::last_error();
    const std::string start = first_bytes(path);
    const bool is_hdf5 = start.starts_with("\x89HDF");
    if (start.empty()) {
        fail<InputError>("{} is empty", shown);
    }
    if (error.find("truncated") != std::string::npos || (is_hdf5 && start.size() < 512)) {
        fail<InputError>("{} is truncated: it is shorter than its header says. Copy or write it again",
                         shown);
    }
    if (!is_hdf5 && error.find("signature") != std::string::npos) {
        fail<InputError>("{} is not an HDF5 file: it is {}. docs/files.md has a one-line conversion", shown,
                         foreign_kind(start));
    }
    fail<InputError>("cannot open {}: {}", shown,
                     h5::means_newer_format(error) ? h5::newer_format_advice()
                                                   : "it is damaged or unfinished (" + error + ")");
}

} // namespace tileinv
