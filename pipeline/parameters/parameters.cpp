#include "pipeline/parameters/parameters.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "base/clock.hpp"
#include "config/settings.hpp"
#include "pipeline/control/plugin.hpp"
#include "pipeline/parameters/same_section.hpp"

namespace aortc {
namespace {

void add_timing(const Settings& settings, Parameters& parameters) {
  if (settings.has("rate_hz")) parameters.period_ns = seconds_to_ns(1 / settings.number("rate_hz"));
  parameters.deadline_ns = settings.has("deadline_us") ? seconds_to_ns(settings.number("deadline_us") * 1e-6)
                                                       : parameters.period_ns;
}

SafetyParameters compile_safety(const Settings& settings, int64_t period_ns) {
  // One actuator is a large part of a small mirror, so it counts only where the user has set the fraction.
  const auto share = [&](const char* key) {
    return ActuatorShare{settings.number_or_none(key).value_or(1), settings.has(key) ? 1U : 2U};
  };
  SafetyParameters safety{.ramp_ns = seconds_to_ns(settings.number("safety.ramp_s")),
                          .frame_timeout_ns = seconds_to_ns(settings.number("safety.frame_timeout_s")),
                          .hold_ns = seconds_to_ns(settings.number("safety.hold_s")),
                          .resume_frames = settings.integer("safety.resume_frames"),
                          .min_lit = settings.number("safety.min_lit"),
                          .max_saturated = share("safety.max_saturated"),
                          .max_swinging = share("safety.max_swinging"),
                          .min_flux_ratio = settings.number_or_none("safety.min_flux_ratio"),
                          .frozen_frames = settings.number_or_none("safety.frozen_frames"),
                          .max_growth = settings.number_or_none("safety.max_growth")};
  if (const auto periods = settings.number_or_none("safety.stale_periods"))
    safety.stale_ns =
        std::max<int64_t>(std::llround(*periods * static_cast<double>(period_ns)), 10 * kMillisecondNs);
  if (const auto seconds = settings.number_or_none("safety.slow_mirror_s"))
    safety.slow_mirror_ns = seconds_to_ns(*seconds);
  return safety;
}

SyncParameters compile_sync(const Settings& settings, const std::string& key, const Parameters& parameters) {
  using enum SyncParameters::Kind;
  if (parameters.syncs.empty())
    settings.refuse_if_given(key + ".sync", "a later sensor: the first paces the loop");
  const std::string kind = settings.text(key + ".sync");
  SyncParameters sync{kind == "frame"  ? frame
                      : kind == "time" ? time
                                       : async,
                      settings.flag(key + ".reuse"), parameters.safety.frame_timeout_ns};
  if (sync.kind != async) {
    for (const char* own : {".reuse", ".max_age_s"}) settings.refuse_if_given(key + own, "sync: async");
  }
  if (settings.has(key + ".max_age_s")) sync.max_age_ns = seconds_to_ns(settings.number(key + ".max_age_s"));
  return sync;
}

// Whether `previous` was compiled with this entry at this index of the list, and with the same keys for it.
bool is_unchanged(const Settings& settings, const Parameters& previous, const std::string& list,
                  const std::string& name, size_t index) {
  if (!previous.compiled_from) return false;
  const auto names = previous.compiled_from->names(list);
  return index < names.size() && names[index] == name &&
         same_section(settings, *previous.compiled_from, list + "." + name);
}

void add_sensors(const Settings& settings, const Parameters& previous, Parameters& parameters) {
  if (!settings.has("sensors")) settings.fail("sensors", "found 0 sensors, expected at least one");
  for (const auto& name : settings.names("sensors")) {
    const size_t at = parameters.sensors.size();
    // Besides its own keys, a sensor depends on how many slopes come before it.
    if (is_unchanged(settings, previous, "sensors", name, at) &&
        previous.sensors[at].layout.first_x == parameters.slopes()) {
      parameters.sensors.push_back_shared(previous.sensors, at);
    } else {
      parameters.sensors.push_back(compile_sensor(settings, name, parameters.slopes()));
    }
    const SensorParameters& sensor = parameters.sensors.back();
    parameters.reference.insert(parameters.reference.end(), sensor.reference.begin(), sensor.reference.end());
    if (parameters.slopes() > kMaxSlopes) {
      settings.fail("sensors." + name,
                    fmt::format("found {} slopes with this sensor, expected at most {} in all",
                                parameters.slopes(), kMaxSlopes));
    }
    parameters.syncs.push_back(compile_sync(settings, "sensors." + name, parameters));
  }
}

void add_mirrors(const Settings& settings, const Parameters& previous, Parameters& parameters) {
  for (const auto& name : settings.names("mirrors")) {
    const size_t at = parameters.mirrors.size();
    if (is_unchanged(settings, previous, "mirrors", name, at) &&
        can_keep_mirror(settings, previous.mirrors[at], parameters.actuators())) {
      parameters.mirrors.push_back_shared(previous.mirrors, at);
    } else {
      parameters.mirrors.push_back(compile_mirror(settings, name, parameters.actuators()));
    }
  }
}

bool has_reconstructor(const Settings& settings) {
  return settings.has("reconstructor.matrix") || settings.has("reconstructor.modes_to_commands");
}

void add_offloads(const Settings& settings, Parameters& parameters) {
  for (const auto& name : settings.names("offloads")) {
    parameters.offloads.push_back(compile_offload(settings, name, parameters.mirrors, parameters.offloads));
  }
}

}  // namespace

size_t Parameters::fluxes() const {
  size_t count = 0;
  for (const auto& sensor : sensors) count += sensor.fluxes();
  return count;
}

std::vector<float> Parameters::joined(std::vector<float> MirrorParameters::*shape) const {
  std::vector<float> all;
  for (const auto& mirror : mirrors) all.insert(all.end(), (mirror.*shape).begin(), (mirror.*shape).end());
  return all;
}

bool Parameters::same_shape(const Parameters& other) const {
  return control.same_shape(other.control) &&
         std::ranges::equal(sensors, other.sensors, &SensorParameters::same_shape);
}

std::optional<std::string> Parameters::rewired_by(const Parameters& other) const {
  for (size_t at = 0; at < mirrors.size(); ++at) {
    if (mirrors[at].wire != other.mirrors[at].wire) return "mirrors." + mirrors[at].name + ".map";
  }
  for (size_t at = 0; at < offloads.size(); ++at) {
    if (offloads[at].outputs() != other.offloads[at].outputs())
      return "offloads." + offloads[at].name + ".matrix";
  }
  return std::nullopt;
}

Parameters compile(const Settings& settings, const Parameters* previous) {
  const Parameters none;
  const Parameters& before = previous != nullptr ? *previous : none;
  check_plugin_keys(settings);
  Parameters parameters{.plugin_library = before.plugin_library,
                        .compiled_from = std::make_shared<const Settings>(settings)};
  add_timing(settings, parameters);
  parameters.safety = compile_safety(settings, parameters.period_ns);
  add_sensors(settings, before, parameters);
  add_mirrors(settings, before, parameters);
  if (has_reconstructor(settings)) {
    parameters.control = compile_control(settings, parameters.slopes(), parameters.mirrors, before.control,
                                         parameters.plugin_library.get());
  }
  add_offloads(settings, parameters);
  return parameters;
}

Parameters compile_with_plugin(const Settings& settings, std::shared_ptr<const PluginLibrary> library) {
  const Parameters only_library{.plugin_library = std::move(library)};
  return compile(settings, &only_library);
}

Parameters compile_loading_plugin(const Settings& settings) {
  check_plugin_keys(settings);
  if (!settings.has(kPluginLibraryKey)) return compile(settings);
  return compile_with_plugin(settings, load_plugin_library(settings.text(kPluginLibraryKey), settings));
}

void check_without_algebra(const Settings& settings) {
  check_plugin_keys(settings);
  Parameters parameters;
  add_sensors(settings, {}, parameters);
  add_mirrors(settings, {}, parameters);
  if (has_reconstructor(settings)) check_control_keys(settings, parameters.slopes(), parameters.mirrors);
  add_offloads(settings, parameters);
}

}  // namespace aortc
