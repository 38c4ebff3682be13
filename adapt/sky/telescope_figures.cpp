#include "adapt/sky/telescope_figures.hpp"

#include <numbers>

#include "adapt/sky/aperture.hpp"
#include "adapt/sky/figures.hpp"

namespace aortc::adapt {
namespace {

constexpr Eigen::Index kMostTipTiltActuators = 4;
constexpr double kLeastOpticalGain = 0.4;  // below it a sensor is too saturated to measure the wavefront
constexpr size_t kCommandSamples = 96;
constexpr double kArcsecPerRadian = 180 * 3600 / std::numbers::pi;

// Whether an offload takes more than tip, tilt and focus, so that the modes no longer show all that is left.
bool offloads_shapes(const Settings& settings, const MirrorRows& mirror) {
  return std::ranges::any_of(settings.names("offloads"), [&](const std::string& name) {
    return settings.text("offloads." + name + ".from") == mirror.name &&
           std::cmp_greater(settings.array("offloads." + name + ".matrix").values.size(),
                            kMostTipTiltActuators * mirror.actuators);
  });
}

}  // namespace

TelescopeFigures::TelescopeFigures(const Settings& settings, const ControlSpace& space) : space_(space) {
  if (!settings.has("telescope.diameter_m") || !settings.has("telescope.command_unit_m")) return;
  std::vector<MirrorRows> moved;
  for (const MirrorRows& mirror : space.mirrors()) {
    if (space.leverages().segment(mirror.first, mirror.actuators).maxCoeff() > 0) moved.push_back(mirror);
  }
  is_only_mirror_ = moved.size() == 1;
  // One unit cannot serve two deformable mirrors, and how they share a shape is not known.
  std::erase_if(moved, [](const MirrorRows& mirror) { return mirror.actuators <= kMostTipTiltActuators; });
  if (moved.size() != 1 || offloads_shapes(settings, moved[0])) return;
  mirror_ = moved[0];

  const Aperture aperture = aperture_of(settings);
  const TelescopeFacts telescope{
      .diameter_m = settings.number("telescope.diameter_m") * aperture.disc_over_width,
      .command_unit_m = settings.number("telescope.command_unit_m"),
      .wavelength_m = settings.number("telescope.wavelength_m"),
      .lenslets = aperture.lenslets};
  for (const ActuatorLayout& layout : possible_layouts(settings, mirror_.name)) {
    const PupilGeometry pupil(space, mirror_, layout, aperture.disc_over_width);
    if (pupil.diameter == 0) continue;
    candidates_.push_back({ImageQuality(space, pupil, telescope)});
    if (layout.is_guess) candidates_.back().check.emplace(pupil);
  }
}

const TelescopeFigures::Candidate* TelescopeFigures::choose_layout(const Eigen::MatrixXf& commands) {
  if (!candidates_.front().check) return &candidates_.front();
  for (Candidate& candidate : candidates_) candidate.check->add(commands);
  const auto misfit = [](const Candidate& candidate) { return candidate.check->misfit(); };
  const auto best = std::ranges::min_element(candidates_, {}, misfit);
  return misfit(*best) <= LayoutCheck::kLargestMisfit ? &*best : nullptr;
}

void TelescopeFigures::report(const BlockAnalysis& block, const ModalErrors& errors, double rate_hz,
                              nlohmann::json& fields) {
  if (candidates_.empty() || errors.optical_gain < kLeastOpticalGain) return;
  const auto frames = sample_frames(block.series.runs, kCommandSamples);
  const Eigen::MatrixXf modal =
      space_.mode_sizes().asDiagonal() * block.series.open(frames, Eigen::all).transpose();
  const Eigen::MatrixXf commands = space_.shapes().middleRows(mirror_.first, mirror_.actuators) * modal;
  for (Candidate& candidate : candidates_) candidate.quality.add(block, commands);
  const Candidate* chosen = choose_layout(commands);
  if (chosen == nullptr) return;
  const ImageQuality& quality = chosen->quality;
  const auto turbulence = quality.turbulence();
  if (!turbulence) return;
  fields["r0_m"] = figure(turbulence->r0_m);
  fields["seeing_arcsec"] = figure(0.976 * kSeeingWavelengthM / turbulence->r0_m * kArcsecPerRadian);
  fields["coherence_time_s"] = figure(0.314 * turbulence->r0_m / (turbulence->wind_m_per_frame * rate_hz));
  if (is_only_mirror_ && !quality.corrects_tilt()) return;
  auto& error_nm = fields["error_nm"];
  error_nm["fitting"] = figure(1e9 * quality.fitting_error_m(*turbulence));
  if (!is_only_mirror_) return;  // a tip-tilt mirror has a unit of its own
  const ErrorBudget budget = quality.error_budget(block.series, errors, *turbulence);
  error_nm["fitting"] = figure(1e9 * budget.fitting_m);
  error_nm["temporal"] = figure(1e9 * budget.temporal_m);
  error_nm["noise"] = figure(1e9 * budget.noise_m);
  error_nm["total"] = figure(1e9 * budget.total_m);
  fields["strehl"] = figure(budget.strehl);
}

}  // namespace aortc::adapt
