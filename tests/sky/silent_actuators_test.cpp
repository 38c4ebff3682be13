#include "tests/sky/synthetic_telescope.hpp"
#include "tests/support/catch.hpp"

namespace aortc::test {
namespace {

nlohmann::json listed(std::initializer_list<int> actuators) {
  auto list = nlohmann::json::array();
  for (const int actuator : actuators) list.push_back({{"mirror", "dm"}, {"actuator", actuator}});
  return list;
}

}  // namespace

TEST_CASE("silent actuators are found, and their neighbours are not blamed") {
  const auto [name, design, blocks] = GENERATE(table<const char*, TelescopeDesign, int>({
      {"zonal", {.basis = BasisKind::zonal, .delay_frames = 1}, 4},
      {"skewed", {.has_map = false, .basis = BasisKind::skewed, .delay_frames = 2.5, .optical_gain = 0.5}, 4},
      {"fewer modes", {.modes = 45}, 10},
  }));
  INFO(name);
  SyntheticTelescope telescope(design);
  telescope.noise_um = 0.02;
  telescope.silence(30);
  telescope.silence(60);
  CHECK(telescope.observe(blocks)["silent_actuators"] == listed({30, 60}));
}

TEST_CASE("a healthy loop has no silent actuator, although its edge is unlit and damped") {
  const auto [name, design] = GENERATE(table<const char*, TelescopeDesign>({
      {"zonal", {.square_mirror = true, .basis = BasisKind::zonal, .ridge = 1e-4}},
      {"strongly damped", {.square_mirror = true, .basis = BasisKind::zonal, .ridge = 3e-2}},
      {"fewer modes", {.square_mirror = true, .modes = 66, .ridge = 3e-3}},
  }));
  INFO(name);
  SyntheticTelescope telescope(design);
  telescope.noise_um = 0.02;
  for (int block = 0; block < 6; ++block) CHECK(telescope.observe(1)["silent_actuators"] == listed({}));
}

TEST_CASE("an actuator that is configured as dead is not reported") {
  SyntheticTelescope telescope({.basis = BasisKind::zonal});
  std::vector<float> dead(97);
  dead[30] = 1;
  telescope.settings.set("mirrors.dm.dead", Array::from({97}, dead));
  telescope.silence(30);
  telescope.silence(60);
  CHECK(telescope.observe(4)["silent_actuators"] == listed({60}));
}

TEST_CASE("silent actuators are unknown without a probe") {
  SyntheticTelescope telescope({.modes = 10});
  telescope.has_probe = false;
  CHECK(telescope.observe(1).at("silent_actuators").is_null());
}

}  // namespace aortc::test
