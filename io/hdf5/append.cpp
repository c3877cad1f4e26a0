#include "io/hdf5/append.hpp"

#include "tiles/text.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace tileinv {

namespace {

void require_not_being_written(const File& file) {
    if (file.is_being_written()) {
        fail<InputError>("{} is open for writing in a program: close it there first", file.path().string());
    }
}

/// A link might lead into another file, and a wrapper's members belong to its variable.
bool is_plain_group(hid_t file, const std::string& path) {
    H5L_info_t link{};
    if (H5Lget_info(file, path.c_str(), &link, H5P_DEFAULT) < 0 || link.type != H5L_TYPE_HARD) {
        return false;
    }
    const h5::Id group(H5Gopen2(file, path.c_str(), H5P_DEFAULT));
    return group.valid() && !h5::has_attribute(group, "pandas_type");
}

} // namespace

void require_appendable(const fs::path& target, const std::string& variable) {
    const std::string shown = target.string();
    if (access(target.c_str(), R_OK | W_OK) != 0) {
        fail<InputError>("cannot add to {}: {}", shown, std::generic_category().message(errno));
    }
    require_not_being_written(File(target, O_RDONLY));
    const h5::Lock lock;
    const h5::Id file = h5::open_file(target);
    if (!file.valid()) {
        fail<InputError>("cannot add to {}: it does not open as an HDF5 file ({})", shown, h5::last_error());
    }
    for (std::size_t end = variable.find('/', 1); end != std::string::npos;
         end = variable.find('/', end + 1)) {
        const std::string parent = variable.substr(0, end);
        if (h5::has_member(file, parent.c_str()) && !is_plain_group(file, parent)) {
            fail<InputError>("cannot add {} to {}: {} is not a plain group there", variable, shown, parent);
        }
    }
    if (h5::has_member(file, variable.c_str())) {
        fail<InputError>(
            "{} already holds {}, and --append replaces nothing: give a free name, as in {}:/NAME", shown,
            variable, shown);
    }
}

void append_variable(const fs::path& source, const std::string& variable, const fs::path& target,
                     const fs::path& spare) {
    const FileVersion version(target);
    const File original(target, O_RDONLY);
    const Remover unfinished(spare);
    create_afresh(spare, fs::perms::owner_read | fs::perms::owner_write);
    const File joined(spare, O_RDWR | O_NOFOLLOW);
    copy_bytes(original, joined, {0, original.size()});
    {
        const h5::Lock lock;
        h5::Id file = h5::open_file_to_write(spare);
        const h5::Id links(H5Pcreate(H5P_LINK_CREATE));
        H5Pset_create_intermediate_group(links, 1);
        const h5::Id result = h5::open_file(source);
        h5::check_write(H5Ocopy(result, variable.c_str(), file, variable.c_str(), H5P_DEFAULT, links), spare);
        h5::close_file(std::move(file), spare);
    }
    joined.take_access_of(target);
    joined.sync();
    require_not_being_written(original);
    std::error_code error;
    if (version.was_rewritten() || !fs::equivalent(original.open_name(), target, error)) {
        fail<ResourceError>("{} changed while the result was being added to it", target.string());
    }
    fs::rename(spare, target, error);
    if (error) {
        fail<ResourceError>("could not rename {} to {}: {}", spare.string(), target.string(),
                            error.message());
    }
}

} // namespace tileinv
