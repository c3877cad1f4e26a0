#include "runtime/trace.hpp"

#include "io/file.hpp"
#include "tiles/text.hpp"

#include <fstream>
#include <map>

namespace tileinv {

Trace::Trace(std::string path) : path_(std::move(path)) { require_json_target(path_); }

void Trace::add(const char* name, const std::string& track, double start, Index tile) {
    const std::lock_guard lock(adding_);
    events_.push_back({name, track, start, now(), tile});
}

void Trace::add(const Task& task, Worker worker, double start) {
    constexpr std::array lanes{"compute", "upload", "download", "read", "write", "check", "send", "receive"};
    const std::string device = task.device == host ? "CPU" : fmt::format("GPU {}", task.device);
    add(task.name, fmt::format("{} {} {}", device, lanes.at(static_cast<std::size_t>(task.lane)), worker),
        start, task.tile);
}

void Trace::write() const {
    std::ofstream file(path_);
    file << R"({"traceEvents": [{"ph": "M", "name": "process_name", "pid": 0, "args": {"name": "tileinv"}})";
    std::map<std::string, std::size_t> tracks;
    for (const Event& event : events_) {
        const auto [track, is_new] = tracks.try_emplace(event.track, tracks.size() + 1);
        if (is_new) {
            file << fmt::format(
                R"(,{}{{"ph": "M", "name": "thread_name", "pid": 0, "tid": {}, "args": {{"name": "{}"}}}})",
                '\n', track->second, event.track);
        }
        file << fmt::format(
            R"(,{}{{"ph": "X", "name": "{}", "pid": 0, "tid": {}, "ts": {:.1f}, "dur": {:.1f}, "args": {{"tile": {}}}}})",
            '\n', event.name, track->second, event.start * 1e6, (event.end - event.start) * 1e6, event.tile);
    }
    if (!(file << "]}\n" << std::flush)) {
        fail<ResourceError>("could not write the trace {}", path_);
    }
}

} // namespace tileinv
