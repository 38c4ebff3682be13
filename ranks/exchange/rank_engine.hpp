// Makes rank 0's Engine, which has every rank compute a block of the matrix and adds their parts.
#pragma once

#include "ranks/exchange/group.hpp"
#include "ranks/exchange/own_share.hpp"

namespace aortc::ranks {

struct BuiltEngine {
  std::unique_ptr<Engine> engine;       // its parts() is not null
  std::vector<nlohmann::json> engines;  // as ShareKeeper::engines()
};

// `make_own` builds rank 0's share.
BuiltEngine make_rank_engine(Group& group, const Parameters& parameters, const MakeEngine& make_own);

}  // namespace aortc::ranks
