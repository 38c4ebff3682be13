// Says what to change after a failed `aortc qualify`.
#pragma once

#include "bench/qualify/findings.hpp"

namespace aortc::qualify {

// One cause of the failure, and what may remove it, with the likeliest first. All are plain sentences.
struct Remedy {
  std::string cause;
  std::vector<std::string> steps;
};

// There is none for a pass, and at least one for a fail. A setting that is already in use is not advised.
std::vector<Remedy> remedies_for(const Findings& findings);

}  // namespace aortc::qualify
