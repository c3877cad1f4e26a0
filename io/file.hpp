#pragma once

#include "io/mapping.hpp"

#include <array>
#include <filesystem>

namespace tileinv {

namespace fs = std::filesystem;

/// A POSIX file. Every failure is a ResourceError that names it.
class File {
public:
    File(fs::path path, int flags, unsigned mode = 0666);
    File(const File&) = delete;
    File& operator=(const File&) = delete;
    ~File();

    /// Opens or creates a file that no other run may hold.
    static std::shared_ptr<File> locked(const fs::path& path);
    /// A file without a name, which goes away with the process.
    static std::shared_ptr<File> temporary(const fs::path& folder);
    /// Likewise in RAM.
    static std::shared_ptr<File> in_memory();

    const fs::path& path() const { return path_; }
    /// A name by which a library can open it, even if it is temporary.
    fs::path open_name() const;
    Index size() const;
    /// Whether another program holds it locked for writing, as HDF5 does.
    bool is_being_written() const;

    void read(Index offset, void* into, Index bytes) const;
    /// Fewer bytes if the file ends first.
    std::string read_up_to(Index offset, Index bytes) const;
    void write(Index offset, const void* from, Index bytes) const;
    void resize(Index bytes);
    /// Makes sure that writing the first `bytes` cannot fill the disk.
    void reserve(Index bytes);
    /// Likewise for a file in a RAM file system, which many threads can then write at once. Until it is
    /// resized, those bytes count as the process's resident memory.
    void reserve_mapped(Index bytes, int threads);
    void sync() const;
    /// Takes the permissions and the group of a file that it will replace, if there is one.
    void take_access_of(const fs::path& other) const;
    /// Writes these bytes out if they are dirty, and drops them from the page cache.
    void uncache(Span bytes) const;

private:
    File(int descriptor, fs::path path);
    void check(long result, const char* action) const;

    fs::path path_;
    int descriptor_;
    std::unique_ptr<Mapping> mapping_;
};

/// A file as it was at some moment.
class FileVersion {
public:
    explicit FileVersion(fs::path path);
    fs::path path;

    /// A file that was replaced or removed was not: whoever has it open still reads the old one.
    bool was_rewritten() const;

private:
    std::uint64_t inode_;
    std::array<Index, 3> stamp_;
};

/// Removes a file on the way out, unless it has been renamed.
struct Remover {
    fs::path path;
    explicit Remover(fs::path path) : path(std::move(path)) {}
    Remover(const Remover&) = delete;
    Remover& operator=(const Remover&) = delete;
    ~Remover() {
        std::error_code ignored;
        fs::remove(path, ignored);
    }
};

inline fs::path with_ending(fs::path path, const char* ending) { return path += ending; }
/// To the same place in the other file.
void copy_bytes(const File& from, const File& to, Span bytes);

/// The folder that a file is or would be in.
fs::path folder_of(const fs::path& file);
/// Makes a new name or a rename in this folder durable.
void sync_folder(const fs::path& folder);
bool is_in_ram(const fs::path& folder);

/// Whether tileinv wrote this file as one of those.
bool is_report_or_trace(const fs::path& path);
/// Refuses a path for a report or a trace if writing there would destroy anything but an earlier one.
void require_json_target(const fs::path& path);
/// Makes an empty file in place of whatever has a temporary name. A link there is not followed.
void create_afresh(const fs::path& path, fs::perms permissions);

/// A file that a job will write.
struct DiskNeed {
    const char* purpose;
    fs::path path;
    Index bytes;

    /// What an earlier run has not already allocated.
    Index missing_bytes() const;
};

/// Throws a ResourceError that says how much is needed where, if a disk or the file-size limit is too small.
void require_space(const std::vector<DiskNeed>& needs);

} // namespace tileinv
