// Owners and helpers for HDF5's C API.
#pragma once

#include "io/file.hpp"

#include <hdf5.h>

#include <functional>
#include <mutex>
#include <optional>
#include <span>

namespace tileinv::h5 {

/// Held around every use of the library, which may not be thread-safe. It also silences the error stack.
class Lock {
public:
    Lock();
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock();

    /// Throws a ResourceError if the system has failed a read under this lock. To HDF5's callers that looks
    /// just like an object that is absent or damaged.
    void require_sound_reads(const fs::path& path) const;

private:
    std::unique_lock<std::recursive_mutex> lock_;
    mutable std::string fault_;
    H5E_auto2_t printer_ = nullptr;
    void* printer_data_ = nullptr;
};

/// Owns any identifier. A failed call's result makes an invalid one.
class Id {
public:
    Id() = default;
    explicit Id(hid_t id) : id_(id) {}
    Id(Id&& other) noexcept : id_(other.release()) {}
    Id& operator=(Id&& other) noexcept {
        std::swap(id_, other.id_);
        return *this;
    }
    ~Id();

    operator hid_t() const { return id_; }
    bool valid() const { return id_ >= 0; }
    hid_t release() { return std::exchange(id_, H5I_INVALID_HID); }

private:
    hid_t id_ = H5I_INVALID_HID;
};

/// The deepest cause of the last failure.
std::string last_error();
/// Whether `error` means that the data is in a newer format than this library's.
bool means_newer_format(const std::string& error);
std::string newer_format_advice();

/// For calls that write: a failure is a ResourceError about `path`.
hid_t check_write(hid_t result, const fs::path& path);

Id open_file(const fs::path& path);
/// These three go without HDF5's own locks: the caller holds the file's.
Id open_locked_file(const fs::path& path);
Id open_file_to_write(const fs::path& path);
Id create_file(const fs::path& path, hid_t creation, H5F_libver_t oldest_format, hsize_t alignment = 1);
/// Closes a new file, which is when most of it is written.
void close_file(Id file, const fs::path& path);
/// Also creates the groups on the way. Contiguous storage is allocated at once, and left unwritten.
Id create_dataset(hid_t parent, const std::string& path, hid_t type, const std::vector<hsize_t>& shape,
                  hid_t creation = H5P_DEFAULT);

std::vector<hsize_t> shape_of(hid_t dataset);
std::vector<std::string> members_of(hid_t group);
bool has_member(hid_t group, const char* name);
/// Of a compound type.
std::string member_name(hid_t type, unsigned index);
/// The result of a call of the form `get(buffer, size)`.
std::string text_from(const std::function<ssize_t(char*, std::size_t)>& get);
fs::path file_of(hid_t object);

std::vector<std::string> attributes_of(hid_t object);
bool has_attribute(hid_t object, const char* name);
/// Empty if it is absent or of another kind.
std::string text_attribute(hid_t object, const char* name);
std::vector<double> numbers_attribute(hid_t object, const char* name);
Id text_type(std::size_t size);
void set_attribute(hid_t object, const char* name, hid_t type, const void* value);
void set_attribute(hid_t object, const char* name, const std::string& text);
/// Except one of variable length.
void copy_attribute(hid_t from, const std::string& name, hid_t to, const std::string& new_name);
void copy_attributes(hid_t from, hid_t to);

} // namespace tileinv::h5
