#pragma once

#include "tiles/scalar.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <system_error>

namespace tileinv {

template <class Exception, class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    throw Exception(fmt::format(format, std::forward<Arguments>(arguments)...));
}

/// The exception in flight, with the status that it stands for.
inline Error current_error() {
    try {
        throw;
    } catch (const Error& error) {
        return error;
    } catch (const std::bad_alloc&) {
        return {Status::no_resources, "out of host memory: lower --host-memory"};
    } catch (const std::system_error& error) {
        return {Status::no_resources,
                error.code() == std::errc::resource_unavailable_try_again
                    ? "could not start a thread: raise ulimit -u or ulimit -v, or lower --cpus"
                    : error.what()};
    } catch (const std::exception& error) {
        return {Status::internal, std::string("internal error: ") + error.what()};
    } catch (...) {
        return {Status::internal, "a callback threw"};
    }
}

inline std::string format_bytes(Index bytes) {
    auto value = static_cast<double>(bytes);
    for (const char* unit : {"bytes", "KiB", "MiB", "GiB", "TiB"}) {
        if (value < 1000) {
            return fmt::format("{:.3g} {}", value, unit);
        }
        value /= 1024;
    }
    return fmt::format("{:.3g} PiB", value);
}

} // namespace tileinv
