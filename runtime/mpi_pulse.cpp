#include "runtime/mpi_pulse.hpp"

#include "tiles/stopwatch.hpp"
#include "tiles/text.hpp"

#include <condition_variable>

namespace tileinv {

namespace {

double longest_silence() {
    const char* text = std::getenv("TILEINV_RANK_TIMEOUT");
    const double seconds = text != nullptr ? std::strtod(text, nullptr) : 300;
    return seconds > 0 ? seconds : INFINITY;
}

/// MPI_Abort would need the network too.
[[noreturn]] void give_up(double seconds) {
    const std::string message = fmt::format(
        "tileinv: error: another rank has been silent for {:g} s, so its node or the network has "
        "failed. The same command goes on from any checkpoint; TILEINV_RANK_TIMEOUT sets the wait\n",
        seconds);
    static_cast<void>(std::fputs(message.c_str(), stderr));
    std::_Exit(static_cast<int>(Status::no_resources));
}

/// Beats until every rank has been asked to stop.
void beat(const std::stop_token& stop, MPI_Comm communicator, double patience) {
    std::mutex mutex;
    std::condition_variable_any never;
    std::unique_lock lock(mutex);
    for (int all_stop = 0; all_stop == 0;) {
        never.wait_for(lock, stop, std::chrono::seconds(1), [] { return false; });
        all_stop = stop.stop_requested() ? 1 : 0;
        // Naps are counted, since the clock goes on while a scheduler keeps the whole job suspended.
        double silence = 0;
        patiently(
            [&](MPI_Request* request) {
                MPI_Iallreduce(MPI_IN_PLACE, &all_stop, 1, MPI_INT, MPI_MIN, communicator, request);
            },
            [&](double seconds) {
                if (silence += seconds; silence > patience) {
                    give_up(patience);
                }
            });
    }
}

} // namespace

void patiently(const std::function<void(MPI_Request*)>& start, const std::function<void(double)>& napped) {
    MPI_Request request = MPI_REQUEST_NULL;
    start(&request);
    const Stopwatch watch;
    for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), done == 0;) {
        if (const double waited = watch.seconds(); waited > 100e-6) {
            const double nap = std::min(waited / 4, 1e-3);
            std::this_thread::sleep_for(std::chrono::duration<double>(nap));
            if (napped) {
                napped(nap);
            }
        }
    }
}

Pulse::Pulse(MPI_Comm communicator) {
    MPI_Comm_dup(communicator, &communicator_);
    try {
        thread_ = std::jthread(beat, communicator_, longest_silence());
    } catch (const std::system_error&) {
        // The others would wait for this rank's beats.
        static_cast<void>(
            std::fputs(fmt::format("tileinv: error: {}\n", current_error().what()).c_str(), stderr));
        MPI_Abort(communicator, static_cast<int>(Status::no_resources));
    }
}

Pulse::~Pulse() {
    thread_.request_stop();
    thread_.join();
    MPI_Comm_free(&communicator_);
}

} // namespace tileinv
