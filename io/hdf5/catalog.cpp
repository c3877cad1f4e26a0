#include "io/hdf5/catalog.hpp"

#include "tiles/text.hpp"

#include <map>
#include <set>

namespace tileinv {

namespace {

constexpr const char* text = "text";

/// Its file's number, which is the same under any name, and its place there.
std::pair<unsigned long, std::string> identity_of(hid_t object) {
#if H5_VERSION_GE(1, 12, 0)
    H5O_info2_t info{};
    H5Oget_info3(object, &info, H5O_INFO_BASIC);
    return {info.fileno, fmt::format("{}", std::span(info.token.__data))};
#else
    H5O_info_t info{};
    H5Oget_info2(object, &info, H5O_INFO_BASIC);
    return {info.fileno, std::to_string(info.addr)};
#endif
}

Hdf5Variable obstacle(const std::string& path, std::string what, bool may_be_matrix = false) {
    return {{.path = path, .obstacle = std::move(what), .may_be_matrix = may_be_matrix}};
}

Hdf5Variable unreadable(const std::string& path) {
    const std::string error = h5::last_error();
    if (h5::means_newer_format(error)) {
        return obstacle(path, "unreadable, since " + h5::newer_format_advice(), true);
    }
    return obstacle(path, "a broken link or a damaged object (" + error + ")");
}

/// The element of a table whose one member is a row of numbers. That row becomes the variable's last axis.
std::optional<Element> take_row_member(hid_t type, Hdf5Variable& variable) {
    if (H5Tget_class(type) != H5T_COMPOUND || H5Tget_nmembers(type) != 1 || variable.shape.size() != 1) {
        return std::nullopt;
    }
    const h5::Id row(H5Tget_member_type(type, 0));
    if (H5Tget_class(row) != H5T_ARRAY || H5Tget_array_ndims(row) != 1) {
        return std::nullopt;
    }
    hsize_t length = 0;
    H5Tget_array_dims2(row, &length);
    variable.shape.push_back(static_cast<Index>(length));
    variable.row_member = h5::member_name(type, 0);
    return Element::of(h5::Id(H5Tget_super(row)));
}

Hdf5Variable describe_dataset(hid_t dataset, const std::string& path, bool complex_axis) {
    const h5::Id type(H5Dget_type(dataset));
    const std::string matlab_class = h5::text_attribute(dataset, "MATLAB_class");
    if (H5Tget_class(type) == H5T_STRING || matlab_class == "char") {
        return obstacle(path, text);
    }
    if (h5::text_attribute(dataset, "NAME").starts_with("This is a netCDF dimension")) {
        return obstacle(path, "a netCDF dimension");
    }
    if (h5::has_attribute(dataset, "MATLAB_empty")) {
        return obstacle(path, "empty");
    }
    if (h5::has_attribute(dataset, "MATLAB_object_decode") || matlab_class == "cell") {
        return obstacle(path, fmt::format("a MATLAB {}: save a plain numeric array", matlab_class));
    }
    Hdf5Variable variable{{.path = path}, path};
    for (const hsize_t length : h5::shape_of(dataset)) {
        variable.shape.push_back(static_cast<Index>(std::min<hsize_t>(length, INT64_MAX)));
    }
    std::optional<Element> element = Element::of(type);
    element = element ? element : take_row_member(type, variable);
    if (!element) {
        return obstacle(
            path, H5Tget_class(type) == H5T_COMPOUND
                      ? "a table, or a compound whose members are not real and imaginary parts (r and i, "
                        "re and im, or real and imag): save the values as a 2-D array"
                      : "not numeric");
    }
    variable.element = *element;
    if (variable.element.form == Element::Form::array && !complex_axis) {
        return obstacle(path, "made of pairs: if they are complex numbers, say --complex-axis");
    }
    if (complex_axis && variable.element.form == Element::Form::real && variable.shape.size() > 1 &&
        variable.shape.back() == 2 && !variable.row_member) {
        variable.element.form = Element::Form::axis;
        variable.shape.pop_back();
    }
    return variable;
}

std::string octave_type(hid_t group) {
    const h5::Id dataset(H5Dopen2(group, "type", H5P_DEFAULT));
    std::string type(64, '\0');
    if (dataset.valid() && h5::shape_of(dataset).empty()) {
        H5Dread(dataset, h5::text_type(type.size()), H5S_ALL, H5S_ALL, H5P_DEFAULT, type.data());
    }
    return type.substr(0, type.find('\0'));
}

Hdf5Variable wrapped(hid_t group, const std::string& path, const char* values,
                     Hdf5Variable::Wrapper wrapper) {
    const h5::Id dataset(H5Dopen2(group, values, H5P_DEFAULT));
    Hdf5Variable variable =
        dataset.valid() ? describe_dataset(dataset, path + "/" + values, false) : unreadable(path);
    variable.path = path;
    variable.wrapper = wrapper;
    return variable;
}

/// Nothing for a plain group.
std::optional<Hdf5Variable> describe_group(hid_t group, const std::string& path) {
    const auto has = [&](const char* name) { return h5::has_member(group, name); };
    if (h5::has_attribute(group, "MATLAB_sparse") || (has("indices") && has("indptr")) ||
        (has("colptr") && has("rowval"))) {
        return obstacle(path, sparse_obstacle);
    }
    if (const std::string type = h5::text_attribute(group, "pandas_type"); !type.empty()) {
        if (type == "frame" && h5::numbers_attribute(group, "nblocks") == std::vector{1.0}) {
            return wrapped(group, path, "block0_values", Hdf5Variable::Wrapper::frame);
        }
        if (type == "series") {
            return wrapped(group, path, "values", Hdf5Variable::Wrapper::series);
        }
        return obstacle(path,
                        type == "frame"
                            ? "a pandas frame whose columns differ in type: save df.astype(float).copy()"
                            : "a pandas table: save it with format=\"fixed\"");
    }
    const std::string type = h5::has_attribute(group, "OCTAVE_NEW_FORMAT") ? octave_type(group) : "";
    if (type.empty() || type.ends_with("struct") || type == "cell") {
        return std::nullopt;
    }
    if (type.starts_with("sparse") || type.ends_with("string")) {
        return obstacle(path, type.starts_with("sparse") ? sparse_obstacle : text);
    }
    if (type.ends_with("matrix") || type.ends_with("scalar") || type == "bool") {
        return wrapped(group, path, "value", Hdf5Variable::Wrapper::octave);
    }
    return obstacle(path, fmt::format("an Octave {}: save a full matrix", type));
}

class Lister {
public:
    explicit Lister(bool complex_axis) : complex_axis_(complex_axis) {}
    std::vector<Hdf5Variable> variables;

