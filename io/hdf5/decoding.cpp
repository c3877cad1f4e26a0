#include "io/hdf5/decoding.hpp"

#include "io/element.hpp"
#include "tiles/parallel.hpp"
#include "tiles/text.hpp"

#include <cmath>

namespace tileinv {

namespace {

double packing_number(hid_t dataset, const char* name, double absent) {
    const std::vector<double> values = h5::numbers_attribute(dataset, name);
    if (h5::has_attribute(dataset, name) && values.size() != 1) {
        fail<InputError>("the {} attribute in {} is not a single number", name,
                         h5::file_of(dataset).string());
    }
    return values.empty() ? absent : values[0];
}

} // namespace

Decoding::Decoding(hid_t dataset)
    : scale_(packing_number(dataset, "scale_factor", 1)), offset_(packing_number(dataset, "add_offset", 0)) {
    for (const char* name : {"_FillValue", "missing_value"}) {
        std::ranges::copy(h5::numbers_attribute(dataset, name), std::back_inserter(missing_));
    }
    add_fill_value(dataset);

    const h5::Id type(H5Dget_type(dataset));
    if (H5Tget_class(type) == H5T_INTEGER && H5Tget_sign(type) == H5T_SGN_2) {
        const double values = std::exp2(8.0 * static_cast<double>(H5Tget_size(type)));
        const std::string is_unsigned = h5::text_attribute(dataset, "_Unsigned");
        wrap_ = is_unsigned == "true" || is_unsigned == "True" ? values : 0;
        if (wrap_ == 0 && H5Tget_size(type) >= 4) {
            missing_.push_back(-values / 2); // R's NA
        }
    }
    const std::vector<double> range = h5::numbers_attribute(dataset, "valid_range");
    const auto unwrapped = [&](double value) { return value < 0 ? value + wrap_ : value; };
    lowest_ = unwrapped(range.size() == 2 ? range[0] : packing_number(dataset, "valid_min", lowest_));
    highest_ = unwrapped(range.size() == 2 ? range[1] : packing_number(dataset, "valid_max", highest_));
}

// Zeros that were never written are part of a banded matrix. Any other fill value marks a gap.
void Decoding::add_fill_value(hid_t dataset) {
    const h5::Id creation(H5Dget_create_plist(dataset));
    const h5::Id type(H5Dget_type(dataset));
    const std::optional<Element> element = Element::of(type);
    H5D_fill_value_t state = H5D_FILL_VALUE_UNDEFINED;
    H5Pfill_value_defined(creation, &state);
    // netCDF gives its bytes a default fill value, but does not count it as missing.
    const bool netcdf_bytes = H5Tget_size(type) == 1 && h5::has_attribute(dataset, "DIMENSION_LIST");
    Complex fill;
    if (element && state == H5D_FILL_VALUE_USER_DEFINED && !netcdf_bytes &&
        H5Pget_fill_value(creation,
                          element->type_for(scalar_with(element->form != Element::Form::real, false)),
                          &fill) >= 0 &&
        fill.real() != 0) {
        missing_.push_back(fill.real());
    }
}

void Decoding::apply(Block block, int threads) const {
    if (missing_.empty() && !unpacks() && wrap_ == 0 && std::isinf(lowest_) && std::isinf(highest_)) {
        return;
    }
    dispatch(block.type, [&]<class T>(T) {
        const auto decode = [&](T stored) {
            const double real = std::real(stored) < 0 ? std::real(stored) + wrap_ : std::real(stored);
            const auto marks = [&](double marker) {
                return static_cast<Real<T>>(marker) == std::real(stored);
            };
            if (std::ranges::any_of(missing_, marks) || real < lowest_ || real > highest_) {
                return convert<T>(missing_value());
            }
            return convert<T>(Complex(real * scale_ + offset_, std::imag(stored) * scale_));
        };
        parallel_spans(threads, block.columns, block.column_bytes(), [&](Span columns) {
            for (Index column = columns.begin; column < columns.end; ++column) {
                T* values = block.column<T>(column);
                std::transform(values, values + block.rows, values, decode);
            }
        });
    });
}

} // namespace tileinv
