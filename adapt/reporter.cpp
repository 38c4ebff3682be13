#include "adapt/reporter.hpp"

#include <spdlog/fmt/fmt.h>
#include <spdlog/spdlog.h>

#include <numeric>

#include "adapt/sky/figures.hpp"

namespace aortc::adapt {
namespace {

using Json = nlohmann::json;

// A prime, so that no swing of the mirror can hide between the samples.
constexpr uint32_t kSampleEveryFrames = 17;

std::vector<std::string> command_topics(const Settings& settings) {
  std::vector<std::string> topics;
  for (const std::string& name : settings.names("mirrors")) topics.push_back("commands." + name);
  return topics;
}

double stroke_used(const MirrorParameters& mirror, std::span<const float> command) {
  double most = 0;
  for (size_t at = 0; at < std::min(command.size(), mirror.actuators); ++at) {
    const double low = mirror.min[at], high = mirror.max[at];
    if (high > low) most = std::max(most, std::abs(2 * command[at] - low - high) / (high - low));
  }
  return most;
}

Json figures_of_adapt(const Refit& refit) {
  const Proposal& proposal = refit.proposal;
  std::string laws;
  std::vector<double> gains, optical_gains;
  for (const ModeLaw& law : proposal.laws) {
    laws += static_cast<char>(law.kind);
    gains.push_back(law.numerator[0]);
  }
  for (const ModePlant& plant : proposal.plants) optical_gains.push_back(plant.optical_gain);
  const Series& ncpa = refit.situation.ncpa_modes;
  const Comparison& comparison = proposal.comparison;
  Json report{
      {"adapt",
       {{"laws", laws}, {"gains", figures(gains)}, {"improvement", nullptr}, {"ncpa_share", nullptr}}},
      {"delay_frames", nullptr},
      {"optical_gain", nullptr},
      {"optical_gains", nullptr}};
  if (!ncpa.isZero(0))
    report["adapt"]["ncpa_share"] =
        figure(std::clamp(proposal.held_modes.dot(ncpa) / ncpa.squaredNorm(), 0.0, 1.0));
  if (comparison.as_run > 0)
    report["adapt"]["improvement"] = figure(comparison.single_gains.minCoeff() / comparison.as_run);
  if (proposal.known_modes == 0) return report;
  report.update({{"delay_frames", figure(proposal.plants[0].delay_frames)},
                 {"optical_gain", figure(mean_optical_gain(proposal.plants))},
                 {"optical_gains", figures(optical_gains)}});
  return report;
}

}  // namespace

Reporter::Reporter(const LiveLoop& loop, const Settings& settings)
    : loop_(loop),
      settings_(settings),
      mirrors_(compile_mirrors(settings)),
      commands_(loop, command_topics(settings), kSampleEveryFrames),
      strokes_used_(mirrors_.size()) {
  for (const std::string& name : settings.names("sensors"))
    fluxes_.emplace_back(loop, std::vector{"slopes.flux." + name}, kSampleEveryFrames);
  mean_fluxes_.resize(fluxes_.size());
}

void Reporter::note_changes(const std::vector<std::string>& keys) {
  bool mirrors_changed = false;
  for (const std::string& key : keys) {
    // A script may set offsets, a disturbance or a reference many times a second.
    if (key.find(".offset") != std::string::npos || key.find(".disturbance") != std::string::npos) continue;
    mirrors_changed = mirrors_changed || key.starts_with("mirrors.");
    sky_is_outdated_ = sky_is_outdated_ || mirrors_changed || key.starts_with("telescope.") ||
                       key.starts_with("reconstructor.") || key == "rate_hz";
  }
  if (mirrors_changed) mirrors_ = compile_mirrors(settings_);
}

void Reporter::send(Json args) const {
  throw_if_refused(loop_.try_request({.json = {{"op", "_sky"}, {"args", std::move(args)}}}));
}

void Reporter::announce(std::string_view cause, bool is_warning, const std::string& message) const {
  spdlog::log(is_warning ? spdlog::level::warn : spdlog::level::info, "{}", message);
  send({{"cause", cause}, {"warning", is_warning}, {"message", "adapt: " + message}});
}

void Reporter::report(const std::shared_ptr<const Refit>& refit, std::string_view state, uint64_t fallbacks) {
  if (report_.valid()) return;
  Json report = figures_of_adapt(*refit);
  report["adapt"].update({{"state", state}, {"fallbacks", fallbacks}});
  for (size_t at = 0; const std::string& name : settings_.names("sensors")) {
    const Mean flux = std::exchange(mean_fluxes_[at++], {});
    report["flux"][name] = flux.count > 0 ? figure(flux.sum / static_cast<double>(flux.count)) : Json();
  }
  for (size_t at = 0; at < mirrors_.size(); ++at)
    report["stroke_used"][mirrors_[at].name] = figure(std::exchange(strokes_used_[at], 0));

  const bool knows_plant = refit->proposal.known_modes > 0;
  const bool renews_sky = knows_plant && std::exchange(sky_is_outdated_, false);
  report_ = std::async(std::launch::async, [=, this, settings = settings_]() mutable {
    if (renews_sky) sky_.emplace(settings);
    if (!knows_plant) return report;
    const Series& held = refit->situation.held_modes;
    report.update(sky_->report({refit->block, refit->proposal.plants, refit->proposal.noise_gains,
                                std::span(held.data(), held.size())}));
    return report;
  });
}

void Reporter::poll() {
  while (const auto sample = commands_.poll(0)) {
    for (size_t at = 0; at < mirrors_.size(); ++at)
      strokes_used_[at] = std::max(strokes_used_[at], stroke_used(mirrors_[at], sample->arrays[at].values));
  }
  for (size_t at = 0; at < fluxes_.size(); ++at) {
    while (const auto sample = fluxes_[at].poll(0)) {
      mean_fluxes_[at].sum +=
          std::reduce(sample->arrays[0].values.begin(), sample->arrays[0].values.end(), 0.0);
      ++mean_fluxes_[at].count;
    }
  }
  if (!report_.valid() || report_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
  Json report = report_.get();
  warn_of_silent_actuators(report);
  send({{"report", std::move(report)}});
}

void Reporter::warn_of_silent_actuators(const Json& report) {
  constexpr size_t kMostNamed = 8;
  const Json found = report.value("silent_actuators", Json());
  if (!found.is_array()) return;
  std::vector<std::string> names;
  for (const Json& one : found) {
    if (std::find(silent_actuators_.begin(), silent_actuators_.end(), one) == silent_actuators_.end())
      names.push_back(
          fmt::format("{} of {}", one.at("actuator").dump(), one.at("mirror").get<std::string>()));
  }
  silent_actuators_ = found;
  if (names.empty()) return;
  const std::string more =
      names.size() > kMostNamed ? fmt::format(" and {} more", names.size() - kMostNamed) : "";
  names.resize(std::min(names.size(), kMostNamed));
  announce("silent_actuator", true,
           fmt::format("no response from actuator {}{}; if that lasts, list it under the mirror's `dead`",
                       fmt::join(names, ", "), more));
}

}  // namespace aortc::adapt
