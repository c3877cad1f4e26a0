#include "io/hdf5.hpp"

#include "tiles/text.hpp"

#include <charconv>

namespace tileinv::h5 {

namespace {

std::recursive_mutex& library_mutex() {
    static std::recursive_mutex mutex;
    return mutex;
}

template <class Info>
herr_t collect_name(hid_t /*object*/, const char* name, const Info* /*info*/, void* names) {
    static_cast<std::vector<std::string>*>(names)->emplace_back(name);
    return 0;
}

/// HDF5_USE_FILE_LOCKING overrides H5Pset_file_locking, so this is HDF5's POSIX driver with no way to lock.
hid_t driver_without_locks() {
    // It stays registered until the host program closes the library: HDF5 still uses a driver after it has
    // dropped a file's reference to it.
    static hid_t registered = H5I_INVALID_HID;
    if (registered >= 0) {
        return registered;
    }
    const Id posix(H5Pcreate(H5P_FILE_ACCESS));
    H5Pset_fapl_sec2(posix);
    H5FD_t* const sample = H5FDopen("/dev/null", H5F_ACC_RDONLY, posix, HADDR_UNDEF);
    if (sample == nullptr) {
        fail<ResourceError>("HDF5 could not open /dev/null: {}", last_error());
    }
    H5FD_class_t driver = *sample->cls;
    H5FDclose(sample);
    driver.lock = nullptr;
    driver.unlock = nullptr;
    driver.terminate = []() -> herr_t {
        registered = H5I_INVALID_HID;
        return 0;
    };
    return registered = H5FDregister(&driver);
}

Id without_locks() {
    Id access(H5Pcreate(H5P_FILE_ACCESS));
    H5Pset_driver(access, driver_without_locks(), nullptr);
    return access;
}

/// The errno in one of HDF5's messages, or 0.
int errno_in(std::string_view description) {
    constexpr std::string_view key = "errno = ";
    const std::size_t found = description.rfind(key);
    int number = 0;
    if (found != std::string_view::npos) {
        std::from_chars(description.begin() + found + key.size(), description.end(), number);
    }
    return number;
}

/// A link to a file that is missing or forbidden is no fault of the system's, and nor is a lock.
herr_t note_fault(unsigned /*depth*/, const H5E_error2_t* error, void* fault) {
    const int number = errno_in(error->desc != nullptr ? error->desc : "");
    const bool is_of_the_system =
        std::ranges::count(std::array{EIO, ESTALE, EMFILE, ENFILE, ENOMEM}, number) > 0;
    if (is_of_the_system || (number != 0 && number != EINVAL && error->min_num == H5E_READERROR)) {
        *static_cast<std::string*>(fault) = std::generic_category().message(number);
    }
    return 0;
}

} // namespace

Lock::Lock() : lock_(library_mutex()) {
    H5Eget_auto2(H5E_DEFAULT, &printer_, &printer_data_);
    H5Eset_auto2(
        H5E_DEFAULT,
        [](hid_t stack, void* fault) { return H5Ewalk2(stack, H5E_WALK_UPWARD, note_fault, fault); },
        &fault_);
}

void Lock::require_sound_reads(const fs::path& path) const {
    if (!fault_.empty()) {
        fail<ResourceError>("could not read {}: {}", path.string(), fault_);
    }
}

Lock::~Lock() { H5Eset_auto2(H5E_DEFAULT, printer_, printer_data_); }

Id::~Id() {
    if (valid()) {
        // Closing must not clear the stack that last_error reads.
        const std::lock_guard first(library_mutex());
        const hid_t errors = H5Eget_current_stack();
        {
            const Lock silence;
            H5Idec_ref(id_);
        }
        H5Eset_current_stack(errors);
    }
}

std::string last_error() {
    std::string cause;
    H5Ewalk2(
        H5E_DEFAULT, H5E_WALK_UPWARD,
        [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
            if (depth == 0 && error->desc != nullptr) {
                *static_cast<std::string*>(text) = error->desc;
            }
            return 0;
        },
        &cause);
    constexpr std::string_view system_message = "error message = '";
    if (const std::size_t found = cause.find(system_message); found != std::string::npos) {
        const std::size_t first = found + system_message.size();
        return cause.substr(first, cause.find('\'', first) - first);
    }
    return cause;
}

bool means_newer_format(const std::string& error) {
    return error.find("version") != std::string::npos ||
           error.find("unknown datatype class") != std::string::npos;
}

std::string newer_format_advice() {
    return fmt::format(
        "it is in a newer format than this build's HDF5 version {}.{} reads. Build tileinv on a newer "
        "HDF5, or save it with the writer's default format version and compound complex numbers",
        H5_VERS_MAJOR, H5_VERS_MINOR);
}

hid_t check_write(hid_t result, const fs::path& path) {
    if (result < 0) {
        fail<ResourceError>("could not write {}: {}", path.string(), last_error());
    }
    return result;
}

// A file that the host program has open can only be opened again with the same locking, which is HDF5's
// default. That fails on file systems without locks.
Id open_file(const fs::path& path) {
    Id file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
    return file.valid() ? std::move(file) : open_locked_file(path);
}

Id open_locked_file(const fs::path& path) {
    return Id(H5Fopen(path.c_str(), H5F_ACC_RDONLY, without_locks()));
}

Id open_file_to_write(const fs::path& path) {
    return Id(check_write(H5Fopen(path.c_str(), H5F_ACC_RDWR, without_locks()), path));
}

Id create_file(const fs::path& path, hid_t creation, H5F_libver_t oldest_format, hsize_t alignment) {
    const Id access = without_locks();
    H5Pset_libver_bounds(access, oldest_format, H5F_LIBVER_LATEST);
    H5Pset_alignment(access, alignment, alignment);
    return Id(check_write(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation, access), path));
}

