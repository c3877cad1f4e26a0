#include "io/variable.hpp"

#include "tiles/matrix.hpp"
#include "tiles/text.hpp"

#include <cmath>

namespace tileinv {

namespace {

constexpr Index most_values = largest_size * largest_size;

bool is_square(const std::vector<Index>& shape) { return shape.size() == 2 && shape[0] == shape[1]; }
bool is_stack(const std::vector<Index>& shape) { return shape.size() == 3 && shape[1] == shape[2]; }
bool is_vector(const std::vector<Index>& shape) {
    return shape.size() == 1 || (shape.size() == 2 && std::ranges::min(shape) == 1);
}
bool may_be_packed(const std::vector<Index>& shape) {
    return is_vector(shape) && side_of_triangle(std::ranges::max(shape));
}

std::string description(const Variable& variable) {
    const std::vector<Index>& shape = variable.shape;
    if (!variable.is_numeric()) {
        return variable.obstacle;
    }
    if (shape.empty()) {
        return "a scalar";
    }
    if (is_stack(shape) && shape.back() != 2) {
        return fmt::format("a stack of {}, which only invert and solve take", fmt::join(shape, " x "));
    }
    const bool pairs = shape.size() > 2 && shape.back() == 2 && shape.end()[-2] != 2;
    return fmt::format("{}{}{}", fmt::join(shape, " x "),
                       shape.size() == 2 && !is_square(shape) ? ", not square" : "",
                       pairs ? ": if its last axis holds real and imaginary parts, say --complex-axis"
                       : may_be_packed(shape) && !is_square(shape)
                           ? ": if it is a triangle packed row by row, say --triangle"
                           : "");
}

std::string listing(const std::vector<Variable>& variables) {
    constexpr Index most = 20;
    std::string lines = variables.empty() ? " nothing" : "";
    for (const Variable& variable : std::span(variables).first(std::min(most, std::ssize(variables)))) {
        lines += fmt::format("\n  {}: {}", variable.path, description(variable));
    }
    return lines +
           (std::ssize(variables) > most ? fmt::format("\n  and {} more", std::ssize(variables) - most) : "");
}

bool is_wanted(const Variable& variable, const InputRequest& request) {
    const std::vector<Index>& shape = variable.shape;
    if (!variable.is_numeric()) {
        return variable.may_be_matrix;
    }
    const bool square = is_square(shape) || (request.takes_packed() && may_be_packed(shape));
    switch (request.wanted) {
    case Wanted::square: return square;
    case Wanted::square_or_stack: return square || is_stack(shape);
    case Wanted::stack_of_any: return shape.size() == 2 || shape.size() == 3;
    case Wanted::matrix_or_vector: return shape.size() == 1 || shape.size() == 2;
    default: return is_vector(shape);
    }
}

/// Higher ranks hide lower ones: MATLAB's scalars are 1 x 1, and vectors often label a matrix's axes.
int rank_of(const Variable& variable, Wanted wanted) {
    const auto long_axes = std::ranges::count_if(variable.shape, [](Index length) { return length > 1; });
    return variable.may_be_matrix
               ? 2
               : static_cast<int>(std::min<Index>(long_axes, wanted == Wanted::vector ? 1 : 2));
}

} // namespace

void InputRequest::notify(const std::string& text) const {
    if (options.notice) {
        options.notice(text);
    }
}

std::size_t choose_variable(const std::vector<Variable>& variables, const InputRequest& request) {
    const std::string shown = request.shown();
    const char* kind = std::array{"square numeric matrix", "square numeric matrix",
                                  "numeric matrix or vector", "numeric vector", "stack of right-hand sides"}
                           .at(static_cast<std::size_t>(request.wanted));
    int rank = 0;
    for (const Variable& variable : variables) {
        // A 1 x 1 array beside any larger one is a scalar, even if that one is of no use.
        rank =
            std::max(rank, std::min(rank_of(variable, request.wanted), is_wanted(variable, request) ? 2 : 1));
        rank = std::max(rank, variable.obstacle == sparse_obstacle ? 1 : 0);
    }
    std::vector<std::size_t> found;
    for (std::size_t index = 0; index < variables.size(); ++index) {
        if (is_wanted(variables[index], request) && rank_of(variables[index], request.wanted) == rank) {
            found.push_back(index);
        }
    }
    if (found.size() == 1 && variables[found[0]].is_numeric()) {
        return found[0];
    }
    if (variables.size() == 1) {
        fail<InputError>("{} is not a {} that can be read: it is {}",
                         request.location.label(variables[0].path), kind, description(variables[0]));
    }
    if (found.size() > 1) {
        fail<InputError>("{} holds more than one {}: name one, as in {}:{}. It holds:{}", shown, kind, shown,
                         variables[found[0]].path, listing(variables));
    }
    fail<InputError>("{} holds no {} that can be read. It holds:{}", shown, kind, listing(variables));
}

std::size_t find_variable(const std::vector<Variable>& variables, const InputRequest& request) {
    const std::string& name = request.location.dataset;
    std::vector<Variable> named;
    std::vector<std::size_t> positions;
    for (std::size_t index = 0; index < variables.size(); ++index) {
        if (name.empty() || (variables[index].path + "/").starts_with(name + "/")) {
            named.push_back(variables[index]);
            positions.push_back(index);
        }
    }
    if (named.empty() && !name.empty()) {
        refuse_absent(variables, request);
    }
    return positions[choose_variable(named, request)];
}

void refuse_absent(const std::vector<Variable>& variables, const InputRequest& request) {
    fail<InputError>("{} has no {}. It holds:{}", request.shown(), request.location.dataset,
                     listing(variables));
}

void require_shape(const std::string& label, const std::vector<Index>& shape) {
    if (std::ranges::min(shape) <= 0) {
        fail<InputError>("{} is empty: its size is {}", label, fmt::join(shape, " x "));
    }
    double values = 1;
    for (const Index length : shape) {
        values *= static_cast<double>(length);
    }
    // A vector may be a packed triangle, so open_input limits its length.
    if (values > static_cast<double>(most_values) ||
        (!is_vector(shape) && std::ranges::max(std::span(shape).last(2)) > largest_size)) {
        fail<InputError>("{} declares a size of {}, which is too large: the limit is {} rows or columns",
                         label, fmt::join(shape, " x "), largest_size);
    }
}

std::optional<Index> side_of_square(Index count) {
    const Index side = std::llround(std::sqrt(static_cast<double>(std::clamp<Index>(count, 1, most_values))));
    return side * side == count ? std::optional(side) : std::nullopt;
}

std::optional<Index> side_of_triangle(Index count) {
    const auto side =
        static_cast<Index>(std::sqrt(2 * static_cast<double>(std::clamp<Index>(count, 1, most_values))));
    return side * (side + 1) / 2 == count ? std::optional(side) : std::nullopt;
}

} // namespace tileinv
