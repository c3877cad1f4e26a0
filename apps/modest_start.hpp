#pragma once

namespace tileinv::cli {

/// As it loads, OpenBLAS starts a thread and maps a buffer for each core, and hangs or raises SIGINT if a
/// ulimit forbids that. So under such a limit the libraries load on one core. This gives the others back.
void end_modest_start();

} // namespace tileinv::cli
