#include "simulator/arguments.hpp"

#include <spdlog/fmt/fmt.h>

#include "cli/flag_checks.hpp"
#include "transport/wiring.hpp"

namespace aortc::sim {
namespace {

struct NumberFlag {
  const char* name;
  double& value;
  Range range;
  const char* help;
};

std::vector<NumberFlag> flags_of(Conditions& conditions) {
  Weather& weather = conditions.weather;
  return {
      {"--seeing", weather.seeing_arcsec, kSeeingRange,
       "The seeing at 500 nm in arcseconds, about 0.1 m / r0"},
      {"--outer-scale", weather.outer_scale_m, {0.1, 1000}, "The outer scale of the turbulence in metres"},
      {"--wind", weather.wind_m_s, kWindRange, "The wind speed in metres a second"},
      {"--vibration-hz", conditions.vibration_hz, kVibrationHzRange, "The frequency of a vibration along x"},
      {"--vibration-um", conditions.vibration_um, kVibrationUmRange, "Its amplitude, in microns rms of tip"},
      {"--photons", conditions.photons, kPhotonsRange,
       "The mean number of photons for each lenslet and frame"},
      {"--read-noise", conditions.read_noise_e, {0, 1e6}, "The read noise in electrons rms"},
      {"--diameter", conditions.diameter_m, {0.01, 100}, "The telescope's diameter in metres"},
      {"--wavelength",
       conditions.wavelength_um,
       {0.1, 100},
       "The wavelength of the Strehl ratio and of a pyramid, in microns"},
      {"--modulation",
       conditions.modulation,
       {0, 100},
       "A pyramid's modulation radius, in wavelengths over the diameter"},
      {"--delay-frames", conditions.delay_frames, kDelayRange,
       "The frames from a command to the exposure that shows it, fractions included"},
      {"--shift-pitches", conditions.shift_pitches, kShiftRange,
       "How far each deformable mirror lies along x from where it was calibrated, in actuator pitches"},
  };
}

}  // namespace

void declare_conditions(Command& command, Conditions& conditions) {
  for (const NumberFlag& flag : flags_of(conditions)) command.option(flag.name, flag.value, flag.help);
  command.option("--async-frames", conditions.async_frames, "The frames in one exposure of an async sensor");
  command.option("--seed", conditions.seed, "Chooses the turbulence and the noise");
  command.only_if(
      {"--vibration-hz"},
      [&conditions] { return conditions.vibration_um > 0 || !conditions.script_file.empty(); },
      "with --vibration-um");
}

KeyUse simulator_key_use() {
  return {.loads_whole_file = true,
          .unused = {"name", "start", "state_dir", "deadline_us", "engine", "tuning", "cpu", "gpu",
                     "realtime", "controller", "safety", "control", "telemetry", "recorder"},
          .advice = "one of a camera or a mirror; give the loop's own keys to `aortc run`"};
}

void check_conditions(const Conditions& conditions) {
  Conditions copy = conditions;
  for (const NumberFlag& flag : flags_of(copy))
    check_range(flag.name, flag.value, flag.range.min, flag.range.max);
  check_count("--async-frames", conditions.async_frames, 1, 1'000'000);
}

Parameters compile_for_simulation(const Settings& settings) {
  Parameters parameters = compile(settings);
  const Wiring checked(settings);
  for (const SensorParameters& sensor : parameters.sensors) {
    if (sensor.slopes() > 0) continue;
    const std::string key = "sensors." + sensor.name;
    if (settings.text(key + ".type") == "pyramid")
      settings.fail(key + ".pupils",
                    "missing, expected pupils to put light in, or --bench and 28 x 28 pixels or more");
    settings.fail(key + ".subapertures",
                  "missing, expected boxes to put spots in, or --bench and 24 x 24 pixels or more");
  }
  return parameters;
}

std::string describe(const Parameters& parameters, const Conditions& conditions) {
  const Weather& weather = conditions.weather;
  return fmt::format(
      "Simulating a telescope of {} m with {} slopes and {} actuators at {:.5g} Hz\n"
      "Seeing {}\" (r0 {:.3g} m), outer scale {} m, wind {} m/s, {} photons a lenslet, read noise {} e{}{}",
      conditions.diameter_m, parameters.slopes(), parameters.actuators(),
      1e9 / static_cast<double>(parameters.period_ns), weather.seeing_arcsec, weather.r0_m(),
      weather.outer_scale_m, weather.wind_m_s, conditions.photons, conditions.read_noise_e,
      conditions.vibration_um > 0
          ? fmt::format(", a vibration of {} um at {} Hz", conditions.vibration_um, conditions.vibration_hz)
          : "",
      conditions.shift_pitches != 0 ? fmt::format("\nMirrors shifted by {} pitch", conditions.shift_pitches)
                                    : "");
}

}  // namespace aortc::sim
