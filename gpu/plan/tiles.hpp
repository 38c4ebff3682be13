#pragma once

#include <vector>

#include "gpu/cuda/resident/plan.hpp"
#include "gpu/cuda/uploader.hpp"

namespace aortc::resident {

// Fills a bank with all the matrices, as the plan's tiles. Returns the scales that the tables need with them.
std::vector<float> upload_tiles(const Parameters& parameters, const Plan& plan, Uploader& uploader,
                                uint4* bank);

}  // namespace aortc::resident
