#include "io/hdf5/sources.hpp"

#include "io/hdf5/coverage.hpp"
#include "tiles/text.hpp"

#include <dlfcn.h>

#include <map>

namespace tileinv {

namespace {

constexpr int deepest_nesting = 16;
constexpr H5Z_filter_t lzf_filter = 32000;

const std::map<H5Z_filter_t, std::string>& known_filters() {
    static const std::map<H5Z_filter_t, std::string> known{
        {1, "gzip"},    {4, "szip"},           {307, "bzip2"}, {lzf_filter, "lzf"}, {32001, "blosc"},
        {32004, "lz4"}, {32008, "bitshuffle"}, {32013, "zfp"}, {32015, "zstd"},     {32026, "blosc2"}};
    return known;
}

/// A wheel keeps its plugins beside its HDF5.
bool add_bundled_plugins() {
    Dl_info hdf5{};
    dladdr(reinterpret_cast<void*>(H5PLprepend), &hdf5);
    const fs::path folder = fs::path(hdf5.dli_fname).replace_filename("tileinv-filters");
    return fs::exists(folder) && H5PLprepend(folder.c_str()) >= 0;
}

bool has_filter(H5Z_filter_t filter) {
    [[maybe_unused]] static const bool is_bundled = add_bundled_plugins();
    if (filter == lzf_filter) {
        // Debian's plugin is not linked to the library that it calls.
        [[maybe_unused]] static void* const library = dlopen("liblzf.so.1", RTLD_NOW | RTLD_GLOBAL);
    }
    return H5Zfilter_avail(filter) > 0;
}

void require_filters(hid_t creation, const std::string& label) {
    const std::map<H5Z_filter_t, std::string>& known = known_filters();
    for (int index = 0; index < H5Pget_nfilters(creation); ++index) {
        std::array<char, 64> stored{};
        const H5Z_filter_t filter = H5Pget_filter2(creation, index, nullptr, nullptr, nullptr,
                                                   stored.size() - 1, stored.data(), nullptr);
        if (!has_filter(filter)) {
            fail<InputError>(
                "{} is compressed with the {} filter (number {}), whose plugin is not installed: point "
                "HDF5_PLUGIN_PATH at it, or save the matrix with gzip",
                label, known.contains(filter) ? known.at(filter) : stored.data(), filter);
        }
    }
}

struct ExternalFile {
    fs::path path;
    Index end; ///< of its part of the values
};

std::vector<ExternalFile> external_files(hid_t dataset) {
    const h5::Id creation(H5Dget_create_plist(dataset));
    std::vector<ExternalFile> files;
    hsize_t left = H5Sget_simple_extent_npoints(h5::Id(H5Dget_space(dataset))) *
                   H5Tget_size(h5::Id(H5Dget_type(dataset)));
    for (int index = 0; index < H5Pget_external_count(creation) && left > 0; ++index) {
        std::array<char, 4096> name{};
        off_t offset = 0;
        hsize_t size = 0;
        H5Pget_external(creation, index, name.size() - 1, name.data(), &offset, &size);
        files.push_back({name.data(), offset + static_cast<Index>(std::min(size, left))});
        left -= std::min(size, left);
    }
    return files;
}

fs::path external_prefix(hid_t dataset) {
    const h5::Id access(H5Dget_access_plist(dataset));
    return h5::text_from(
        [&](char* text, std::size_t size) { return H5Pget_efile_prefix(access, text, size); });
}

/// The first place where HDF5 finds a virtual dataset's source file.
fs::path source_file(const fs::path& own, const fs::path& name) {
    if (name == ".") {
        return own;
    }
    const fs::path relative = name.is_absolute() ? name.filename() : name;
    const char* variable = std::getenv("HDF5_VDS_PREFIX");
    std::string prefix = variable != nullptr ? variable : ".";
    if (const std::string origin = "${ORIGIN}"; prefix.starts_with(origin)) {
        prefix.replace(0, origin.size(), folder_of(own));
    }
    for (const fs::path& path :
         {name.is_absolute() ? name : fs::path(), variable != nullptr ? prefix / relative : fs::path(),
          folder_of(own) / relative, relative, folder_of(fs::weakly_canonical(own)) / relative}) {
        if (fs::exists(path)) {
            return path;
        }
    }
    return name;
}

/// Whether a source is large enough for the `wanted` part of it to fill `points` entries.
bool covers(hid_t source, hid_t wanted, hssize_t points) {
    if (H5Sget_select_type(wanted) == H5S_SEL_ALL) {
        return H5Sget_simple_extent_npoints(h5::Id(H5Dget_space(source))) >= points;
    }
    return std::ranges::equal(bounds_of(wanted)[1], h5::shape_of(source), std::less());
}

class Inspector {
public:
    Inspector(const std::string& label, Decoding& decoding) : label_(label), decoding_(decoding) {}
    Sources sources;

