// Starts `aortc bench` again as an MPI job on this machine.
#pragma once

#include <cstddef>

namespace aortc::bench {

// Replaces this process with mpirun, which runs the same command line on so many ranks. Throws if it cannot.
[[noreturn]] void restart_as_ranks(size_t ranks);

}  // namespace aortc::bench
