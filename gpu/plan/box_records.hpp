// Gathers all that the resident kernel needs to measure a box into one record.
#pragma once

#include <span>
#include <vector>

#include "gpu/plan/plan.hpp"

namespace aortc::resident {

// `reference` is the joined one. `column_scales` begins with this sensor's.
std::vector<BoxRecord> records_of(const SensorParameters& sensor, std::span<const uint32_t> record_boxes,
                                  std::span<const float> reference, std::span<const float> column_scales);

}  // namespace aortc::resident
