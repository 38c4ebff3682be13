#include "adapt/pilot.hpp"

#include <spdlog/fmt/fmt.h>

namespace aortc::adapt {
namespace {

// The first block has no probe, and only gives the size of the residual. It waits for the loop to converge.
constexpr size_t kConvergingFrames = 256, kSizingFrames = 256;
// The held shape moves in small strides, so that neither the mirror nor the residual jumps.
constexpr int kStridesPerMove = 5;
constexpr size_t kFramesPerStride = 64;

}  // namespace

Pilot::Pilot(LawLease& lease, Reporter& reporter, TunerOptions options, bool may_change_laws,
             uint64_t& fallbacks)
    : lease_(lease),
      reporter_(reporter),
      model_(lease.settings()),
      options_(options),
      may_change_laws_(may_change_laws),
      fallbacks_(fallbacks) {
  if (!options.fits_predictors && !model_.operators.are_integrators)
    lease.settings().fail("controller.type", "found iir, expected an integrator whose gains to tune");
  options_.guess = model_.guess;
  read_ncpa();
  start_over();
}

void Pilot::read_ncpa() {
  constexpr double kNotableShare = 0.1;
  NcpaModes ncpa = ncpa_modes(lease_.settings(), model_);
  ncpa_modes_ = std::move(ncpa.modes);
  if (!ncpa_modes_.isZero(0) && !space_.valid())
    space_ =
        std::async(std::launch::async, [settings = lease_.settings()] { return ControlSpace(settings); });
  if (ncpa.missed_share > kNotableShare) {
    reporter_.announce(
        "ncpa", true,
        fmt::format("{:.0f}% of adapt.ncpa lies outside the modes that the loop controls, and is "
                    "not held",
                    100 * ncpa.missed_share));
  }
}

// After an opening or a fault, the next star and even the next sensor may be another.
void Pilot::start_over() {
  tuner_ = std::make_shared<Tuner>(model_.operators, options_);
  interruption_ = false;
  strides_left_ = 0;
  probe_sizes_in_fallback_.clear();
  has_fallen_back_ = has_announced_ = false;
  watch_.rest();
  lay(model_.plain_overlay());
}

void Pilot::retire_laws(bool residual_rose) {
  constexpr double kHeldAfterRise = 0.5;
  interruption_ = interruption_.value_or(false) || residual_rose;
  watch_.rest();
  Overlay overlay = overlay_;
  overlay.laws = model_.operators.laws;
  overlay.probe_sizes = probe_sizes_in_fallback_;
  if (residual_rose) {
    held_stride_ = (kHeldAfterRise - 1) * overlay.held_modes / kStridesPerMove;
    strides_left_ = held_stride_.isZero(0) ? 0 : kStridesPerMove;
  }
  lay(std::move(overlay));
}

// A reference that no slopes can give would never be reached, and the law would wind up along it.
Eigen::ArrayXf Pilot::products_of_held_shape() const {
  Eigen::ArrayXf products = overlay_.held_modes.cast<float>();
  if (products.isZero(0)) return products;
  for (Eigen::Index mode = 0; mode < products.size(); ++mode)
    products[mode] *= static_cast<float>(overlay_.plants[mode].optical_gain);
  const ControlSpace& space = space_.get();
  // The probe's optical gains already hold these shares, which the projection would apply again.
  constexpr float kLeastShare = 0.25F;
  products /= space.seen_shares().array().max(kLeastShare);
  const Eigen::ArrayXf sizes = space.mode_sizes();
  const Eigen::ArrayXf seen = space.seen_part((products * sizes).matrix());
  return (sizes > 0).select(seen / sizes, 0);
}

void Pilot::lay(Overlay overlay) {
  overlay_ = std::move(overlay);
  held_products_ = products_of_held_shape();
  lease_.hold(model_.values_of(overlay_, held_products_));
  // A block has one law throughout, so that it can be judged.
  collector_.take();
  frames_since_laid_ = 0;
}

void Pilot::take(const Sample& sample) {
  const MessageHeader& header = sample.header;
  const bool is_probing = !overlay_.probe_sizes.empty();
  if (header.state == LoopState::hold) return take_held_frame();
  if (header.state != LoopState::closed) {
    if (is_probing || frames_since_laid_ > 0) start_over();
    return;
  }
  held_frames_ = 0;
  const Eigen::ArrayXf* residual =
      collector_.follow({header.frame, header.sequence, sample.arrays[0].values, sample.arrays[1].values});
  if (residual == nullptr) return;
  last_residual_ns_ = steady_ns();
  if (watch_.has_risen((*residual - held_products_).square().sum())) {
    retire_laws(/*residual_rose=*/true);
    lease_.renew();
    return note_fallback("the residual rose, so the loop is back on the configured law");
  }

  if (!lease_.held_since() || header.generation < *lease_.held_since()) return;
  ++frames_since_laid_;
  if (strides_left_ > 0) {
    if (frames_since_laid_ >= kFramesPerStride) move_held_modes();
  } else if (!refit_.valid() && (is_probing || frames_since_laid_ > kConvergingFrames)) {
    collector_.keep(overlay_.probe_sizes);
    if (collector_.frames() >= (is_probing ? model_.block_frames : kSizingFrames)) start_refit();
  }
}

void Pilot::take_held_frame() {
  // Under the operator's law a brief hold is only a gap in the block, or a flickering star would starve
  // adapt.
  constexpr size_t kLongHoldFrames = 256;
  last_residual_ns_ = steady_ns();
  if (overlay_.changes_laws() || ++held_frames_ == kLongHoldFrames) retire_laws(/*residual_rose=*/false);
}

void Pilot::move_held_modes() {
  --strides_left_;
  Overlay overlay = overlay_;
  overlay.held_modes += held_stride_;
  lay(std::move(overlay));
}

void Pilot::start_refit() {
  if (const auto residual_rose = std::exchange(interruption_, std::nullopt))
    tuner_->interrupt(*residual_rose);
  const auto work = [](const std::shared_ptr<Tuner>& tuner, FrameRows rows, Situation situation) {
    auto refit = std::make_shared<Refit>(Refit{std::exchange(rows, {}).by_mode(), std::move(situation)});
    refit->proposal = tuner->refit(refit->block, refit->situation);
    return std::shared_ptr<const Refit>(std::move(refit));
  };
  const bool can_hold =
      space_.valid() && space_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  const Series wanted = can_hold ? ncpa_modes_ : Series::Zero(ncpa_modes_.size());
  refit_ =
      std::async(std::launch::async, work, tuner_, collector_.take(),
                 Situation{overlay_.laws, overlay_.held_modes, wanted, may_change_laws_, held_products_});
}

void Pilot::poll() {
  // Without frames nothing watches the laws, and the loop may be opened and closed on another star unseen.
  constexpr double kSilenceS = 1, kSilenceFrames = 50, kSilencesToStartOver = 10;
  const double silences = static_cast<double>(steady_ns() - last_residual_ns_) / kSecondNs /
                          std::max(kSilenceS, kSilenceFrames / model_.rate_hz);
  if (silences > 1 && overlay_.changes_laws()) retire_laws(/*residual_rose=*/false);
  if (silences > kSilencesToStartOver && !overlay_.probe_sizes.empty()) start_over();

  if (!refit_.valid() || refit_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
  // Laws that were fitted before an interruption are stale.
  if (const auto refit = refit_.get(); !interruption_) install(refit);
}

void Pilot::install(const std::shared_ptr<const Refit>& refit) {
  const Proposal& proposal = refit->proposal;
  const bool changed_laws = overlay_.changes_laws();
  probe_sizes_in_fallback_ = proposal.probe_sizes_in_fallback;
  held_stride_ = (proposal.held_modes - overlay_.held_modes) / kStridesPerMove;
  strides_left_ = held_stride_.norm() > 1e-6 * overlay_.held_modes.norm() ? kStridesPerMove : 0;
  lay({proposal.laws, proposal.plants, proposal.probe_sizes, overlay_.held_modes});
  if (overlay_.changes_laws() || !proposal.held_modes.isZero(0)) {
    watch_.expect(proposal.sensed_level + held_stride_.squaredNorm());
  } else {
    watch_.rest();
  }
  lease_.renew();

  if (changed_laws && !overlay_.changes_laws() && proposal.retreats) {
    note_fallback("the residual has grown under the fitted laws, so the configured one is back");
  } else if (proposal.is_saturated && !has_fallen_back_) {
    note_fallback("the optical gain is low, so the sensor may be saturating, and the configured law stays");
  }
  if (overlay_.changes_laws()) announce_laws(proposal);
  if (refit->block.probe.empty()) return;
  reporter_.report(refit,
                   !may_change_laws_         ? "operator"
                   : overlay_.changes_laws() ? "adapting"
                   : has_fallen_back_        ? "fallen_back"
                                             : "measuring",
                   fallbacks_);
}

void Pilot::note_fallback(const std::string& message) {
  ++fallbacks_;
  has_fallen_back_ = true;
  has_announced_ = false;
  reporter_.announce("fallen_back", false, message);
}

void Pilot::announce_laws(const Proposal& proposal) {
  has_fallen_back_ = false;
  if (std::exchange(has_announced_, true)) return;
  const auto count = [&](LawKind kind) { return std::ranges::count(proposal.laws, kind, &ModeLaw::kind); };
  reporter_.announce(
      "adapting", false,
      fmt::format("{} predictors and {} tuned gains are in use, at a delay of {:.2f} frames",
                  count(LawKind::predictor), count(LawKind::integrator), proposal.plants[0].delay_frames));
}

}  // namespace aortc::adapt
