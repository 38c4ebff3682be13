// The engine that is spread over the ranks of the MPI job in which this program runs.
#pragma once

#include "tests/contract/engines.hpp"

namespace aortc::test {

// Rank 0 computes its share on `own`, and the others on the CPU. On those this never returns.
EngineChoice on_ranks(const std::string& split, const EngineChoice& own);

}  // namespace aortc::test
