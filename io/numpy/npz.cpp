#include "io/format.hpp"
#include "io/numpy/header.hpp"
#include "io/readers.hpp"
#include "io/staging.hpp"
#include "tiles/text.hpp"

#include <zip.h>

namespace tileinv {

namespace {

using Member = std::unique_ptr<zip_file_t, decltype(&zip_fclose)>;

class Archive {
public:
    Archive(const File& file, std::string shown)
        : shown_(std::move(shown)), stream_(std::fopen(file.open_name().c_str(), "rbe")) {
        zip_source_t* source =
            stream_ != nullptr ? zip_source_filep_create(stream_, 0, -1, nullptr) : nullptr;
        if (source == nullptr) {
            fail<ResourceError>("could not open {}: {}", shown_, std::generic_category().message(errno));
        }
        archive_.reset(zip_open_from_source(source, ZIP_RDONLY, nullptr));
        if (!archive_) {
            zip_source_free(source);
            fail<InputError>("{} is a truncated or damaged zip archive: its list of members cannot be read",
                             shown_);
        }
    }

    Index size() const { return zip_get_num_entries(archive_.get(), 0); }
    bool has(const char* name) const { return zip_name_locate(archive_.get(), name, 0) >= 0; }

    zip_stat_t status(Index index) const {
        zip_stat_t found{};
        if (zip_stat_index(archive_.get(), index, 0, &found) != 0) {
            refuse(zip_strerror(archive_.get()));
        }
        return found;
    }

    Member open(Index index) const {
        Member member(zip_fopen_index(archive_.get(), index, 0), zip_fclose);
        if (!member) {
            refuse(zip_strerror(archive_.get()));
        }
        return member;
    }

    /// Up to `bytes` more. Reading past the end checks the member's CRC.
    std::string read(const Member& member, Index bytes) const {
        std::string text(bytes, '\0');
        const Index count = zip_fread(member.get(), text.data(), bytes);
        if (count < 0) {
            refuse(zip_file_strerror(member.get()));
        }
        text.resize(count);
        return text;
    }

    /// How far libzip has read in the file.
    Index position() const { return ftello(stream_); }

    [[noreturn]] void refuse(const char* cause) const {
        fail<InputError>("{} is damaged or unreadable at or before byte {}: {}", shown_, position(), cause);
    }

private:
    std::string shown_;
    std::FILE* stream_; ///< which the archive closes
    std::unique_ptr<zip_t, decltype(&zip_discard)> archive_{nullptr, zip_discard};
};

/// A stored member is checked, and then read where it lies. A deflated one is staged.
Extents member_bytes(const Archive& archive, Index index, const SharedFile& file, const Options& options) {
    const zip_stat_t status = archive.status(index);
    const auto size = static_cast<Index>(status.size);
    const Member member = archive.open(index);
    std::string bytes = archive.read(member, 128);
    // libzip has no call that says where a member starts.
    const Index start = archive.position() - std::ssize(bytes);
    const bool in_place = status.comp_method == ZIP_CM_STORE && start >= 0 &&
                          file->read_up_to(start, std::ssize(bytes)) == bytes;

    Staging staging(options);
    Spool spool(options);
    spool.expect(in_place ? 0 : size);
    Index done = 0;
    for (; !bytes.empty() && done <= size; bytes = archive.read(member, 256 << 10)) {
        spool.append(bytes.data(), in_place ? 0 : std::ssize(bytes));
        done += std::ssize(bytes);
        staging.progress(static_cast<double>(done) / static_cast<double>(size));
    }
    if (done != size) {
        archive.refuse("a member does not have the size that it declares");
    }
    return in_place ? Extents(file, {start, start + size}) : Extents(spool.file(), {0, size});
}

} // namespace

Array read_npz(const SharedFile& file, const InputRequest& request) {
    const Archive archive(*file, request.shown());
    if (archive.has("[Content_Types].xml") || archive.has("content.xml")) {
        refuse_format(request,
                      archive.has("content.xml") ? "an OpenDocument spreadsheet" : "an Excel spreadsheet");
    }
    if (archive.has("format.npy") && archive.has("shape.npy") && archive.has("data.npy")) {
        refuse_format(request, "a sparse matrix of SciPy's");
    }
    std::vector<NpyHeader> headers;
    std::vector<Variable> variables;
    for (Index index = 0; index < archive.size(); ++index) {
        const std::string name = archive.status(index).name;
        const bool is_array = name.ends_with(".npy");
        Variable variable =
            headers.emplace_back(is_array ? archive.read(archive.open(index), longest_npy_header) : "")
                .variable;
        variable.path = fmt::format("/{}", name.substr(0, name.size() - (is_array ? 4 : 0)));
        variable.obstacle = is_array ? variable.obstacle : "not a NumPy array: unzip it first";
        variables.push_back(variable);
    }
    const auto chosen = static_cast<Index>(find_variable(variables, request));
    const std::string label = request.location.label(variables[chosen].path);
    headers[chosen].require_whole(label, static_cast<Index>(archive.status(chosen).size));
    Array array =
        headers[chosen].array(label, member_bytes(archive, chosen, file, request.options), request.options);
    array.path = variables[chosen].path;
    array.variables = std::move(variables);
    return array;
}

} // namespace tileinv
