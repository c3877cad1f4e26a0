// Preloaded into the command by its tests. FAULT="KIND CALL N SEED" strikes the Nth such call on a file whose
// name holds FAULT_FILE: by default the scratch store or the partial output. FAULT_COUNTS names a file that
// gets the numbers of calls.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <vector>

namespace {

struct Fault {
    std::string kind;
    std::string call;
    std::string file = std::getenv("FAULT_FILE") != nullptr ? std::getenv("FAULT_FILE") : ".tileinv-";
    long target = -1;
    std::size_t seed = 0;
    std::map<std::string, std::atomic<long>> counts;

    Fault() {
        const char* text = std::getenv("FAULT");
        std::istringstream(text != nullptr ? text : "") >> kind >> call >> target >> seed;
        for (const char* name : {"pread", "pwrite", "fdatasync", "fallocate", "ftruncate", "rename",
                                 "sync_file_range", "stat", "direct_read"}) {
            counts[name] = 0;
        }
    }

    void write_counts() const {
        const char* path = std::getenv("FAULT_COUNTS");
        std::ofstream list(path != nullptr ? path : "");
        for (const auto& [name, count] : counts) {
            list << name << ' ' << count << '\n';
        }
    }
};

std::string path_of(int descriptor) {
    std::error_code ignored;
    return std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor), ignored);
}

Fault& fault() {
    static Fault& instance = *new Fault; // libraries still make calls as the program ends
    [[maybe_unused]] static const int at_exit = std::atexit([] { instance.write_counts(); });
    return instance;
}

/// The kind of fault that strikes this call, or "". Signals are raised here.
std::string strike(const char* call, const std::string& path) {
    if (path.find(fault().file) == std::string::npos) {
        return "";
    }
    const long index = fault().counts.at(call)++;
    const std::string& kind = fault().kind;
    // A full disk stays full.
    if (fault().call != call || (kind == "full" ? index < fault().target : index != fault().target)) {
        return "";
    }
    const std::map<std::string, int> signals{
        {"kill", SIGKILL}, {"TERM", SIGTERM}, {"INT", SIGINT}, {"USR1", SIGUSR1}, {"STOP", SIGSTOP}};
    if (signals.contains(kind)) {
        raise(signals.at(kind));
        usleep(300'000); // long enough for the program to notice
    }
    errno = kind == "full" ? ENOSPC : kind == "quota" ? EDQUOT : EIO;
    return kind == "full" || kind == "quota" ? "fail" : kind;
}

template <class Function>
Function* real(const char* name) {
    return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

void flip(void* bytes, std::size_t size) {
    static_cast<unsigned char*>(bytes)[fault().seed / 8 % size] ^= 1U << fault().seed % 8;
}

} // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {

ssize_t pwrite(int descriptor, const void* bytes, size_t size, off_t offset) {
    auto* const call = real<decltype(pwrite)>("pwrite");
    const std::string path = path_of(descriptor);
    const std::string kind = size > 0 ? strike("pwrite", path) : "";
    if (kind == "flip" && path.find("-scratch") != std::string::npos) {
        std::vector<char> changed(static_cast<const char*>(bytes), static_cast<const char*>(bytes) + size);
        flip(changed.data(), size);
        return call(descriptor, changed.data(), size, offset);
    }
    const ssize_t written =
        kind == "fail"
            ? -1
            : call(descriptor, bytes, kind == "short" || kind == "torn" ? (size + 1) / 2 : size, offset);
    if (kind == "torn") {
        raise(SIGKILL);
    }
    return written;
}

ssize_t pread(int descriptor, void* bytes, size_t size, off_t offset) {
    // FAULT_PAGE stands for a file system whose direct reads take only whole pages of this size.
    if (const char* page = std::getenv("FAULT_PAGE");
        page != nullptr && (fcntl(descriptor, F_GETFL) & O_DIRECT) != 0) {
        if ((size | offset) % std::stoul(page) != 0) {
            errno = EINVAL;
            return -1;
        }
        strike("direct_read", path_of(descriptor));
    }
    const std::string path = path_of(descriptor);
    const std::string kind = strike("pread", path);
    const ssize_t count =
        kind == "fail" ? -1
                       : real<decltype(pread)>("pread")(descriptor, bytes,
                                                        kind == "short" ? (size + 1) / 2 : size, offset);
    if (kind == "flip" && count > 0 && path.find(".metadata") == std::string::npos) {
        flip(bytes, count);
    }
    return count;
}

ssize_t pwrite64(int descriptor, const void* bytes, size_t size, off64_t offset) {
    return pwrite(descriptor, bytes, size, offset);
}
ssize_t pread64(int descriptor, void* bytes, size_t size, off64_t offset) {
    return pread(descriptor, bytes, size, offset);
}

int fdatasync(int descriptor) { return strike("fdatasync", path_of(descriptor)) == "fail" ? -1 : 0; }

int sync_file_range(int descriptor, off64_t /*offset*/, off64_t /*size*/, unsigned /*flags*/) {
    return strike("sync_file_range", path_of(descriptor)) == "fail" ? -1 : 0;
}

int stat(const char* path, struct stat* status) noexcept {
    return strike("stat", path) == "fail" ? -1 : fstatat(AT_FDCWD, path, status, 0);
}

int fallocate(int descriptor, int mode, off_t offset, off_t size) {
    return strike("fallocate", path_of(descriptor)) == "fail"
               ? -1
               : real<decltype(fallocate)>("fallocate")(descriptor, mode, offset, size);
}

int ftruncate(int descriptor, off_t size) noexcept {
    return strike("ftruncate", path_of(descriptor)) == "fail"
               ? -1
               : real<int(int, off_t)>("ftruncate")(descriptor, size);
}

int ftruncate64(int descriptor, off64_t size) noexcept { return ftruncate(descriptor, size); }

int rename(const char* from, const char* to) noexcept {
    return strike("rename", from) == "fail" ? -1 : real<int(const char*, const char*)>("rename")(from, to);
}

// These stand for another BLAS that was loaded first, and that tileinv must never call.
void cblas_dgemm() { std::abort(); }
void cblas_dtrsm() { std::abort(); }
void dgetrf_() { std::abort(); }
void dpotrf_() { std::abort(); }

/// FAULT_NO_LOCKS stands for a file system without locks.
int flock(int descriptor, int operation) {
    errno = ENOLCK;
    return std::getenv("FAULT_NO_LOCKS") != nullptr ? -1
                                                    : real<int(int, int)>("flock")(descriptor, operation);
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
