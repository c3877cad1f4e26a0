#include "io/element.hpp"

#include <map>

namespace tileinv {

namespace {

/// 0 for the name of a real part, 1 for an imaginary one, and -1 for any other.
int part_named(const std::string& name) {
    static const std::map<std::string, int> parts{{"r", 0},  {"re", 0},   {"real", 0},     {"i", 1},
                                                  {"im", 1}, {"imag", 1}, {"imaginary", 1}};
    std::string plain;
    for (const unsigned char letter : name) {
        plain += letter == '_' ? "" : std::string(1, static_cast<char>(std::tolower(letter)));
    }
    return parts.contains(plain) ? parts.at(plain) : -1;
}

bool is_boolean(hid_t type) {
    return H5Tget_class(type) == H5T_ENUM && H5Tget_nmembers(type) == 2 &&
           H5Tget_member_index(type, "TRUE") >= 0;
}

std::optional<Element> pair_of(hid_t part, Element::Form form) {
    std::optional<Element> element = Element::of(part);
    if (!element || element->form != Element::Form::real) {
        return std::nullopt;
    }
    element->form = form;
    return element;
}

std::optional<Element> compound(hid_t type) {
    if (H5Tget_nmembers(type) != 2) {
        return std::nullopt;
    }
    std::optional<Element> first = pair_of(h5::Id(H5Tget_member_type(type, 0)), Element::Form::members);
    const std::optional<Element> second =
        pair_of(h5::Id(H5Tget_member_type(type, 1)), Element::Form::members);
    const std::array names{h5::member_name(type, 0), h5::member_name(type, 1)};
    const int part = part_named(names[0]);
    if (!first || !second || part < 0 || part_named(names[1]) != 1 - part) {
        return std::nullopt;
    }
    first->members = {names.at(part), names.at(1 - part)};
    first->single = first->single && second->single;
    return first;
}

} // namespace

std::optional<Element> Element::of(hid_t type) {
    const H5T_class_t kind = H5Tget_class(type);
    if (kind == H5T_INTEGER || kind == H5T_FLOAT || is_boolean(type)) {
        return Element{.single = kind == H5T_FLOAT && H5Tget_size(type) <= 4};
    }
#if H5_VERSION_GE(2, 0, 0)
    if (kind == H5T_COMPLEX) {
        return pair_of(h5::Id(H5Tget_super(type)), Form::native);
    }
#endif
    if (kind == H5T_ARRAY && H5Tget_array_ndims(type) == 1) {
        hsize_t length = 0;
        H5Tget_array_dims2(type, &length);
        return length == 2 ? pair_of(h5::Id(H5Tget_super(type)), Form::array) : std::nullopt;
    }
    return kind == H5T_COMPOUND ? compound(type) : std::nullopt;
}

h5::Id Element::type_for(Scalar scalar) const {
    const hid_t part = is_single(scalar) ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
    if (!is_complex(scalar) || form == Form::axis) {
        return h5::Id(H5Tcopy(part));
    }
    if (form == Form::array) {
        const hsize_t length = 2;
        return h5::Id(H5Tarray_create2(part, 1, &length));
    }
#if H5_VERSION_GE(2, 0, 0)
    if (form == Form::native) {
        return h5::Id(H5Tcomplex_create(part));
    }
#endif
    h5::Id type(H5Tcreate(H5T_COMPOUND, size_of(scalar)));
    H5Tinsert(type, members[0].c_str(), 0, part);
    H5Tinsert(type, members[1].c_str(), size_of(scalar) / 2, part);
    return type;
}

} // namespace tileinv
