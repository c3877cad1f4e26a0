// Choosing among the arrays that a file holds.
#pragma once

#include "io/location.hpp"

namespace tileinv {

enum class Wanted {
    square,
    square_or_stack,
    matrix_or_vector,
    vector,
    stack_of_any ///< right-hand sides for a stack: (members, n, columns), or (members, n)
};

/// What a job asks of a file.
struct InputRequest {
    Location location;
    Wanted wanted;
    const Options& options;
    std::optional<Index> rows; ///< as open_input's

    std::string shown() const { return location.file.string(); }
    bool wants_square() const { return wanted == Wanted::square || wanted == Wanted::square_or_stack; }
    /// Whether a vector stands for a packed triangle.
    bool takes_packed() const { return wants_square() && options.triangle; }
    void notify(const std::string& text) const;
};

struct Variable {
    std::string path;           ///< as its writer names it, such as "/A"; "" in a format without names
    std::vector<Index> shape;   ///< a stack's members come first
    std::string obstacle;       ///< unless it is numeric and can be read: what it is, and what to do
    bool may_be_matrix = false; ///< although this build cannot read it

    bool is_numeric() const { return obstacle.empty(); }
};

/// A sparse matrix in a form that is not read.
constexpr const char* sparse_obstacle =
    "a sparse matrix in its tool's own form: docs/files.md has a conversion";

/// The position of the only variable that is wanted. Otherwise an InputError lists what there is.
std::size_t choose_variable(const std::vector<Variable>& variables, const InputRequest& request);
/// Likewise among those at or below the request's name, if it has one.
std::size_t find_variable(const std::vector<Variable>& variables, const InputRequest& request);
[[noreturn]] void refuse_absent(const std::vector<Variable>& variables, const InputRequest& request);

/// Refuses an empty shape, and one beyond the limit.
void require_shape(const std::string& label, const std::vector<Index>& shape);
/// The n for which `count` is n², or n(n+1)/2.
std::optional<Index> side_of_square(Index count);
std::optional<Index> side_of_triangle(Index count);

} // namespace tileinv
