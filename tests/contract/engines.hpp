// Lists the engine variants on which the contract tests run.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "pipeline/engine/engine.hpp"

namespace aortc::test {

struct EngineChoice {
  std::string label;
  std::string tuning;  // choices with the same tuning must agree bit for bit
  bool on_gpu = false;
  bool has_float16 = false;
  std::function<std::unique_ptr<Engine>(const Parameters&)> make;
  // Some rows come from another kind of engine, whose slopes differ from the reported ones by rounding.
  bool rounds_slopes_twice = false;
};

// Every variant of the engine that AORTC_ENGINE names: cpu (the default), resident or graph.LAUNCH. Where
// that cannot run, the program ends as skipped, or as failed if AORTC_REQUIRE_GPU is 1. Under mpirun with
// AORTC_SPLIT set to sensors or rows, the first variant is rank 0 of the job.
const std::vector<EngineChoice>& engines();

}  // namespace aortc::test
