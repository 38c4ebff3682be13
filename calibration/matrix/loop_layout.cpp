#include "calibration/matrix/loop_layout.hpp"

#include "cli/reduced_settings.hpp"
#include "pipeline/mirror/actuator_map.hpp"
#include "pipeline/sensor/sensor_parameters.hpp"

namespace aortc::calibration {
namespace {

MirrorLayout configured_mirror(const ActuatorMap& map, const Coupling& coupling) {
  MirrorLayout layout{.mapped = map.given()};
  const uint32_t width = std::max(map.width(), 1U);
  for (const uint32_t pixel : map.pixels()) {
    const uint32_t row = pixel / width;
    layout.actuators.emplace_back(
        ActuatorPlace{static_cast<double>(pixel % width), static_cast<double>(row)});
  }
  for (const uint32_t dead : coupling.dead()) layout.actuators[dead].reset();
  return layout;
}

}  // namespace

LoopLayout loop_layout(const Settings& settings) {
  LoopLayout layout;
  for (const auto& name : settings.names("sensors"))
    layout.size.slopes += compile_sensor(settings, name, layout.size.slopes).slopes();
  for (const auto& name : settings.names("mirrors")) {
    const std::string key = "mirrors." + name;
    const ActuatorMap map(settings, key);
    layout.mirrors.push_back(configured_mirror(map, layout.couplings.emplace_back(settings, key, map)));
    layout.size.actuators += layout.mirrors.back().actuators.size();
    if (!map.given() || settings.names("mirrors").size() > 1) continue;
    layout.size.map = {.shape = {map.height(), map.width()}, .is_only_for_images = true};
    for (const uint32_t pixel : map.pixels())
      layout.size.map.places.push_back(pixel == ActuatorMap::kNowhere ? kNoPlace : pixel);
  }
  return layout;
}

LoopLayout loop_layout(const ConfigArguments& config) {
  return loop_layout(load_uncalibrated(config, {".dark", ".reference"}));
}

KeyUse layout_key_use() {
  return {.loads_whole_file = true,
          .used = {"sensors.*", "mirrors.*"},
          .unused = {"*", "*.*.source", "*.*.sink", "*.*.dark", "*.*.reference", "*.*.limits"},
          .advice = "one that shapes a sensor or a mirror; leave it out"};
}

}  // namespace aortc::calibration
