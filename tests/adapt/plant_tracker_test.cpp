#include "adapt/fit/plant_tracker.hpp"

#include <array>
#include <random>

#include "adapt/fit/integrator_fit.hpp"
#include "tests/support/catch.hpp"

namespace aortc::adapt {
namespace {

constexpr size_t kModes = 48, kFrames = 2048;
constexpr double kLoopGain = 0.25, kOpticalGain = 0.5, kProbeSize = 0.032;

// A loop with 3.5 frames of delay whose sensor has a noise of 1, which all but hides the probe.
ModalBlock faint_block(std::mt19937& random) {
  ModalBlock block{.modes = kModes, .frames = kFrames, .runs = {{0, kFrames}}};
  std::normal_distribution normal;
  for (size_t mode = 0; mode < kModes; ++mode) {
    std::array<double, 4> commands{};  // the newest first
    double turbulence = 0;
    for (size_t frame = 0; frame < kFrames; ++frame) {
      turbulence = 0.999 * turbulence + 0.2 * normal(random);
      const double sensed = kOpticalGain * (turbulence + (commands[2] + commands[3]) / 2) + normal(random);
      const double probe = random() % 2 == 0 ? kProbeSize : -kProbeSize;
      commands = {commands[0] - kLoopGain * sensed + probe, commands[0], commands[1], commands[2]};
      block.sensed.push_back(static_cast<float>(sensed));
      block.applied.push_back(static_cast<float>(commands[0]));
      block.probe.push_back(static_cast<float>(probe));
    }
  }
  return block;
}

TEST_CASE("faint evidence for the plant adds up, however wrong the first guess is") {
  const std::vector laws(kModes, integrator(kLoopGain, 0));
  for (unsigned seed = 0; seed < 8; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    PlantTracker tracker(kModes, {.delay_frames = 2, .optical_gain = 1});
    for (int block = 0; block < 12; ++block) tracker.update(faint_block(random), laws, 1);
    REQUIRE(tracker.knows_delay());
    CHECK(std::abs(tracker.delay_frames() - 3.5) < 0.25);
    size_t known_modes = 0;
    for (size_t mode = 0; mode < kModes; ++mode) known_modes += tracker.knows(mode);
    CHECK(known_modes >= kModes / 4);
  }
}

}  // namespace
}  // namespace aortc::adapt
