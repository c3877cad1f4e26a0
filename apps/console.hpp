// What the command tells its user.
#pragma once

#include "arguments.hpp"
#include "tiles/stopwatch.hpp"

#include <tileinv/errors.hpp>
#include <tileinv/report.hpp>

namespace tileinv::cli {

/// Writes to standard error.
class Console {
public:
    /// Only one rank speaks.
    Console(bool speaks, bool quiet);

    /// A bar on a terminal, and occasional lines in a log.
    void show(const Progress& progress);
    void say(const std::string& text);
    void warn(const char* kind, const std::string& text);
    /// Returns the exit status.
    int fail(const Error& error);

private:
    void clear();

    bool speaks_;
    bool quiet_;
    bool on_terminal_;
    bool bar_shown_ = false;
    Stopwatch watch_;
    double next_line_ = 5;
};

std::string summary(const Arguments& arguments, const Report& report);
std::string summary(const Forecast& forecast);

} // namespace tileinv::cli