void close_file(Id file, const fs::path& path) { check_write(H5Fclose(file.release()), path); }

Id create_dataset(hid_t parent, const std::string& path, hid_t type, const std::vector<hsize_t>& shape,
                  hid_t creation) {
    const Id links(H5Pcreate(H5P_LINK_CREATE));
    H5Pset_create_intermediate_group(links, 1);
    const Id contiguous(H5Pcreate(H5P_DATASET_CREATE));
    H5Pset_alloc_time(contiguous, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(contiguous, H5D_FILL_TIME_NEVER);
    const Id space(H5Screate_simple(static_cast<int>(shape.size()), shape.data(), nullptr));
    const fs::path file = file_of(parent);
    return Id(check_write(H5Dcreate2(parent, path.c_str(), type, space, links,
                                     creation == H5P_DEFAULT ? contiguous : creation, H5P_DEFAULT),
                          file));
}

std::vector<hsize_t> shape_of(hid_t dataset) {
    const Id space(H5Dget_space(dataset));
    std::vector<hsize_t> shape(std::max(H5Sget_simple_extent_ndims(space), 0));
    H5Sget_simple_extent_dims(space, shape.data(), nullptr);
    return shape;
}

std::vector<std::string> members_of(hid_t group) {
    std::vector<std::string> names;
    H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, nullptr, collect_name<H5L_info_t>, &names);
    return names;
}

bool has_member(hid_t group, const char* name) { return H5Lexists(group, name, H5P_DEFAULT) > 0; }

std::string member_name(hid_t type, unsigned index) {
    const std::unique_ptr<char, decltype(&H5free_memory)> name(H5Tget_member_name(type, index),
                                                               H5free_memory);
    return name ? name.get() : "";
}

std::string text_from(const std::function<ssize_t(char*, std::size_t)>& get) {
    std::string text(std::max<ssize_t>(get(nullptr, 0), 0), '\0');
    get(text.data(), text.size() + 1);
    return text;
}

fs::path file_of(hid_t object) {
    return text_from([&](char* name, std::size_t size) { return H5Fget_name(object, name, size); });
}

std::vector<std::string> attributes_of(hid_t object) {
    std::vector<std::string> names;
    H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_INC, nullptr, collect_name<H5A_info_t>, &names);
    return names;
}

bool has_attribute(hid_t object, const char* name) { return H5Aexists(object, name) > 0; }

std::string text_attribute(hid_t object, const char* name) {
    const Id attribute(H5Aopen(object, name, H5P_DEFAULT));
    const Id type(H5Aget_type(attribute));
    if (H5Tget_class(type) != H5T_STRING || H5Sget_simple_extent_npoints(Id(H5Aget_space(attribute))) != 1) {
        return {};
    }
    if (H5Tis_variable_str(type) > 0) {
        char* text = nullptr;
        H5Aread(attribute, type, static_cast<void*>(&text));
        const std::unique_ptr<char, decltype(&H5free_memory)> owner(text, H5free_memory);
        return text != nullptr ? text : "";
    }
    std::string text(H5Tget_size(type), '\0');
    H5Aread(attribute, type, text.data());
    return text.substr(0, text.find('\0'));
}

std::vector<double> numbers_attribute(hid_t object, const char* name) {
    const Id attribute(H5Aopen(object, name, H5P_DEFAULT));
    std::vector<double> values(
        std::max<hssize_t>(H5Sget_simple_extent_npoints(Id(H5Aget_space(attribute))), 0));
    return H5Aread(attribute, H5T_NATIVE_DOUBLE, values.data()) >= 0 ? values : std::vector<double>{};
}

Id text_type(std::size_t size) {
    Id type(H5Tcopy(H5T_C_S1));
    H5Tset_size(type, std::max<std::size_t>(size, 1));
    return type;
}

void set_attribute(hid_t object, const char* name, hid_t type, const void* value) {
    const fs::path file = file_of(object);
    const Id attribute(H5Acreate2(object, name, type, Id(H5Screate(H5S_SCALAR)), H5P_DEFAULT, H5P_DEFAULT));
    check_write(H5Awrite(attribute, type, value), file);
}

void set_attribute(hid_t object, const char* name, const std::string& text) {
    set_attribute(object, name, text_type(text.size()), text.c_str());
}

void copy_attribute(hid_t from, const std::string& name, hid_t to, const std::string& new_name) {
    const Id source(H5Aopen(from, name.c_str(), H5P_DEFAULT));
    const Id type(H5Aget_type(source));
    if (source.valid() && H5Tis_variable_str(type) <= 0 && H5Tdetect_class(type, H5T_VLEN) <= 0) {
        std::vector<std::byte> value(H5Aget_storage_size(source) + 1);
        H5Aread(source, type, value.data());
        H5Awrite(
            Id(H5Acreate2(to, new_name.c_str(), type, Id(H5Aget_space(source)), H5P_DEFAULT, H5P_DEFAULT)),
            type, value.data());
    }
}

void copy_attributes(hid_t from, hid_t to) {
    for (const std::string& name : attributes_of(from)) {
        copy_attribute(from, name, to, name);
    }
}

} // namespace tileinv::h5
