#pragma once

#include <map>
#include <string>
#include <vector>

namespace tileinv {

/// StarPU takes most settings only from the environment. This shows it ours alone, and puts the user's back.
class StarpuEnvironment {
public:
    using Variables = std::map<std::string, std::string>;
    explicit StarpuEnvironment(Variables settings);
    StarpuEnvironment(const StarpuEnvironment&) = delete;
    StarpuEnvironment& operator=(const StarpuEnvironment&) = delete;
    ~StarpuEnvironment();

private:
    Variables found_;
    Variables ours_;
};

/// Starts StarPU as a guest: silent, unbound, without signal handlers and without calibrating the bus.
/// All its workers are CPU threads, of which some drive the GPUs' streams.
void start_starpu(int workers);

} // namespace tileinv