    /// Returns what of the dataset was written.
    Coverage visit(hid_t dataset, int depth) {
        const h5::Id creation(H5Dget_create_plist(dataset));
        sources.files.push_back(h5::file_of(dataset));
        require_filters(creation, label_);
        for (const ExternalFile& external : external_files(dataset)) {
            const fs::path path = external_prefix(dataset) / external.path;
            std::error_code error;
            if (fs::file_size(path, error) < static_cast<std::uintmax_t>(external.end) || error) {
                fail<InputError>("{} keeps its values in the external file {}, which is {}", label_,
                                 path.string(), error ? "missing" : "truncated");
            }
            sources.files.push_back(path);
        }
        if (H5Pget_layout(creation) == H5D_VIRTUAL) {
            return visit_sources(dataset, creation, depth);
        }
        if (H5Pget_nfilters(creation) > 0) {
            std::vector<hsize_t> chunk(h5::shape_of(dataset).size());
            H5Pget_chunk(creation, static_cast<int>(chunk.size()), chunk.data());
            sources.chunk.resize(depth == 0 ? chunk.size() : sources.chunk.size(), 1);
            // A source's axes are taken to be the last ones of the virtual dataset.
            for (std::size_t axis = 1; axis <= std::min(chunk.size(), sources.chunk.size()); ++axis) {
                hsize_t& length = sources.chunk[sources.chunk.size() - axis];
                length = std::max(length, chunk[chunk.size() - axis]);
            }
        }
        return Coverage::of(dataset);
    }

private:
    Coverage visit_sources(hid_t dataset, hid_t creation, int depth) {
        if (depth == deepest_nesting) {
            fail<InputError>("{} is a virtual dataset whose sources lead back to it", label_);
        }
        sources.chunk.resize(depth == 0 ? h5::shape_of(dataset).size() : sources.chunk.size(), 1);
        std::size_t count = 0;
        H5Pget_virtual_count(creation, &count);
        hssize_t mapped = 0;
        Coverage coverage(h5::shape_of(dataset).size());
        bool unlimited = false;
        for (std::size_t index = 0; index < count; ++index) {
            const std::string name = h5::text_from([&](char* text, std::size_t size) {
                return H5Pget_virtual_filename(creation, index, text, size);
            });
            const std::string path = h5::text_from([&](char* text, std::size_t size) {
                return H5Pget_virtual_dsetname(creation, index, text, size);
            });
            const h5::Id region(H5Pget_virtual_vspace(creation, index));
            const hssize_t points = H5Sget_select_npoints(region);
            // HDF5 sizes an unlimited mapping by the sources that it finds.
            if ((name + path).find("%b") != std::string::npos) {
                unlimited = true;
                continue;
            }
            const h5::Id file = h5::open_file(source_file(h5::file_of(dataset), name));
            const h5::Id source = file.valid() ? open_dataset(file, path) : h5::Id();
            if (!source.valid() ||
                (points >= 0 && !covers(source, h5::Id(H5Pget_virtual_srcspace(creation, index)), points))) {
                fail<InputError>(
                    "{} is a virtual dataset, and its source {}:{} is {}. The values from index [{}] on "
                    "are missing: put the source beside it",
                    label_, name, path, source.valid() ? "too small" : "absent",
                    fmt::join(bounds_of(region)[0], ", "));
            }
            mapped += points;
            decoding_.add_fill_value(source);
            const Coverage own = visit(source, depth + 1);
            unlimited = unlimited || points < 0;
            coverage.has_gaps = coverage.has_gaps || own.has_gaps;
            if (points > 0) {
                coverage.add_mapped(own, h5::Id(H5Pget_virtual_srcspace(creation, index)), region);
            }
        }
        coverage.has_gaps =
            coverage.has_gaps || mapped < H5Sget_simple_extent_npoints(h5::Id(H5Dget_space(dataset)));
        if (unlimited) {
            coverage.add_all(h5::shape_of(dataset));
        }
        return coverage;
    }

    const std::string& label_;
    Decoding& decoding_;
};

} // namespace

std::vector<std::string> filter_names(bool installed) {
    const h5::Lock lock;
    std::vector<std::string> names;
    for (const auto& [filter, name] : known_filters()) {
        if (has_filter(filter) == installed) {
            names.push_back(name);
        }
    }
    return names;
}

h5::Id open_dataset(hid_t file, const std::string& path) {
    h5::Id dataset(H5Dopen2(file, path.c_str(), H5P_DEFAULT));
    const std::vector<ExternalFile> externals =
        dataset.valid() ? external_files(dataset) : std::vector<ExternalFile>{};
    if (externals.empty() || !fs::exists(folder_of(h5::file_of(dataset)) / externals[0].path)) {
        return dataset;
    }
    const h5::Id access(H5Pcreate(H5P_DATASET_ACCESS));
    H5Pset_efile_prefix(access, folder_of(h5::file_of(dataset)).c_str());
    dataset = h5::Id(); // an open dataset would keep its prefix
    return h5::Id(H5Dopen2(file, path.c_str(), access));
}

Sources inspect_sources(hid_t dataset, const std::string& label, Decoding& decoding) {
    Inspector inspector(label, decoding);
    inspector.sources.coverage = inspector.visit(dataset, 0);
    return inspector.sources;
}

} // namespace tileinv
