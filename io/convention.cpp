#include "io/convention.hpp"

#include "io/hdf5/pandas.hpp"
#include "tiles/checksum.hpp"
#include "tiles/text.hpp"

namespace tileinv {

namespace {

using Wrapper = Hdf5Variable::Wrapper;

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

/// That of the model, if it can hold this result.
Wrapper wrapper_for(const Hdf5Variable& model, int axes) {
    if (!model.is_of_pandas()) {
        return model.wrapper;
    }
    return axes == 1 ? Wrapper::series : axes == 2 ? Wrapper::frame : Wrapper::none;
}

} // namespace

Convention::Convention(const std::string& name, const MatrixInfo& matrix, const ResultForm& form,
                       const Options& options)
    : location(name), shape{static_cast<hsize_t>(matrix.columns), static_cast<hsize_t>(matrix.rows)},
      type(matrix.type), layout(matrix.layout), matlab(location.extension() == ".mat"), form(form) {
    const bool named = !location.dataset.empty();
    const auto members = static_cast<hsize_t>(form.members);
    if (form.axes != 2) {
        shape = form.axes == 1 ? std::vector{shape[1]} : std::vector{members, shape[0] / members, shape[1]};
    }
    if (const auto* model = dynamic_cast<const Hdf5Input*>(form.model)) {
        const Hdf5Variable& like = model->variable();
        element = like.element;
        wrapper = (named && !options.append) || matlab ? Wrapper::none : wrapper_for(like, form.axes);
        if (element.form == Element::Form::real && like.wrapper == Wrapper::octave) {
            element.members = {"real", "imag"};
        }
    }
    if (!named) {
        const bool has_name = form.model != nullptr && !form.model->variable_path().empty();
        location.dataset = has_name ? form.model->variable_path() : "/A";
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
    return variable() +
           std::array{"", "/value", "/block0_values", "/values"}.at(static_cast<std::size_t>(wrapper));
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
    if (wrapper == Wrapper::octave) {
        wrap_for_octave(h5::Id(H5Gopen2(file, variable().c_str(), H5P_DEFAULT)), type);
    } else if (wrapper != Wrapper::none) {
        wrap_for_pandas(h5::Id(H5Gopen2(file, variable().c_str(), H5P_DEFAULT)), values, form, layout);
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
