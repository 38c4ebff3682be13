// An engine under the integrator and a mirror's limits.
#include <algorithm>

#include "base/clock.hpp"
#include "daemon/loop/frame_cycle.hpp"
#include "tests/contract/rig.hpp"
#include "tests/support/catch.hpp"

namespace aortc::test {
namespace {

struct Integrator {
  double gain, leak, offset, min, max, step;
};

Scenario with_gain(Scenario scenario, double gain) {
  std::ranges::fill(scenario.law.gain, static_cast<float>(gain));
  std::ranges::fill(scenario.law.limit, HUGE_VALF);
  return scenario;
}

Parameters integrator_parameters(const Scenario& scenario, const Integrator& law) {
  Settings settings = settings_of(scenario);
  settings.set("reconstructor.matrix", scenario.law.matrix);
  settings.set("controller.gain", law.gain);
  settings.set("controller.leak", law.leak);
  settings.add_entry("mirrors", "dm");
  settings.set("mirrors.dm.actuators", static_cast<double>(scenario.law.shape.outputs));
  settings.set("mirrors.dm.offset", law.offset);
  settings.set("mirrors.dm.limits.min", law.min);
  settings.set("mirrors.dm.limits.max", law.max);
  settings.set("mirrors.dm.limits.step", law.step);
  return compile(settings);
}

class ClosedLoop {
 public:
  ClosedLoop(const EngineChoice& choice, const Scenario& scenario, const Integrator& law)
      : parameters_(integrator_parameters(scenario, law)),
        rig_(choice, with_gain(scenario, law.gain)),
        corrector_(parameters_, std::vector(parameters_.actuators(), static_cast<float>(law.offset))) {
    corrector_.close(parameters_.all_mirrors());
  }

  // The command takes the place of the correction in the result.
  Outputs run(Inputs inputs) {
    inputs.carry.resize(parameters_.actuators());
    corrector_.prepare({.carry = inputs.carry});
    Outputs outputs = rig_.run(inputs);
    const MirrorSet all = parameters_.all_mirrors();
    const bool finite = std::ranges::all_of(outputs.correction, fits_float32);
    corrector_.move(all, kMillisecondNs, finite ? all : MirrorSet(), outputs.correction);
    corrector_.conclude();
    EngineSideProducts sides(rig_.engine(), 0);
    REQUIRE(corrector_.update_law(
        0, {.carry = inputs.carry, .correction = outputs.correction, .products = outputs.products}, sides));
    copy_values(corrector_.command(0), outputs.correction.data());
    return outputs;
  }

 private:
  Parameters parameters_;
  Rig rig_;
  Corrector corrector_;
};

}  // namespace

TEST_CASE("a leaky integrator with limits follows the reference") {
  Random random(13);
  const Scenario scenario = random_scenario(random, shapes_of_every_kind(random), {31});
  const Integrator law{.gain = 0.05, .leak = 0.1, .offset = 0.125, .min = -0.75, .max = 1, .step = 0.5};
  for (const auto& choice : engines()) {
    ClosedLoop loop(choice, scenario, law);
    std::vector<double> commands(scenario.law.shape.outputs, law.offset);
    for (int frame = 0; frame < 8; ++frame) {
      const Outputs outputs = loop.run(random_inputs(random, scenario));
      for (size_t at = 0; at < commands.size(); ++at) {
        CAPTURE(choice.label, frame, at);
        double& command = commands[at];
        const double wanted =
            law.offset + (1 - law.leak) * (command - law.offset) - law.gain * outputs.products[at];
        command =
            std::clamp(wanted, std::max(law.min, command - law.step), std::min(law.max, command + law.step));
        REQUIRE(std::abs(outputs.correction[at] - command) < kTolerance);
      }
    }
  }
}

TEST_CASE("neither a limit nor a non-finite product winds the integrator up", "[small]") {
  Scenario scenario =
      plain_scenario({.type = "vector", .width = 2, .height = 1, .dtype = DataType::float32}, 1);
  const std::vector<std::pair<Frame, float>> commands{
      {{-1, 0}, 0.75},       {{-1, 0}, 1},    {{-1, 0}, 1},       {{0.125, 0}, 0.875},
      {{3e38, 3e38}, 0.875}, {{1, 0}, 0.375}, {{0.125, 0}, 0.25}, {{1, 0}, -0.25},
      {{1, 0}, -0.5},        {{1, 0}, -0.5},  {{-1, 0}, 0}};
  for (const auto& choice : engines()) {
    CAPTURE(choice.label);
    ClosedLoop loop(choice, scenario,
                    {.gain = 1, .leak = 0, .offset = 0.25, .min = -0.5, .max = 1, .step = 0.5});
    for (const auto& [frame, command] : commands)
      CHECK(loop.run({{frame}}).correction == std::vector{command});
  }
}

}  // namespace aortc::test
