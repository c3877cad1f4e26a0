// What a file holds, as the programs that wrote it mean it.
#pragma once

#include "io/element.hpp"
#include "io/variable.hpp"

namespace tileinv {

struct Hdf5Variable : Variable {
    enum class Wrapper { none, octave, frame, series };

    std::string dataset; ///< of its values
    Wrapper wrapper = Wrapper::none;
    Element element;
    /// In a table whose every record is a row of the matrix, the record's one member.
    std::optional<std::string> row_member;

    bool is_of_pandas() const { return wrapper == Wrapper::frame || wrapper == Wrapper::series; }
};

/// Every variable once, however many links lead to it.
std::vector<Variable> list_variables(hid_t file, bool complex_axis);

/// The first thing that a file holds beside the variable at `path`: any link, or a group's attributes. Or "".
std::string data_beside(hid_t file, const std::string& path);

/// The variable that is named, or the only one that is wanted. Otherwise an InputError lists what there is.
Hdf5Variable find_variable(hid_t file, const InputRequest& request);

} // namespace tileinv
