// What a file holds, as the programs that wrote it mean it.
#pragma once

#include "io/element.hpp"

namespace tileinv {

struct Variable {
    enum class Wrapper { none, octave, pandas };

    std::string path;    ///< as its writer names it
    std::string dataset; ///< of its values
    Wrapper wrapper = Wrapper::none;
    std::optional<Element> element; ///< only if it is dense and numeric
    std::vector<hsize_t> shape;     ///< without a complex axis
    std::string obstacle;           ///< otherwise what it is, and what to do
    bool may_be_matrix = false;     ///< although this build cannot read it

    bool is_square() const { return element && shape.size() == 2 && shape[0] == shape[1]; }
    bool is_stack() const { return element && shape.size() == 3 && shape[1] == shape[2]; }
};

enum class Wanted {
    square,
    square_or_stack,
    matrix_or_vector,
    vector,
    stack_of_any ///< right-hand sides for a stack: (members, n, columns), or (members, n)
};

/// Every variable once, however many links lead to it.
std::vector<Variable> list_variables(hid_t file, bool complex_axis);

/// The first thing that a file holds beside the variable at `path`: any link, or a group's attributes. Or "".
std::string data_beside(hid_t file, const std::string& path);

/// The variable at `path`, or the only one that is wanted. Otherwise an InputError lists what there is.
Variable find_variable(hid_t file, const std::string& path, Wanted wanted, bool complex_axis);

} // namespace tileinv
