#include "adapt/sky/sky_watch.hpp"

#include <cmath>

#include "adapt/sky/actuator_watch.hpp"
#include "adapt/sky/figures.hpp"
#include "adapt/sky/telescope_figures.hpp"

namespace aortc::adapt {
namespace {

using nlohmann::json;

constexpr Eigen::Index kMostFrequencies = 256;

json unknown_sky() {
  json fields;
  for (const char* name : {"residual_rms", "lines", "r0_m", "seeing_arcsec", "coherence_time_s", "strehl"})
    fields[name] = nullptr;
  for (const char* name : {"open", "closed"}) fields["variances"][name] = nullptr;
  for (const char* name : {"hz", "open", "closed"}) fields["psd"][name] = nullptr;
  for (const char* name : {"fitting", "temporal", "noise", "total"}) fields["error_nm"][name] = nullptr;
  return fields;
}

Eigen::VectorXd mean_squares(const Eigen::MatrixXf& series) {
  return series.colwise().squaredNorm().cast<double>() / static_cast<double>(series.rows());
}

void report_variances(const LoopSeries& series, const ModalErrors& errors, json& fields) {
  Eigen::VectorXd open = (mean_squares(series.open) - errors.sensor_noise).cwiseMax(0);
  Eigen::VectorXd closed = (errors.sensed - errors.sensor_noise).cwiseMax(0);
  for (Eigen::Index mode = 0; mode < open.size(); ++mode) {
    if (!series.usable[mode]) open[mode] = closed[mode] = NAN;
  }
  fields["variances"] = {{"open", figures(open)}, {"closed", figures(closed)}};
  fields["residual_rms"] = figure(std::sqrt(closed.sum()));
}

// The means of equal groups of the bins above 0 Hz.
Eigen::VectorXd grouped(const Eigen::VectorXd& by_bin) {
  const Eigen::Index bins = by_bin.size() - 1, groups = std::min(bins, kMostFrequencies);
  return by_bin.tail(bins).reshaped(bins / groups, groups).colwise().mean();
}

json psd_of(const Eigen::MatrixXf& open, const Eigen::MatrixXf& closed, double rate_hz) {
  const double bin_hz = rate_hz / 2 / static_cast<double>(open.rows() - 1);
  return {{"hz", figures(grouped(Eigen::VectorXd::LinSpaced(open.rows(), 0, rate_hz / 2)))},
          {"open", figures(grouped(open.rowwise().sum().cast<double>() / bin_hz))},
          {"closed", figures(grouped(closed.rowwise().sum().cast<double>() / bin_hz))}};
}

json list_of(std::span<const VibrationLine> lines, double rate_hz) {
  auto list = json::array();
  for (const VibrationLine& line : lines) {
    list.push_back({{"hz", figure(line.cycles_per_frame * rate_hz)},
                    {"mode", line.mode},
                    {"open_rms", figure(std::sqrt(line.open_variance))},
                    {"closed_rms", figure(std::sqrt(line.closed_variance))}});
  }
  return list;
}

}  // namespace

struct SkyWatch::State {
  explicit State(const Settings& settings)
      : rate_hz(settings.has("rate_hz") ? settings.number("rate_hz") : NAN),
        wavelength_m(settings.number("telescope.wavelength_m")),
        space(settings),
        telescope(settings, space),
        actuators(settings, space) {
    space.finish_setup();
  }

  void report_turbulence(const SkyInput& input, json& fields);

  double rate_hz, wavelength_m;
  ControlSpace space;
  LineFinder line_finder;
  TelescopeFigures telescope;
  ActuatorWatch actuators;
};

void SkyWatch::State::report_turbulence(const SkyInput& input, json& fields) {
  const LoopSeries series(input);
  const auto segments = Segments::within(series.runs);
  if (!segments) return;
  const Eigen::MatrixXf open = power_spectra(series.open, *segments);
  const Eigen::MatrixXf closed = power_spectra(series.closed, *segments);

  // The loop colours the noise in the residual, but the pseudo-open-loop data has it as it was.
  ModalErrors errors{.sensed = mean_squares(series.closed), .sensor_noise = Eigen::VectorXd(open.cols())};
  for (Eigen::Index mode = 0; mode < open.cols(); ++mode)
    errors.sensor_noise[mode] = white_noise_of(open.col(mode));
  errors.propagated_noise = errors.sensor_noise.cwiseProduct(
      Eigen::Map<const Eigen::VectorXd>(input.noise_gains.data(), open.cols()));
  report_variances(series, errors, fields);
  if (!std::ranges::all_of(series.usable, std::identity())) return;

  const auto lines = line_finder.find(open, closed, space.mode_sizes());
  if (std::isfinite(rate_hz)) {
    fields["psd"] = psd_of(open, closed, rate_hz);
    fields["lines"] = list_of(lines, rate_hz);
  }
  errors.optical_gain = mean_optical_gain(input.plants);
  telescope.report({series, *segments, lines}, errors, rate_hz, fields);
}

SkyWatch::SkyWatch(const Settings& settings) : state_(std::make_unique<State>(settings)) {}
SkyWatch::~SkyWatch() = default;

json SkyWatch::report(const SkyInput& input) {
  json fields = unknown_sky();
  fields["wavelength_m"] = state_->wavelength_m;
  state_->report_turbulence(input, fields);
  state_->actuators.add(input);
  fields["silent_actuators"] = state_->actuators.silent_actuators();
  return fields;
}

}  // namespace aortc::adapt
