#include "simulator/interaction.hpp"

#include "pipeline/cpu/cpu_engine.hpp"

namespace aortc::sim {
namespace {

constexpr float kPokeUm = 0.2F;

std::vector<float> slopes_under(std::span<const float> command_um, Instrument& instrument, Engine& engine) {
  Wavefront wavefront(instrument.pupil.nodes());
  instrument.reflect(command_um, wavefront);
  const EngineBuffers& buffers = engine.buffers();
  for (size_t sensor = 0; sensor < instrument.cameras.size(); ++sensor) {
    engine.begin(sensor);
    copy_values(std::as_bytes(instrument.cameras[sensor].mean_counts(wavefront)),
                buffers.frames[sensor].data());
  }
  if (!engine.finish(INT64_MAX) || !engine.collect(INT64_MAX)) throw std::runtime_error("the engine failed");
  std::vector<float> slopes(buffers.slopes.begin(), buffers.slopes.end());
  engine.rearm();
  return slopes;
}

}  // namespace

Response measure_response(Settings settings, const Conditions& conditions) {
  for (const auto& name : settings.names("sensors")) {
    settings.set("sensors." + name + ".frame.dtype", std::string("float32"));
    settings.erase("sensors." + name + ".reference");
  }
  const Parameters parameters = compile(settings);
  const size_t actuators = parameters.actuators();
  if (actuators == 0) settings.fail("mirrors", "missing, expected a mirror to calibrate");
  Instrument instrument(settings, parameters, conditions);
  const auto engine = make_cpu_engine(parameters, {});

  std::vector<float> command_um = instrument.flat_um();
  std::vector<float> interaction(parameters.slopes() * actuators);
  for (size_t actuator = 0; actuator < actuators; ++actuator) {
    const float flat_um = command_um[actuator];
    for (const float poke_um : {kPokeUm, -kPokeUm}) {
      command_um[actuator] = flat_um + poke_um;
      const auto slopes = slopes_under(command_um, instrument, *engine);
      for (size_t at = 0; at < slopes.size(); ++at)
        interaction[at * actuators + actuator] += slopes[at] / (2 * poke_um);
    }
    command_um[actuator] = flat_um;
  }
  return {slopes_under(command_um, instrument, *engine),
          Array::from({parameters.slopes(), actuators}, std::move(interaction))};
}

}  // namespace aortc::sim
