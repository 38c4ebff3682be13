#pragma once

#include <memory>
#include <span>
#include <vector>

#include "pipeline/controller.hpp"
#include "pipeline/guard.hpp"
#include "tests/contract/engines.hpp"
#include "tests/contract/reference.hpp"

namespace aortc::test {

struct Outputs {
  std::vector<float> slopes, correction, command;
  uint32_t lit_boxes = 0;
};

bool same_bits(const Outputs& one, const Outputs& another);

// An engine, a Controller and a Guard, driven as a closed loop drives them, beside the reference.
class Rig {
 public:
  Rig(const EngineChoice& choice, const Scenario& scenario);

  Engine& engine() { return *engine_; }
  const Scenario& scenario() const { return active_->scenario; }

  // Throws unless every stage agrees with the reference. The frame is cut before each row in `cuts`.
  Outputs run(const Frame& frame, std::span<const uint32_t> cuts = {});
  // Delivers the first rows of a frame and no more.
  void abandon(const Frame& frame, uint32_t rows);

  // May be called on another thread, beside run(). The shape and the mirror must stay as they are.
  void stage(const Scenario& scenario);
  void adopt();

 private:
  struct Generation {
    Scenario scenario;
    Parameters parameters;
  };

  static std::unique_ptr<Generation> compiled(const Scenario& scenario);
  void deliver(const Frame& frame, uint32_t first_row, uint32_t end_row);
  void verify(const Frame& frame, const Outputs& outputs);

  std::unique_ptr<Generation> active_, staged_;
  std::unique_ptr<Engine> engine_;
  Controller controller_;
  Guard guard_;
  ReferenceLoop reference_;
};

}  // namespace aortc::test
