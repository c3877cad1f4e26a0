#pragma once

#include <tileinv/options.hpp>

#include <variant>

namespace tileinv::cli {

struct Arguments {
    std::string command;
    std::vector<std::string> matrices;
    /// All that decides the result, in words. Ranks may differ in their resources and reports.
    std::string job;
    Options options;
    std::string shift; ///< a number, or a vector in a file
                       // Each is a list, or a vector in a file.
    std::optional<std::string> subset;
    std::optional<std::string> only_rows;
    std::optional<std::string> only_columns;
    std::string report;
    bool quiet = false;

    std::int64_t size = 0;
    Kind kind = Kind::uniform;
    std::uint64_t seed = 0;
    Scalar type = Scalar::float64;
    int ranks = 1;
    bool in_memory = false;

    std::string operation = "invert";
    std::int64_t columns = 100;
    std::int64_t count = 1000;
    bool kept = false;
    int repeat = 0; ///< 0 is one call that starts its own runtime
};

/// The one that has this name, if any.
std::optional<Operation> operation_named(const std::string& word);

/// Help or a usage error has been printed.
struct Unparsed {
    int status;
    std::string message;
    std::string report; ///< as far as it was named
};

std::variant<Arguments, Unparsed> parse(int argc, char** argv, bool may_print);

} // namespace tileinv::cli