    /// Depth first, with a stack of its own, since groups may nest deeper than calls can.
    void visit(hid_t file, const std::string& path) {
        add(h5::Id(H5Oopen(file, path.empty() ? "/" : path.c_str(), H5P_DEFAULT)), path);
        while (!pending_.empty()) {
            const Member member = std::move(pending_.back());
            pending_.pop_back();
            const std::string whole = fmt::format("{}/{}", member.group->path, member.name);
            // The whole path takes long to follow. But HDF5 follows only so many soft and external links in
            // one, and a variable must open under its path.
            H5L_info_t link{};
            const bool is_hard =
                H5Lget_info(member.group->id, member.name.c_str(), &link, H5P_DEFAULT) >= 0 &&
                link.type == H5L_TYPE_HARD;
            add(h5::Id(is_hard ? H5Oopen(member.group->id, member.name.c_str(), H5P_DEFAULT)
                               : H5Oopen(file, whole.c_str(), H5P_DEFAULT)),
                whole);
        }
    }

private:
    struct Group {
        h5::Id id;
        std::string path;
    };
    struct Member {
        std::shared_ptr<Group> group;
        std::string name;
    };

    void add(h5::Id object, const std::string& path) {
        if (!object.valid()) {
            variables.push_back(unreadable(path));
            return;
        }
        const auto [file, place] = identity_of(object);
        if (!files_.contains(file)) {
            files_[file].open = h5::Id(H5Iget_file_id(object));
        }
        if (!files_[file].seen.insert(place).second) {
            return;
        }
        if (H5Iget_type(object) == H5I_DATASET) {
            variables.push_back(describe_dataset(object, path, complex_axis_));
        } else if (H5Iget_type(object) == H5I_GROUP) {
            add_group(std::make_shared<Group>(Group{std::move(object), path}));
        }
    }

    void add_group(const std::shared_ptr<Group>& group) {
        if (const std::optional<Hdf5Variable> variable = describe_group(group->id, group->path)) {
            variables.push_back(*variable);
            return;
        }
        const std::vector<std::string> names = h5::members_of(group->id);
        for (auto name = names.rbegin(); name != names.rend(); ++name) {
            if (*name != "#refs#" && *name != "#subsystem#") { // MATLAB's own
                pending_.push_back({group, *name});
            }
        }
    }

    struct Visited {
        h5::Id open; ///< a file keeps its number only while it is open
        std::set<std::string> seen;
    };

    bool complex_axis_;
    std::map<unsigned long, Visited> files_;
    std::vector<Member> pending_;
};

} // namespace

std::vector<Variable> list_variables(hid_t file, bool complex_axis) {
    Lister lister(complex_axis);
    lister.visit(file, "");
    return {lister.variables.begin(), lister.variables.end()};
}

std::string data_beside(hid_t file, const std::string& path) {
    for (std::size_t end = 0; end < path.size();) {
        const std::string parent = path.substr(0, end);
        end = std::min(path.find('/', end + 1), path.size());
        const h5::Id group(H5Gopen2(file, parent.empty() ? "/" : parent.c_str(), H5P_DEFAULT));
        if (!group.valid()) {
            return h5::has_member(file, parent.c_str()) ? parent : "";
        }
        for (const std::string& name : h5::members_of(group)) {
            if (std::string member = fmt::format("{}/{}", parent, name); member != path.substr(0, end)) {
                return member;
            }
        }
        for (const std::string& name : h5::attributes_of(group)) {
            static const std::set<std::string> of_pytables{"CLASS", "PYTABLES_FORMAT_VERSION", "TITLE",
                                                           "VERSION"};
            if (!of_pytables.contains(name)) {
                return fmt::format("the attribute {} of {}/", name, parent);
            }
        }
    }
    const h5::Id group(H5Gopen2(file, path.c_str(), H5P_DEFAULT));
    return group.valid() && !describe_group(group, path) ? "the group " + path : "";
}

Hdf5Variable find_variable(hid_t file, const InputRequest& request) {
    const std::string& path = request.location.dataset;
    // Values that are named directly still belong to their wrapper.
    std::string root = path;
    if (const std::string parent = path.substr(0, path.rfind('/'));
        path.ends_with("/value") || path.ends_with("/values") || path.ends_with("/block0_values")) {
        const h5::Id group(H5Gopen2(file, parent.c_str(), H5P_DEFAULT));
        const auto wrapper = group.valid() ? describe_group(group, parent) : std::nullopt;
        root = wrapper ? parent : path;
    }
    if (!root.empty() && !h5::has_member(file, root.c_str())) {
        refuse_absent(list_variables(file, request.options.complex_axis), request);
    }
    Lister lister(request.options.complex_axis);
    lister.visit(file, root);
    return lister.variables[choose_variable({lister.variables.begin(), lister.variables.end()}, request)];
}

} // namespace tileinv
