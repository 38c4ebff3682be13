// A test harness that drives an engine as the loop does, and checks each stage against the reference.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "tests/contract/engines.hpp"
#include "tests/contract/random_scenario.hpp"
#include "tests/contract/reference.hpp"

namespace aortc::test {

struct Outputs {
  std::vector<float> slopes, flux, products, correction;
  std::vector<float> sides;  // those asked for, joined
  std::vector<uint32_t> lit_boxes;
};

bool same_bits(const Outputs& one, const Outputs& another);

// How frames reach the engine.
struct Delivery {
  std::vector<uint32_t> cuts;  // every frame is cut before each of these rows that it has
  bool announced = true;       // by feedback_ready(), begin() and rows_ready()
  // The order in which the sensors deliver their next slices. After this list, they take turns with the rest.
  std::vector<size_t> turns;
};

class Rig {
 public:
  Rig(const EngineChoice& choice, const Scenario& scenario);

  Engine& engine() { return *engine_; }
  const Scenario& scenario() const { return active_->scenario; }

  // Throws unless every stage agrees with the reference.
  Outputs run(const Inputs& inputs, const Delivery& delivery = {});
  // Delivers the feedback and the first rows of each frame and no more.
  void abandon(const Inputs& inputs, uint32_t rows);

  // May be called on another thread, beside run(). The shapes must stay as they are.
  void stage(const Scenario& scenario);
  void adopt();
  // Drops what was staged, as the daemon does when the loop refuses a change.
  void discard();

 private:
  struct Generation {
    Scenario scenario;
    Parameters parameters;
    Array stored_matrix;
  };

  static std::unique_ptr<Generation> compiled(const Scenario& scenario, const Parameters* previous);
  void deliver_all(const Inputs& inputs, const Delivery& delivery);
  void deliver(const Inputs& inputs, size_t sensor, uint32_t first_row, uint32_t end_row, bool announced);
  void verify(const Outputs& outputs) const;

  const bool rounds_slopes_twice_;
  std::unique_ptr<Generation> active_, staged_;
  std::unique_ptr<Engine> engine_;
  // What was last written to the engine's buffers.
  Inputs written_;
};

// Runs this many random frames on every engine, and throws as Rig::run does.
void run_on_every_engine(Random& random, const Scenario& scenario, int frames);

// No calibration, thresholds or reference, and a matrix of ones at a gain of 1.
Scenario plain_scenario(const Shape& shape, size_t outputs);

}  // namespace aortc::test
