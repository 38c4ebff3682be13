// A trial is one measured run of the production loop, set up as the daemon sets it up.
#pragma once

#include "bench/aggressor.hpp"
#include "bench/figures.hpp"
#include "bench/law.hpp"
#include "cli/progress.hpp"
#include "daemon/engines/engine_choice.hpp"
#include "ranks/exchange/group.hpp"

namespace aortc::bench {

struct Trial {
  const Shape* shape;
  Settings settings;  // without the workload's arrays and the endpoints
  EngineChoice engine;
  const LawCase* law;
  const Transport* transport;
  uint32_t slices;
  uint64_t frames;                  // after the warm-up
  bool swap = false;                // whether the matrix is replaced once a second
  bool floor = false;               // whether the same bytes pass with no arithmetic
  std::filesystem::path record_in;  // where a recording is made, if one is
  const AggressorKind* against = nullptr;
  ranks::Group* ranks = nullptr;  // the others, if there are several
  // `inputs` is set for a trial of --inputs, which sends each hard input `frames` times.
  struct Sensing {
    std::string_view method;  // empty for a pyramid
    bool mixed_boxes;
  };
  std::optional<Sensing> inputs;

  bool float16() const { return settings.text("reconstructor.precision") == "float16"; }
};

// `reference` is null for a floor trial. Throws if the engine fails, or if a frame or a command is not
// accounted for.
Figures run_trial(const Trial& trial, const Workload& workload, const Reference* reference,
                  Progress& progress);

}  // namespace aortc::bench
