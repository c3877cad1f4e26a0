#pragma once

namespace tileinv {

/// Starts StarPU as a guest: silent, unbound, without signal handlers and without calibrating the bus.
/// All its workers are CPU threads, of which some drive the GPUs' streams.
void start_starpu(int workers);

} // namespace tileinv
