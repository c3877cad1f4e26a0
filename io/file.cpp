#include "io/file.hpp"

#include "tiles/text.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <random>

namespace tileinv {

namespace {

using FileStatus = struct stat;

/// All zeros if there is no such file.
FileStatus status_of(const fs::path& path) {
    FileStatus status{};
    return stat(path.c_str(), &status) == 0 ? status : FileStatus{};
}

} // namespace

File::File(fs::path path, int flags, unsigned mode)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), flags | O_CLOEXEC, mode)) {
    check(descriptor_, "open");
}

File::File(int descriptor, fs::path path) : path_(std::move(path)), descriptor_(descriptor) {
    check(descriptor_, "create");
}

File::~File() { close(descriptor_); }

void File::check(long result, const char* action) const {
    if (result < 0) {
        fail<ResourceError>("could not {} {}: {}", action, path_.string(),
                            std::generic_category().message(errno));
    }
}

std::shared_ptr<File> File::locked(const fs::path& path) {
    auto file = std::make_shared<File>(path, O_RDWR | O_CREAT | O_NOFOLLOW);
    // Any other failure means a file system without locks.
    const bool taken = flock(file->descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    FileStatus opened{};
    file->check(fstat(file->descriptor_, &opened), "examine");
    // The holder may have renamed the file just before letting go.
    if (taken || opened.st_ino != status_of(path).st_ino) {
        fail<ResourceError>("{} is in use by another run: wait for it, or name another output",
                            path.string());
    }
    if (opened.st_nlink > 1) {
        fail<ResourceError>("{} is another name of some file, which writing it would destroy: remove it",
                            path.string());
    }
    return file;
}

std::shared_ptr<File> File::temporary(const fs::path& folder) {
    auto file = std::make_shared<File>(folder / fmt::format("tileinv-{:08x}.tmp", std::random_device()()),
                                       O_RDWR | O_CREAT | O_EXCL, 0600);
    file->check(unlink(file->path_.c_str()), "unlink");
    return file;
}

std::shared_ptr<File> File::in_memory() {
    return std::shared_ptr<File>(new File(memfd_create("tileinv", MFD_CLOEXEC), "a file in memory"));
}

fs::path File::open_name() const { return fmt::format("/proc/self/fd/{}", descriptor_); }

Index File::size() const {
    FileStatus status{};
    check(fstat(descriptor_, &status), "examine");
    return status.st_size;
}

bool File::is_being_written() const {
    const bool taken = flock(descriptor_, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    flock(descriptor_, LOCK_UN);
    return taken;
}

void File::read(Index offset, void* into, Index bytes) const {
    for (Index done = 0; done < bytes;) {
        const ssize_t count =
            pread(descriptor_, static_cast<char*>(into) + done, bytes - done, offset + done);
        if (count == 0) {
            fail<ResourceError>("could not read {}: it ends early, at byte {}", path_.string(),
                                offset + done);
        }
        check(count < 0 && errno == EINTR ? 0 : count, "read");
        done += std::max<Index>(count, 0);
    }
}

std::string File::read_up_to(Index offset, Index bytes) const {
    std::string text(std::clamp<Index>(size() - offset, 0, bytes), '\0');
    read(offset, text.data(), std::ssize(text));
    return text;
}

void File::write(Index offset, const void* from, Index bytes) const {
    if (mapping_ && bytes > 0 && offset + bytes <= mapping_->bytes()) {
        std::memcpy(mapping_->data() + offset, from, bytes);
        return;
    }
    for (Index done = 0; done < bytes;) {
        const ssize_t count =
            pwrite(descriptor_, static_cast<const char*>(from) + done, bytes - done, offset + done);
        check(count < 0 && errno == EINTR ? 0 : count, "write");
        done += std::max<Index>(count, 0);
    }
}

void File::resize(Index bytes) {
    mapping_.reset();
    check(ftruncate(descriptor_, bytes), "resize");
}

void File::reserve_mapped(Index bytes, int threads) {
    resize(std::max(bytes, size()));
    mapping_ = Mapping::of(descriptor_, bytes, threads);
    if (!mapping_) {
        reserve(bytes);
    }
}

void File::reserve(Index bytes) {
    int result = 0;
    do {
        result = fallocate(descriptor_, 0, 0, bytes);
    } while (result != 0 && errno == EINTR);
    // Where blocks cannot be reserved, require_space has at least seen that they are free.
    if (result != 0 && errno == EOPNOTSUPP) {
        resize(std::max(bytes, size()));
        return;
    }
    check(result, fmt::format("reserve {} for", format_bytes(bytes)).c_str());
}

void File::sync() const { check(fdatasync(descriptor_), "save"); }

void File::take_access_of(const fs::path& other) const {
    if (const FileStatus status = status_of(other); S_ISREG(status.st_mode)) {
        // Rights that were meant for another group are not handed to ours.
        const bool same_group = fchown(descriptor_, -1, status.st_gid) == 0;
        fchmod(descriptor_, (status.st_mode & (same_group ? 0777 : 0707)) | S_IRUSR | S_IWUSR);
    }
}

void File::uncache(Span bytes) const {
    constexpr unsigned write_and_wait =
        SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
    // A failed write is reported only once, so a later sync would pass. These few say that nothing was tried.
    constexpr std::array harmless{ENOSYS, EOPNOTSUPP, EINVAL, ESPIPE, EPERM, EINTR};
    const int result = sync_file_range(descriptor_, bytes.begin, bytes.size(), write_and_wait);
    check(std::ranges::count(harmless, errno) == 0 ? result : 0, "write");
    posix_fadvise(descriptor_, bytes.begin, bytes.size(), POSIX_FADV_DONTNEED);
}

FileVersion::FileVersion(fs::path path) : path(std::move(path)) {
    const FileStatus status = status_of(this->path);
    inode_ = status.st_ino;
    stamp_ = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

bool FileVersion::was_rewritten() const {
    const FileVersion now(path);
    return now.inode_ == inode_ && now.stamp_ != stamp_;
}

void copy_bytes(const File& from, const File& to, Span bytes) {
    std::vector<std::byte> buffer(std::clamp<Index>(bytes.size(), 1, Index{1} << 20));
    for (Index first = bytes.begin; first < bytes.end; first += std::ssize(buffer)) {
        const Index count = std::min(std::ssize(buffer), bytes.end - first);
        from.read(first, buffer.data(), count);
        to.write(first, buffer.data(), count);
    }
}

void create_afresh(const fs::path& path, fs::perms permissions) {
    unlink(path.c_str());
    const File created(path, O_WRONLY | O_CREAT | O_EXCL, static_cast<unsigned>(permissions));
}

fs::path folder_of(const fs::path& file) { return file.has_parent_path() ? file.parent_path() : "."; }

// Some file systems cannot sync a folder. The file itself is whole either way.
void sync_folder(const fs::path& folder) {
    if (const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); descriptor >= 0) {
        fsync(descriptor);
        close(descriptor);
    }
}

bool is_in_ram(const fs::path& folder) {
    struct statfs system {};
    return statfs(folder.c_str(), &system) == 0 &&
           (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC);
}

// By how they start, so a long file is not read.
bool is_report_or_trace(const fs::path& path) {
    if (std::error_code error; !fs::is_regular_file(path, error)) {
        return false;
    }
    std::string start(200, '\0');
    std::ifstream(path).read(start.data(), std::ssize(start));
    std::erase_if(
        start, [](unsigned char letter) { return std::isdigit(letter) != 0 || std::isspace(letter) != 0; });
    constexpr std::array openings{
        R"({"n":,"count":,"dtype")", R"({"n":,"dtype":"float","tiles")", R"({"n":,"dtype":"complex","tiles")",
        R"({"check_passed":false,"status")",
        R"({"traceEvents":[{"ph":"M","name":"process_name","pid":,"args":{"name":"tileinv")"};
    return std::ranges::any_of(openings, [&](const char* opening) { return start.starts_with(opening); });
}

void require_json_target(const fs::path& path) {
    std::error_code error;
    if (fs::is_regular_file(path, error) && !fs::is_empty(path, error) && !is_report_or_trace(path)) {
        fail<InputError>("{} holds other data, and would be overwritten with JSON: name another file",
                         path.string());
    }
    if (fs::is_directory(path, error) ||
        access((fs::exists(path, error) ? path : folder_of(path)).c_str(), W_OK) != 0) {
        fail<InputError>("cannot write {}: name a file in a writable folder", path.string());
    }
}

Index DiskNeed::missing_bytes() const { return std::max<Index>(bytes - status_of(path).st_blocks * 512, 0); }

void require_space(const std::vector<DiskNeed>& needs) {
    rlimit limit{};
    getrlimit(RLIMIT_FSIZE, &limit);
    for (const DiskNeed& need : needs) {
        const fs::path folder = folder_of(need.path);
        if (static_cast<rlim_t>(need.bytes) > limit.rlim_cur) {
            fail<ResourceError>("{} needs {} in {}, over the file-size limit of {}: raise ulimit -f",
                                need.purpose, format_bytes(need.bytes), folder.string(),
                                format_bytes(static_cast<Index>(limit.rlim_cur)));
        }
        Index total = 0;
        std::vector<std::string> parts;
        for (const DiskNeed& other : needs) {
            if (other.missing_bytes() > 0 &&
                status_of(folder_of(other.path)).st_dev == status_of(folder).st_dev) {
                total += other.missing_bytes();
                parts.push_back(fmt::format("{} for {}", format_bytes(other.missing_bytes()), other.purpose));
            }
        }
        std::error_code error;
        const fs::space_info space = fs::space(folder, error);
        if (!error && space.capacity > 0 && static_cast<std::uintmax_t>(total) > space.available) {
            fail<ResourceError>(
                "not enough disk space in {}: the job needs {}, and {} is free. Free some, or put "
                "--scratch or the output on another disk",
                folder.string(), fmt::join(parts, " and "),
                format_bytes(static_cast<Index>(space.available)));
        }
    }
}

} // namespace tileinv
