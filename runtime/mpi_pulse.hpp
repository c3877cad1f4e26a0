// Waiting for other ranks, and noticing when they are gone.
#pragma once

#include <mpi.h>

#include <functional>
#include <thread>

namespace tileinv {

/// Starts a request and waits for it. MPI's own waits spin, on cores that are computing. `napped` hears of
/// each sleep's seconds.
void patiently(const std::function<void(MPI_Request*)>& start,
               const std::function<void(double)>& napped = {});

/// The ranks hear from each other every second, however busy they are. MPI may wait for ever on a cut link or
/// a frozen node, and cannot take a request back. So a long silence ends the process, with status 4.
class Pulse {
public:
    /// All ranks call this together, and the destructor too.
    explicit Pulse(MPI_Comm communicator);
    Pulse(const Pulse&) = delete;
    Pulse& operator=(const Pulse&) = delete;
    ~Pulse();

private:
    MPI_Comm communicator_ = MPI_COMM_NULL;
    std::jthread thread_;
};

} // namespace tileinv
