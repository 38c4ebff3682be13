// Finds out whether this process is one of several ranks, without loading MPI.
#pragma once

#include <cstddef>

namespace aortc::ranks {

// Returns 1 unless Open MPI's launcher started several. Children of this process are then no ranks.
size_t take_launched_ranks();

}  // namespace aortc::ranks
