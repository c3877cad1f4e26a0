#pragma once

#include <stdexcept>
#include <string>

#pragma GCC visibility push(default)
namespace tileinv {

/// The command's exit statuses, and the C API's return values.
enum class Status { ok = 0, internal = 1, bad_input = 2, singular = 3, no_resources = 4, stopped = 75 };

class Error : public std::runtime_error {
public:
    Error(Status status, const std::string& message) : std::runtime_error(message), status_(status) {}
    Status status() const noexcept { return status_; }

private:
    Status status_;
};

/// Bad usage or bad input.
struct InputError : Error {
    explicit InputError(const std::string& message) : Error(Status::bad_input, message) {}
};

/// The matrix is singular to working precision, or the result failed its check.
struct SingularError : Error {
    explicit SingularError(const std::string& message) : Error(Status::singular, message) {}
};

/// Not enough memory or disk, or an I/O or device error.
struct ResourceError : Error {
    explicit ResourceError(const std::string& message) : Error(Status::no_resources, message) {}
};

/// The progress callback asked to stop.
class Cancelled : public Error {
public:
    explicit Cancelled(bool saved = false)
        : Error(Status::stopped, saved ? "stopped with its work saved: the same command goes on from there"
                                       : "stopped; a run without a checkpoint saves nothing"),
          saved_(saved) {}
    /// Whether the same call goes on from the last finished tile.
    bool saved() const noexcept { return saved_; }

private:
    bool saved_;
};

} // namespace tileinv
#pragma GCC visibility pop
