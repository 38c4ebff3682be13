// Describes the hardware and the loop shape for which a tuning is valid.
#pragma once

#include <string>

#include "config/settings.hpp"
#include "pipeline/parameters/parameters.hpp"

namespace aortc {

std::string cpu_model();

struct TuningTarget {
  // Starts the CUDA driver, except under `engine: cpu`, for which the GPU is "none".
  static TuningTarget here(const Settings& settings, const Parameters& parameters);

  std::string cpu, gpu, shape;
  bool spin = false;
};

}  // namespace aortc
