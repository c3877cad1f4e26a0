#include "io/convention.hpp"

#include "tiles/checksum.hpp"
#include "tiles/text.hpp"

namespace tileinv {

namespace {

constexpr hsize_t matlab_header_bytes = 512;

bool is_matlab_letter(char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

/// The last part of a path, made a valid variable name.
std::string matlab_name(const std::string& path) {
    std::string name = path.substr(path.rfind('/') + 1, 62);
    std::ranges::replace_if(name, std::not_fn(is_matlab_letter), '_');
    return (std::isalpha(static_cast<unsigned char>(name[0])) != 0 ? "/" : "/x") + name;
}

void wrap_for_octave(hid_t group, Scalar type) {
    const std::uint8_t yes = 1;
    h5::set_attribute(group, "OCTAVE_NEW_FORMAT", H5T_NATIVE_UINT8, &yes);
    const std::string kind =
        fmt::format("{}{}matrix", is_single(type) ? "float " : "", is_complex(type) ? "complex " : "");
    const h5::Id text = h5::text_type(kind.size() + 1);
    H5Dwrite(h5::create_dataset(group, "type", text, {}), text, H5S_ALL, H5S_ALL, H5P_DEFAULT, kind.c_str());
}

/// An inverse's rows are labelled as the matrix's columns, and its columns as the rows.
void wrap_for_pandas(hid_t group, hid_t values, const InputFile& model) {
    const h5::Id original(H5Gopen2(model.file(), model.variable().path.c_str(), H5P_DEFAULT));
    h5::copy_attributes(original, group);
    h5::copy_attributes(h5::Id(H5Dopen2(original, "block0_values", H5P_DEFAULT)), values);
    for (const auto& [from, to] :
         {std::pair{"axis0", "axis1"}, {"axis1", "axis0"}, {"axis1", "block0_items"}}) {
        H5Ocopy(original, from, group, to, H5P_DEFAULT, H5P_DEFAULT);
    }
}

bool has_plain_labels(const InputFile& model) {
    const h5::Id group(H5Gopen2(model.file(), model.variable().path.c_str(), H5P_DEFAULT));
    return h5::has_member(group, "axis0") && h5::has_member(group, "axis1");
}

} // namespace

Convention::Convention(const std::string& name, const MatrixInfo& matrix, int axes, Index members,
                       const InputFile* model, bool inverse)
    : location(name), shape{static_cast<hsize_t>(matrix.columns), static_cast<hsize_t>(matrix.rows)},
      type(matrix.type), layout(matrix.layout), matlab(location.file.extension() == ".mat"), model(model) {
    const bool named = !location.dataset.empty();
    if (axes != 2) {
        shape = axes == 1 ? std::vector{shape[1]}
                          : std::vector<hsize_t>{static_cast<hsize_t>(members), shape[0] / members, shape[1]};
    }
    if (model != nullptr) {
        const Variable& like = model->variable();
        element = like.element.value_or(Element{});
        const bool wraps = like.wrapper != Variable::Wrapper::pandas || (inverse && has_plain_labels(*model));
        wrapper = named || matlab || !wraps ? Variable::Wrapper::none : like.wrapper;
        if (element.form == Element::Form::real && like.wrapper == Variable::Wrapper::octave) {
            element.members = {"real", "imag"};
        }
    }
    if (!named) {
        location.dataset = model != nullptr ? model->variable().path : "/A";
    }
    if (matlab) {
        if (named && matlab_name(location.dataset) != location.dataset) {
            fail<InputError>("{} is not a MATLAB variable's name: use one such as {}", location.dataset,
                             matlab_name(location.dataset));
        }
        location.dataset = matlab_name(location.dataset);
        element = {.form = Element::Form::members, .members = {"real", "imag"}};
        shape.insert(shape.begin(), shape.size() == 1 ? 1 : 0, 1);
    }
    if (element.form == Element::Form::axis && is_complex(type)) {
        shape.push_back(2);
    }
}

std::string Convention::dataset() const {
    return variable() + std::array{"", "/value", "/block0_values"}.at(static_cast<std::size_t>(wrapper));
}

h5::Id Convention::create_file(const fs::path& path) const {
    const h5::Id creation(H5Pcreate(H5P_FILE_CREATE));
    H5Pset_userblock(creation, matlab ? matlab_header_bytes : 0);
    return h5::create_file(path, creation, H5F_LIBVER_EARLIEST);
}

h5::Id Convention::create_dataset(hid_t file, hid_t creation) const {
    h5::Id values = h5::create_dataset(file, dataset(), element.type_for(type), shape, creation);
    if (matlab) {
        h5::set_attribute(values, "MATLAB_class", is_single(type) ? "single" : "double");
    }
    h5::set_attribute(values, "axis_order", name(layout));
    if (wrapper == Variable::Wrapper::octave) {
        wrap_for_octave(h5::Id(H5Gopen2(file, variable().c_str(), H5P_DEFAULT)), type);
    } else if (wrapper == Variable::Wrapper::pandas) {
        wrap_for_pandas(h5::Id(H5Gopen2(file, variable().c_str(), H5P_DEFAULT)), values, *model);
    }
    return values;
}

std::string Convention::header() const {
    using namespace std::string_literals;
    // 116 bytes of text, an unused offset, the version and the byte-order mark.
    return matlab ? fmt::format(
                        "{:116}",
                        "MATLAB 7.3 MAT-file, Platform: GLNXA64, Created by: tileinv HDF5 schema 1.00 .") +
                        std::string(8, '\0') + "\x00\x02IM"s
                  : "";
}

std::string describe_shift(std::span<const Complex> shift) {
    if (shift.size() > 1) {
        return fmt::format("a vector (checksum {:016x})", checksum(std::as_bytes(shift), 0));
    }
    const Complex value = shift.empty() ? 0 : shift[0];
    return value.imag() == 0 ? fmt::format("{}", value.real())
                             : fmt::format("{}{:+}j", value.real(), value.imag());
}

void add_attributes(hid_t dataset, const Report& report, const std::string& shift) {
    const std::uint8_t passed = report.passed ? 1 : 0;
    h5::set_attribute(dataset, "check_passed", H5T_NATIVE_UINT8, &passed);
    h5::set_attribute(dataset, "residual", H5T_NATIVE_DOUBLE, &report.residual);
    h5::set_attribute(dataset, "error", H5T_NATIVE_DOUBLE, &report.error);
    if (report.operation == Operation::multiply) {
        return;
    }
    h5::set_attribute(dataset, "structure", name(report.structure));
    h5::set_attribute(dataset, "condition", H5T_NATIVE_DOUBLE, &report.condition);
    h5::set_attribute(dataset, "shift", shift);
    if (!std::isnan(report.log_abs_determinant)) {
        h5::set_attribute(dataset, "log_abs_determinant", H5T_NATIVE_DOUBLE, &report.log_abs_determinant);
        h5::set_attribute(dataset, "determinant_sign",
                          Element{}.type_for(scalar_with(is_complex(report.type), false)),
                          &report.determinant_sign);
    }
}

} // namespace tileinv
