// Times MPI alone, as the floor for a loop on several ranks: rank 0 sends each rank a word, and adds the
// parts that come back.
#pragma once

#include "bench/figures.hpp"
#include "ranks/exchange/group.hpp"

namespace aortc::bench {

// `part_values` has each rank's number of values. No loop may be running.
Spread time_bare_exchange(ranks::Group& group, std::span<const size_t> part_values, bool spin);
// Another rank's side of that.
void answer_bare_exchange(ranks::World& world, const ranks::Order& order);

}  // namespace aortc::bench
