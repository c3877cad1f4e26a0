#pragma once

#include <string>
#include <vector>

namespace tileinv {

/// StarPU takes most settings only from the environment. This shows it ours alone, and puts the user's back.
/// setenv may free the list that another thread's getenv is reading, so whole lists are exchanged instead.
class StarpuEnvironment {
public:
    /// Each is NAME=VALUE.
    explicit StarpuEnvironment(std::vector<std::string> settings);
    StarpuEnvironment(const StarpuEnvironment&) = delete;
    StarpuEnvironment& operator=(const StarpuEnvironment&) = delete;
    ~StarpuEnvironment();

private:
    char** found_;
    std::vector<char*> hidden_;
    std::vector<char*> others_;
    char** shown_;
};

} // namespace tileinv
