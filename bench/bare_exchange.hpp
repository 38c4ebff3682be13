// Times MPI alone, as the floor for a loop on several ranks of one machine.
#pragma once

#include "bench/figures.hpp"
#include "ranks/exchange/group.hpp"

namespace aortc::bench {

// In each round, rank 0 sends every rank a word, and adds the parts that come back. With `evicts`, each rank
// first reads as much memory as its block has, which leaves the caches as a CPU engine does. No loop may be
// running.
BareExchange time_bare_exchange(ranks::Group& group, const ranks::RankPlan& plan, bool spin, bool evicts);
// Another rank's side of that.
void answer_bare_exchange(ranks::World& world, const ranks::Order& order);

}  // namespace aortc::bench
