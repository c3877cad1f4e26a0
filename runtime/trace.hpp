#pragma once

#include "runtime/task.hpp"
#include "tiles/stopwatch.hpp"

#include <mutex>
#include <string>

namespace tileinv {

/// A run's timeline, in the Trace Event format that Perfetto opens.
class Trace {
public:
    /// Fails now if the file cannot be written.
    explicit Trace(std::string path);
    double now() const { return watch_.seconds(); }
    /// An event that ends now.
    void add(const char* name, const std::string& track, double start, Index tile = -1);
    void add(const Task& task, Worker worker, double start);
    void write() const;

private:
    struct Event {
        const char* name;
        std::string track;
        double start;
        double end;
        Index tile;
    };

    std::string path_;
    Stopwatch watch_;
    std::mutex adding_;
    std::vector<Event> events_;
};

} // namespace tileinv
