#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>

#include "tests/sky/synthetic_telescope.hpp"
#include "tests/support/catch.hpp"

namespace aortc::test {
namespace {

double sum_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

void check_variances(const nlohmann::json& report, const SyntheticTelescope& telescope) {
  const auto& truth = telescope.truth();
  for (size_t mode = 1; mode < telescope.modes(); ++mode) {
    INFO("mode " << mode);
    CHECK(report["variances"]["open"][mode].get<double>() == Approx(truth.open[mode]).epsilon(0.15));
    CHECK(report["variances"]["closed"][mode].get<double>() == Approx(truth.closed[mode]).epsilon(0.5));
  }
  CHECK(report["residual_rms"].get<double>() == Approx(std::sqrt(sum_of(truth.closed))).epsilon(0.04));
}

}  // namespace

TEST_CASE("the variances leave out the sensor's noise, the optical gain and a held shape") {
  SyntheticTelescope telescope({.modes = 20, .delay_frames = 2.4, .optical_gain = 0.6});
  telescope.noise_um = 0.15;
  telescope.held = {0, 0, 0, 1, -2};
  check_variances(telescope.observe(1), telescope);
}

TEST_CASE("lost frames change neither the variances nor the lines") {
  SyntheticTelescope telescope({.modes = 20});
  telescope.noise_um = 0.1;
  telescope.vibrations = {{.mode = 2, .hz = 120, .rms = 1}};
  // Turning the block about a frame leaves a jump there, as a gap does.
  telescope.damage = [](adapt::ModalBlock& block) {
    for (auto* series : {&block.sensed, &block.applied, &block.probe}) {
      for (auto first = series->begin(); first != series->end(); first += SyntheticTelescope::kFrames)
        std::rotate(first, first + 700, first + SyntheticTelescope::kFrames);
    }
    block.runs = {{0, 2}, {2, 598}, {600, 748}, {1348, 700}};
  };
  const auto report = telescope.observe(1);
  check_variances(report, telescope);
  REQUIRE(report["lines"].size() == 1);
  CHECK(report["lines"][0]["hz"].get<double>() == Approx(120).margin(0.5));
}

TEST_CASE("the spectra end at the noise's density, and hold a line's variance at its frequency") {
  SyntheticTelescope telescope({.modes = 20, .optical_gain = 0.5});
  telescope.noise_um = 0.1;
  telescope.vibrations = {{.mode = 1, .hz = 200, .rms = 2}};
  const auto psd = telescope.observe(1)["psd"];
  const std::vector<double> hz = psd["hz"], open = psd["open"], closed = psd["closed"];
  REQUIRE(hz.size() == 256);
  double high_density = 0, line_variance = 0;
  for (size_t at = 0; at < hz.size(); ++at) {
    if (at >= 200) high_density += open[at] / 56;
    if (std::abs(hz[at] - 200) < 5) line_variance += open[at] * 500 / 256;
  }
  CHECK(high_density == Approx(20 * 0.1 * 0.1 / 500).epsilon(0.05));
  CHECK(line_variance == Approx(4).epsilon(0.02));
  CHECK(closed[0] < open[0] / 100);
}

TEST_CASE("lines are listed strongest first, with what the integrator leaves of them") {
  SyntheticTelescope telescope({.modes = 40});
  telescope.noise_um = 0.02;
  telescope.vibrations = {{.mode = 7, .hz = 311.6, .rms = 0.1}, {.mode = 1, .hz = 47.3, .rms = 0.8}};
  const auto lines = telescope.observe(1)["lines"];
  REQUIRE(lines.size() == 2);
  for (size_t at = 0; at < 2; ++at) {
    const Vibration& truth = telescope.vibrations[1 - at];
    const auto delay = std::polar(1.0, -2 * std::numbers::pi * truth.hz / SyntheticTelescope::kRateHz);
    const double rejection =
        1 / std::abs(1.0 + SyntheticTelescope::kGain * delay * delay / (1.0 - 0.995 * delay));
    CHECK(lines[at]["hz"].get<double>() == Approx(truth.hz).margin(0.2));
    CHECK(lines[at]["mode"] == truth.mode);
    CHECK(lines[at]["open_rms"].get<double>() == Approx(truth.rms).epsilon(0.05));
    CHECK(lines[at]["closed_rms"].get<double>() == Approx(rejection * truth.rms).epsilon(0.05));
  }
}

TEST_CASE("frozen flow has no lines") {
  SyntheticTelescope telescope({.modes = 40, .wind_m_s = GENERATE(5.0, 25.0)});
  telescope.noise_um = 0.02;
  for (int block = 0; block < 6; ++block) CHECK(telescope.observe(1)["lines"] == nlohmann::json::array());
}

TEST_CASE("what a block cannot show is null") {
  SyntheticTelescope telescope({.modes = 10});
  SECTION("runs too short for a spectrum") {
    telescope.damage = [](adapt::ModalBlock& block) {
      block.runs.clear();
      for (size_t first = 0; first < block.frames; first += 4) block.runs.push_back({first, 4});
    };
    const auto report = telescope.observe(1);
    for (const auto& value : {report.at("residual_rms"), report.at("lines"), report.at("psd").at("open")})
      CHECK(value.is_null());
  }
  SECTION("a value that is not finite") {
    telescope.damage = [](adapt::ModalBlock& block) { block.sensed[3 * block.frames + 100] = NAN; };
    const auto report = telescope.observe(1);
    CHECK(report["variances"]["closed"][2].is_number());
    CHECK(report["variances"]["closed"][3].is_null());
    CHECK(report.at("residual_rms").is_null());
  }
  SECTION("no rate") {
    telescope.settings.erase("rate_hz");
    const auto report = telescope.observe(1);
    CHECK(report.at("lines").is_null());
    CHECK(report["residual_rms"].is_number());
  }
}

TEST_CASE("figures have four significant digits") {
  SyntheticTelescope telescope({.modes = 10});
  const auto report = telescope.observe(1);
  for (const auto& value : report["variances"]["closed"]) CHECK(value.dump().size() <= sizeof("0.0001234"));
}

}  // namespace aortc::test
