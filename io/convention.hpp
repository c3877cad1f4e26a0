#pragma once

#include "io/hdf5/catalog.hpp"
#include "io/result_form.hpp"

namespace tileinv {

/// How a result is laid out in an HDF5 file, so that the tool that wrote the input reads it the right way
/// round.
struct Convention {
    Location location;
    Element element;
    std::vector<hsize_t> shape;
    Scalar type;
    Layout layout;
    bool matlab;
    Hdf5Variable::Wrapper wrapper = Hdf5Variable::Wrapper::none;
    ResultForm form;
    std::string own_group; ///< where `add_objects` puts what it adds
    std::function<void(hid_t file)> add_objects;

    Convention(const std::string& name, const MatrixInfo& matrix, const ResultForm& form,
               const Options& options);

    /// The name that its reader knows it by.
    const std::string& variable() const { return location.dataset; }
    std::string dataset() const;

    h5::Id create_file(const fs::path& path) const;
    h5::Id create_dataset(hid_t file, hid_t creation) const;
    /// The bytes of the user block.
    std::string header() const;
};

/// A number, or a vector's checksum.
std::string describe_shift(std::span<const Complex> shift);
/// The figures that describe a result.
void add_attributes(hid_t dataset, const Report& report, const std::string& shift);

} // namespace tileinv
