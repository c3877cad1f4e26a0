// An axis has a key, such as "axis0". A plain index is the dataset KEY. Each level of a MultiIndex has its
// distinct labels in KEY_levelN, and each line's position among those in KEY_labelN. The group's attributes
// KEY_variety and KEY_nlevels say which it is.
#include "io/hdf5/pandas.hpp"

#include "tiles/text.hpp"

#include <fmt/chrono.h>

#include <cstring>
#include <map>

namespace tileinv {

namespace {

/// An axis in a file.
struct StoredAxis {
    h5::Id group;
    std::string key;
};

/// A frame's index labels the first axis of its values, and its columns the second.
const char* frame_key(LineKind lines, Layout layout) {
    return (lines == LineKind::rows) == (layout == Layout::row_major) ? "axis1" : "axis0";
}

std::optional<StoredAxis> stored_axis(const InputFile* file, LineKind lines) {
    const auto* input = dynamic_cast<const Hdf5Input*>(file);
    if (input == nullptr || !input->variable().is_of_pandas() ||
        (input->axes() == 1 && lines == LineKind::columns)) {
        return std::nullopt;
    }
    return StoredAxis{h5::Id(H5Gopen2(input->file(), input->variable_path().c_str(), H5P_DEFAULT)),
                      input->axes() == 1 ? "index" : frame_key(lines, input->layout)};
}

/// `stride` of them for each entry. There are none if they cannot be read as `type`.
template <class T>
std::vector<T> read_all(hid_t dataset, hid_t type, std::size_t stride = 1) {
    const std::vector<hsize_t> shape = h5::shape_of(dataset);
    std::vector<T> values(shape.size() == 1 && shape[0] <= largest_size ? shape[0] * stride : 0);
    if (values.empty() || H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()) < 0) {
        return {};
    }
    return values;
}

/// `kind` is such as "datetime64[ns]".
std::string time_text(Index ticks, const std::string& kind) {
    const Index in_second = kind.ends_with("[s]")    ? 1
                            : kind.ends_with("[ms]") ? 1'000
                            : kind.ends_with("[us]") ? 1'000'000
                                                     : 1'000'000'000;
    if (ticks == INT64_MIN) {
        return "NaT";
    }
    const Index fraction = (ticks % in_second + in_second) % in_second;
    const std::time_t seconds = ticks / in_second - (ticks % in_second < 0 ? 1 : 0);
    std::string text = fmt::format("{:%Y-%m-%d}", fmt::gmtime(seconds));
    text += seconds % 86400 == 0 && fraction == 0 ? "" : fmt::format(" {:%H:%M:%S}", fmt::gmtime(seconds));
    return text + (fraction == 0 ? "" : fmt::format(".{:09}", fraction * (1'000'000'000 / in_second)));
}

Labels::Level read_level(hid_t group, const std::string& name) {
    const h5::Id dataset(H5Dopen2(group, name.c_str(), H5P_DEFAULT));
    const std::string kind = h5::text_attribute(dataset, "kind");
    // PyTables pickles any name that is not text, and a pickle ends with a full stop.
    const h5::Id name_type(H5Aget_type(h5::Id(H5Aopen(dataset, "name", H5P_DEFAULT))));
    Labels::Level level{h5::text_attribute(dataset, "name"), {}};
    if (level.name.ends_with('.') && H5Tget_cset(name_type) != H5T_CSET_UTF8) {
        level.name.clear();
    }
    if (kind == "string") {
        const h5::Id type(H5Dget_type(dataset));
        const std::size_t size = H5Tget_size(type);
        const auto letters =
            H5Tis_variable_str(type) == 0 ? read_all<char>(dataset, type, size) : std::vector<char>{};
        for (std::size_t first = 0; first < letters.size(); first += size) {
            level.labels.emplace_back(&letters[first], strnlen(&letters[first], size));
        }
    } else if (kind == "float") {
        for (const double value : read_all<double>(dataset, H5T_NATIVE_DOUBLE)) {
            level.labels.push_back(fmt::format("{}", value));
        }
    } else if (kind.starts_with("datetime64") ||
               (kind == "integer" && !h5::has_attribute(dataset, "index_class"))) {
        for (const Index value : read_all<Index>(dataset, H5T_NATIVE_INT64)) {
            level.labels.push_back(kind == "integer" ? fmt::format("{}", value)
                                                     : time_text(value, kind) +
                                                           (h5::has_attribute(dataset, "tz") ? " UTC" : ""));
        }
    }
    return level;
}

Labels read_labels(const StoredAxis& axis) {
    if (h5::has_member(axis.group, axis.key.c_str())) {
        return {{read_level(axis.group, axis.key)}};
    }
    Labels labels;
    for (int index = 0; h5::has_member(axis.group, fmt::format("{}_level{}", axis.key, index).c_str());
         ++index) {
        const Labels::Level distinct = read_level(axis.group, fmt::format("{}_level{}", axis.key, index));
        const h5::Id codes(
            H5Dopen2(axis.group, fmt::format("{}_label{}", axis.key, index).c_str(), H5P_DEFAULT));
        Labels::Level& level = labels.levels.emplace_back(Labels::Level{distinct.name, {}});
        for (const Index code :
             distinct.labels.empty() ? std::vector<Index>{} : read_all<Index>(codes, H5T_NATIVE_INT64)) {
            level.labels.push_back(code >= 0 && code < std::ssize(distinct.labels) ? distinct.labels[code]
                                                                                   : "");
        }
    }
    return labels;
}

/// PyTables reads such an attribute as Python's text, and an ASCII one as bytes.
void set_text(hid_t object, const std::string& name, const std::string& text) {
    const h5::Id type = h5::text_type(text.size());
    H5Tset_cset(type, H5T_CSET_UTF8);
    h5::set_attribute(object, name.c_str(), type, text.c_str());
}

void set_number(hid_t object, const std::string& name, Index value) {
    h5::set_attribute(object, name.c_str(), H5T_NATIVE_INT64, &value);
}

h5::Id write_all(hid_t group, const std::string& name, hid_t type, std::size_t count, const void* values) {
    h5::Id dataset = h5::create_dataset(group, name, type, {count});
    const fs::path file = h5::file_of(group);
    h5::check_write(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values), file);
    return dataset;
}

void copy_chosen(hid_t from, hid_t group, const std::string& name, const std::vector<Index>& chosen) {
    const h5::Id type(H5Dget_type(from));
    const std::size_t size = H5Tget_size(type);
    const std::vector<char> all = read_all<char>(from, type, size);
    std::string some;
    for (const Index index : chosen) {
        some.append(&all.at(index * size), size);
    }
    const h5::Id copied = write_all(group, name, type, chosen.size(), some.data());
    h5::copy_attributes(from, copied);
    // Chosen dates are no longer evenly spaced. Periods need their frequency to mean anything.
    if (h5::text_attribute(from, "index_class") != "period") {
        H5Adelete(copied, "freq");
    }
}

/// Keeps the labels' own types. Pickled objects cannot be chosen among, and then it returns false.
bool copy_axis(const StoredAxis& from, const std::vector<Index>& chosen, hid_t group,
               const std::string& key) {
    const h5::Id plain(H5Dopen2(from.group, from.key.c_str(), H5P_DEFAULT));
    if (!chosen.empty() && h5::text_attribute(plain, "kind") == "object") {
        return false;
    }
    const auto renamed = [&](const std::string& name) { return key + name.substr(from.key.size()); };
    for (const std::string& name : h5::attributes_of(from.group)) {
        if (name.starts_with(from.key)) {
            h5::copy_attribute(from.group, name, group, renamed(name));
        }
    }
    const fs::path file = h5::file_of(group);
    for (const std::string& name : h5::members_of(from.group)) {
        if (!chosen.empty() && (name == from.key || name.starts_with(from.key + "_label"))) {
            copy_chosen(h5::Id(H5Dopen2(from.group, name.c_str(), H5P_DEFAULT)), group, renamed(name),
                        chosen);
        } else if (name.starts_with(from.key)) {
            h5::check_write(
                H5Ocopy(from.group, name.c_str(), group, renamed(name).c_str(), H5P_DEFAULT, H5P_DEFAULT),
                file);
        }
    }
    return true;
}

void write_level(hid_t group, const std::string& name, const Labels::Level& level) {
    const std::size_t size =
        std::max<std::size_t>(std::ranges::max(level.labels, {}, &std::string::size).size(), 1);
    std::string letters;
    for (const std::string& label : level.labels) {
        letters += label + std::string(size - label.size(), '\0');
    }
    const h5::Id dataset = write_all(group, name, h5::text_type(size), level.labels.size(), letters.data());
    set_text(dataset, "kind", "string");
    if (!level.name.empty()) {
        set_text(dataset, "name", level.name);
    }
}

void write_levels(hid_t group, const std::string& key, const Labels& labels) {
    set_number(group, key + "_nlevels", std::ssize(labels.levels));
    for (std::size_t index = 0; index < labels.levels.size(); ++index) {
        Labels::Level distinct{labels.levels[index].name, {}};
        std::map<std::string, Index> positions;
        std::vector<Index> codes;
        for (const std::string& label : labels.levels[index].labels) {
            const auto [found, is_new] = positions.try_emplace(label, std::ssize(positions));
            codes.push_back(found->second);
            if (is_new) {
                distinct.labels.push_back(label);
            }
        }
        write_level(group, fmt::format("{}_level{}", key, index), distinct);
        write_all(group, fmt::format("{}_label{}", key, index), H5T_NATIVE_INT64, codes.size(), codes.data());
    }
}

void write_axis(hid_t group, const std::string& key, const ResultAxis& axis, Index length) {
    const std::optional<StoredAxis> stored = stored_axis(axis.input, axis.lines);
    if (stored && copy_axis(*stored, axis.chosen, group, key)) {
        return;
    }
    const Labels labels = axis.labels(length);
    set_text(group, key + "_variety", labels.levels.size() > 1 ? "multi" : "regular");
    if (labels.levels.size() > 1) {
        write_levels(group, key, labels);
    } else if (labels.levels.size() == 1) {
        write_level(group, key, labels.levels[0]);
    } else {
        const std::vector<Index> positions = axis.positions(length);
        set_text(write_all(group, key, H5T_NATIVE_INT64, positions.size(), positions.data()), "kind",
                 "integer");
    }
}

} // namespace

Labels pandas_labels(const Hdf5Input& input, LineKind lines) {
    const h5::Lock lock;
    const std::optional<StoredAxis> axis = stored_axis(&input, lines);
    const Labels labels = axis ? read_labels(*axis) : Labels{};
    const Index length =
        (lines == LineKind::rows) == (input.layout == Layout::column_major) ? input.rows : input.columns;
    const auto is_whole = [&](const Labels::Level& level) { return std::ssize(level.labels) == length; };
    return std::ranges::all_of(labels.levels, is_whole) ? labels : Labels{};
}

void wrap_for_pandas(hid_t group, hid_t values, const ResultForm& form, Layout layout) {
    const auto& model = dynamic_cast<const Hdf5Input&>(*form.model);
    const h5::Id original(H5Gopen2(model.file(), model.variable_path().c_str(), H5P_DEFAULT));
    for (const char* name : {"CLASS", "TITLE", "VERSION", "encoding", "errors", "pandas_version"}) {
        h5::copy_attribute(original, name, group, name);
    }
    set_number(values, "transposed", 1);
    if (form.axes == 1) {
        set_text(group, "pandas_type", "series");
        h5::copy_attribute(original, "name", group, "name");
        write_axis(group, "index", form.row_axis, form.rows);
        return;
    }
    set_text(group, "pandas_type", "frame");
    set_number(group, "ndim", 2);
    set_number(group, "nblocks", 1);
    for (const auto& [lines, axis, length] :
         {std::tuple{LineKind::rows, &form.row_axis, form.rows},
          std::tuple{LineKind::columns, &form.column_axis, form.columns}}) {
        const std::string key = frame_key(lines, layout);
        write_axis(group, key, *axis, length);
        if (key == "axis0") {
            write_axis(group, "block0_items", *axis, length);
        }
    }
}

} // namespace tileinv
