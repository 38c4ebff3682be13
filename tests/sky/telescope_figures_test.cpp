#include <cmath>

#include "tests/sky/synthetic_telescope.hpp"
#include "tests/support/catch.hpp"

namespace aortc::test {
namespace {

void check_telescope_figures(const nlohmann::json& report, const SyntheticTelescope& telescope) {
  INFO(report["r0_m"] << report["error_nm"] << report["strehl"]);
  REQUIRE(report["strehl"].is_number());
  const auto& truth = telescope.truth();
  CHECK(report["r0_m"].get<double>() == Approx(telescope.r0_m).epsilon(0.1));
  CHECK(report["error_nm"]["fitting"].get<double>() == Approx(truth.fitting_nm).epsilon(0.15));
  CHECK(report["error_nm"]["total"].get<double>() == Approx(truth.total_nm).epsilon(0.12));
  CHECK(report["strehl"].get<double>() == Approx(truth.strehl).margin(0.05));
}

bool has_no_telescope_figures(const nlohmann::json& report) {
  return report["residual_rms"].is_number() && report.at("r0_m").is_null() && report.at("strehl").is_null() &&
         report.at("error_nm").at("total").is_null();
}

}  // namespace

TEST_CASE("r0 and the Strehl ratio hold for any basis, mirror and outer scale") {
  const auto [name, design] = GENERATE(table<const char*, TelescopeDesign>({
      {"zonal", {.coupling = 0.1, .basis = BasisKind::zonal}},
      {"skewed", {.coupling = 0.35, .basis = BasisKind::skewed, .outer_scale_m = 100}},
      {"fewer modes", {.modes = 78, .outer_scale_m = 12, .wind_m_s = 25}},
      {"unlit corners", {.square_mirror = true, .basis = BasisKind::zonal, .ridge = 1e-4}},
      {"no map", {.has_map = false, .delay_frames = 1.5, .optical_gain = 0.5}},
  }));
  INFO(name);
  SyntheticTelescope telescope(design);
  check_telescope_figures(telescope.observe(6), telescope);
}

TEST_CASE("vibrations, static aberrations and noise do not pass for turbulence") {
  SyntheticTelescope telescope;
  telescope.noise_um = 0.15;
  telescope.vibrations = {{.mode = 1, .hz = 47, .rms = 0.8}, {.mode = 30, .hz = 20, .rms = 0.7}};
  telescope.aberration.assign(60, 0.5);
  const auto report = telescope.observe(6);
  check_telescope_figures(report, telescope);
  CHECK(report["seeing_arcsec"].get<double>() == Approx(0.1007 / telescope.r0_m).epsilon(0.1));
  CHECK(report["coherence_time_s"].get<double>() == Approx(0.314 * telescope.r0_m / 10).epsilon(0.15));
}

TEST_CASE("the noise in the budget is what a fainter star adds") {
  SyntheticTelescope bright, faint;
  faint.noise_um = 0.2;
  const auto before = bright.observe(3)["error_nm"], after = faint.observe(3)["error_nm"];
  const double added_nm =
      std::sqrt(std::pow(faint.truth().total_nm, 2) - std::pow(bright.truth().total_nm, 2));
  CHECK(after["noise"].get<double>() == Approx(added_nm).epsilon(0.15));
  CHECK(before["noise"].get<double>() < added_nm / 20);
  const auto& truth = bright.truth();
  const double temporal_nm = std::sqrt(std::pow(truth.total_nm, 2) - std::pow(truth.fitting_nm, 2));
  CHECK(before["temporal"].get<double>() == Approx(temporal_nm).epsilon(0.15));
}

TEST_CASE("r0 follows a doubling of the seeing within a few blocks") {
  SyntheticTelescope telescope({.wind_m_s = 25});
  telescope.r0_m = 0.1;
  telescope.observe(4);
  telescope.r0_m = 0.2;
  check_telescope_figures(telescope.observe(3), telescope);
}

TEST_CASE("the figures of the telescope are null where they cannot be known") {
  SECTION("no unit") {
    SyntheticTelescope telescope({.wind_m_s = 25});
    telescope.settings.erase("telescope.command_unit_m");
    CHECK(has_no_telescope_figures(telescope.observe(2)));
  }
  SECTION("no map, and actuators in an unusual order") {
    SyntheticTelescope telescope({.has_map = false, .serpentine = true, .wind_m_s = 25});
    CHECK(has_no_telescope_figures(telescope.observe(3)));
  }
  SECTION("too few modes to show the influence functions") {
    CHECK(has_no_telescope_figures(SyntheticTelescope({.coupling = 0.4, .modes = 40}).observe(4)));
  }
  SECTION("too little turbulence has blown by") {
    CHECK(has_no_telescope_figures(SyntheticTelescope({.wind_m_s = 1}).observe(1)));
  }
  SECTION("a saturated sensor") {
    CHECK(has_no_telescope_figures(SyntheticTelescope({.wind_m_s = 25, .optical_gain = 0.3}).observe(2)));
  }
  SECTION("an actuator that the loop drives in vain") {
    SyntheticTelescope telescope({.wind_m_s = 25});
    telescope.has_probe = false;
    telescope.silence(49);
    CHECK(has_no_telescope_figures(telescope.observe(2)));
  }
  SECTION("a lamp") {
    SyntheticTelescope telescope;
    telescope.r0_m = 1e9;
    CHECK(has_no_telescope_figures(telescope.observe(2)));
  }
}

}  // namespace aortc::test
