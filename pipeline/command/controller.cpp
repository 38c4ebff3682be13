#include "pipeline/command/controller.hpp"

#include <algorithm>
#include <cmath>

#include "pipeline/common/arithmetic.hpp"
#include "pipeline/common/denormals.hpp"
#include "pipeline/control/adapted_law.hpp"
#include "pipeline/mirror/vector_passes.hpp"

namespace aortc {
namespace {

constexpr size_t kPastCorrections = kMaxDelayFrames + 1;
static_assert(kMaxAdaptedOrder * kMaxAdaptedModes <= kMaxFilterOrder * kMaxModes, "the rings must hold it");

float dot(const float* factors, std::span<const float> values) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (size_t at = 0; at < values.size(); ++at) sum += factors[at] * values[at];
  return sum;
}

void add_products(const float* factors, const float* values, std::span<float> sums) {
  for (size_t at = 0; at < sums.size(); ++at) sums[at] += factors[at] * values[at];
}

// Turns a ring of rows so that the newest comes first. Rows that it gains repeat the oldest.
void resize_ring(std::vector<float>& ring, size_t width, size_t newest, size_t rows_before, size_t rows) {
  const auto row = [&](size_t age) { return ring.data() + age * width; };
  std::rotate(row(0), row(newest), row(rows_before));
  for (size_t age = rows_before; age < rows; ++age) std::copy_n(row(rows_before - 1), width, row(age));
}

bool needs_side_product(const ControlParameters& control, std::span<const float> side_vector) {
  return control.fixed_time || std::ranges::any_of(side_vector, [](float value) { return value != 0; });
}

float output_within(float limit, const ControlParameters& control, const EngineBuffers& buffers, size_t at) {
  return command_stage(buffers.carry[at], control.gain[at], buffers.products[at], limit);
}

}  // namespace

Controller::Controller(const ControlParameters& control, size_t actuators, bool has_plugin)
    : control_(&control),
      held_(actuators),
      remainder_(actuators),
      whole_(actuators),
      outputs_(kMaxFilterOrder * std::max(kMaxModes, actuators)),
      products_(outputs_.size()),
      scratch_(std::max(kMaxModes, actuators)),
      errors_(scratch_.size()),
      states_(kMaxStates),
      next_states_(kMaxStates),
      past_corrections_(kPastCorrections * actuators) {
  if (has_plugin) plugin_.emplace(actuators).adopt(control);
}

void Controller::prepare(const EngineBuffers& buffers) noexcept {
  const FlushDenormals flush;
  const FilterTaps& filter = control_->filter;
  const size_t outputs = control_->outputs();
  // The carry is summed in scratch memory, so that the engine's memory is written once.
  const auto carry = std::span(scratch_).first(outputs);
  std::ranges::fill(carry, 0.0F);
  for (size_t age = 0; age < filter.order; ++age) {
    add_products(&filter.output_taps[age * outputs], &outputs_[slot(age)], carry);
    if (!filter.input_taps.empty())
      add_products(&filter.input_taps[age * outputs], &products_[slot(age)], carry);
  }
  for (size_t at = 0; at < filter.bias.size(); ++at) carry[at] += filter.bias[at];
  if (last_frame_) add_probe(*last_frame_, filter.probe, carry);
  copy_values(carry, buffers.carry.data());
  if (plugin_) plugin_->prepare(this->outputs());

  if (control_->fed_back > 0) {
    const auto whole_frames = static_cast<size_t>(control_->delay_frames);
    const auto older_share = static_cast<float>(control_->delay_frames - std::floor(control_->delay_frames));
    const auto newer = past_correction(whole_frames - 1);
    const auto older = past_correction(whole_frames);
    for (size_t at = 0; at < newer.size(); ++at) {
      // The remainder is left out of the feedback, so that the law sees it as a disturbance to correct.
      buffers.feedback[at] =
          (1 - older_share) * newer[at] + older_share * older[at] - (has_remainder_ ? remainder_[at] : 0);
    }
  }
  std::copy_n(states_.begin(), control_->states, buffers.feedback.subspan(control_->fed_back).begin());
}

std::span<const float> Controller::run_plugin(uint64_t frame, const EngineBuffers& buffers,
                                              SideProducts& sides) noexcept {
  if (!plugin_) return {};
  return plugin_->run(*control_, frame, buffers, outputs(), held_, sides);
}

std::span<const float> Controller::correction(std::span<const float> from_engine) noexcept {
  if (!has_remainder_) return from_engine;
  for (size_t at = 0; at < whole_.size(); ++at) whole_[at] = from_engine[at] + remainder_[at];
  return whole_;
}

bool Controller::follow(const EngineBuffers& buffers, const AppliedCorrection& applied_correction,
                        SideProducts& sides) noexcept {
  const FlushDenormals flush;
  auto achieved = applied_correction.achieved;
  if (!all_finite(achieved)) return false;
  copy_values(achieved, held_.data());
  // A plug-in's state may have run on for the mirrors that were not closed.
  if (plugin_ && !applied_correction.all_closed) ran_in_part_ = true;
  if (control_->has_basis() || has_remainder_) {
    if (control_->has_basis()) {
      find_achieved_modes(buffers, applied_correction, sides);
    } else {
      for (size_t at = 0; at < achieved.size(); ++at) scratch_[at] = achieved[at] - remainder_[at];
    }
    achieved = std::span(scratch_).first(control_->outputs());
    if (!all_finite(achieved)) return false;
  }
  if (control_->states > 0 && !find_next_states(buffers, achieved, sides)) return false;

  states_.swap(next_states_);
  newest_ = (newest_ + depth() - 1) % depth();
  copy_values(achieved, &outputs_[slot(0)]);
  if (control_->filter.keeps_products()) copy_values(buffers.products, &products_[slot(0)]);
  if (has_remainder_) {
    // Tiny values are set to 0, so that the fading remainder ends and its work stops.
    for (float& value : remainder_)
      value = std::abs(value) > 1e-30F ? value * control_->remainder_retention : 0;
    has_remainder_ = std::ranges::any_of(remainder_, [](float value) { return value != 0; });
  }
  return true;
}

void Controller::find_achieved_modes(const EngineBuffers& buffers,
                                     const AppliedCorrection& applied_correction,
                                     SideProducts& sides) noexcept {
  const auto modes = std::span(scratch_).first(control_->outputs());
  for (size_t at = 0; at < modes.size(); ++at)
    modes[at] = plugin_ ? plugin_->output(at) : output_within(control_->limit[at], *control_, buffers, at);
  if (needs_side_product(*control_, applied_correction.excess))
    sides.add(control_->inverse_side(), applied_correction.excess, modes);
  if (applied_correction.all_closed) return;
  ran_in_part_ = true;
  for (size_t at = 0; at < modes.size(); ++at) {
    if ((control_->mirrors_moved[at] & applied_correction.closed).none()) modes[at] = outputs()[at];
  }
}

bool Controller::find_next_states(const EngineBuffers& buffers, std::span<const float> achieved,
                                  SideProducts& sides) noexcept {
  const auto next = std::span(next_states_).first(control_->states);
  copy_values(buffers.products.subspan(achieved.size()), next.data());
  for (size_t at = 0; at < achieved.size(); ++at) {
    // The mirror's limits and the controller's each give one term, which is exactly 0 where they did not act.
    const float limited = output_within(control_->limit[at], *control_, buffers, at);
    const float shortfall = (achieved[at] - (control_->has_basis() ? limited : buffers.correction[at])) +
                            (limited - output_within(INFINITY, *control_, buffers, at));
    // An output of gain 0 gets no feedback from the mirror, so it is steered to 0 to keep its states from
    // winding up.
    errors_[at] = control_->gain[at] != 0 ? -shortfall / control_->gain[at] : -buffers.products[at];
  }
  const auto errors = std::span(errors_).first(achieved.size());
  if (needs_side_product(*control_, errors)) sides.add(Side::states, errors, next);
  return all_finite(next);
}

void Controller::end_frame(uint64_t frame) noexcept {
  last_frame_ = frame;
  absorb_remainder();
  if (control_->fed_back == 0) return;
  newest_correction_ = (newest_correction_ + kPastCorrections - 1) % kPastCorrections;
  copy_values(held_, &past_corrections_[newest_correction_ * held_.size()]);
}

std::span<const float> Controller::past_correction(size_t age) const noexcept {
  return std::span(past_corrections_)
      .subspan((newest_correction_ + age) % kPastCorrections * held_.size(), held_.size());
}

void Controller::adopt(const ControlParameters& control) noexcept {
  const ControlParameters& old = *control_;
  copy_values(outputs(), scratch_.data());
  control_ = &control;
  // A recording has this only under adapt, so a replay could not know it from before.
  if (!old.filter.is_adapted) last_frame_.reset();
  if (plugin_) plugin_->adopt(control);
  if (control.fed_back != old.fed_back) settle_past_corrections();
  // An unchanged basis keeps its inverse, which spares comparing the two here.
  const bool same_basis =
      control.commands_to_modes.matrix.values.data() == old.commands_to_modes.matrix.values.data();
  // States reach the mirror through the gain and c, so under new ones they would move it at once.
  const bool rescaled =
      control.states > 0 && (control.gain != old.gain || control.state_outputs.matrix.values.data() !=
                                                             old.state_outputs.matrix.values.data());
  if (rescaled || !same_basis || control.outputs() != old.outputs() || control.states != old.states)
    return restart_from_held();
  if (control.filter.is_adapted != old.filter.is_adapted) {
    // The true history goes on, since under pseudo-open loop the products in it are the whole turbulence.
    const size_t frames_before = old.filter.history_frames(), width = control.outputs();
    if (!old.filter.keeps_products()) std::fill_n(products_.begin(), frames_before * width, 0.0F);
    for (auto* ring : {&outputs_, &products_})
      resize_ring(*ring, width, newest_ % frames_before, frames_before, depth());
    newest_ = 0;
  } else if (!control.filter.is_adapted &&
             (control.filter.order != old.filter.order ||
              control.filter.input_taps.size() != old.filter.input_taps.size())) {
    settle_history(0, std::span(scratch_).first(control.outputs()));
  }
}

void Controller::take_over(const MirrorParameters& mirror, std::span<const float> correction) noexcept {
  const auto held = mirror.part_of(held_);
  if (correction.empty()) std::ranges::fill(held, 0.0F);
  if (correction.data() != held.data()) copy_values(correction, held.data());
  if (control_->fed_back > 0) settle_past_corrections();
  if (control_->has_basis() || control_->states > 0) return restart_from_held();
  if (control_->outputs() > 0) settle_history(mirror.first, held);
  if (plugin_) plugin_->restart();
}

void Controller::rejoin() noexcept {
  if (ran_in_part_) restart_from_held();
}

void Controller::restart_from_held() noexcept {
  const bool holds_it_directly = !control_->has_basis() && control_->states == 0;
  const auto outputs = std::span(scratch_).first(control_->outputs());
  for (size_t at = 0; at < outputs.size(); ++at) outputs[at] = holds_it_directly ? held_[at] : 0;
  settle_history(0, outputs);
  std::ranges::fill(states_, 0.0F);
  if (plugin_) plugin_->restart();
  remainder_ = held_;
  has_remainder_ = !holds_it_directly && std::ranges::any_of(held_, [](float value) { return value != 0; });
  ran_in_part_ = false;
  modes_absorbed_ = 0;
  absorb_remainder();
}

void Controller::visit_state(StateVisitor& state) {
  const size_t history = depth() * control_->outputs();
  state.values("held", std::span(held_));
  state.values("remainder", std::span(remainder_));
  state.number("has_remainder", has_remainder_);
  state.number("modes_absorbed", modes_absorbed_, static_cast<double>(control_->outputs()));
  state.number("ran_in_part", ran_in_part_);
  state.number("newest", newest_, kMaxAdaptedOrder);
  if (control_->filter.is_adapted) state.counter("last_frame", last_frame_);
  state.values("outputs", std::span(outputs_).first(history));
  if (control_->filter.keeps_products()) state.values("products", std::span(products_).first(history));
  state.values("states", std::span(states_).first(control_->states));
  if (plugin_) plugin_->visit_state(state);
  if (control_->fed_back == 0) return;
  state.values("past_corrections", std::span(past_corrections_));
  state.number("newest_correction", newest_correction_, kPastCorrections - 1);
}

// Fills the history as if these outputs had been constant for long, with no residual to correct.
void Controller::settle_history(size_t first, std::span<const float> outputs) noexcept {
  for (size_t age = 0; age < depth(); ++age) {
    copy_values(outputs, &outputs_[slot(age) + first]);
    std::fill_n(&products_[slot(age) + first], outputs.size(), 0.0F);
  }
}

void Controller::settle_past_corrections() noexcept {
  for (size_t age = 0; age < kPastCorrections; ++age)
    copy_values(held_, past_corrections_.data() + age * held_.size());
}

// Moves some of the remainder into the modes, which leaves their sum as it is. Only a few modes are done in a
// frame, so that a large basis does not delay the next.
void Controller::absorb_remainder() noexcept {
  constexpr size_t kElementsPerFrame = 1 << 16;
  const size_t modes = control_->outputs();
  if (!has_remainder_ || !control_->has_basis() || control_->states > 0 || modes_absorbed_ == modes) return;
  const size_t first = modes_absorbed_;
  const auto share = std::span(scratch_).first(
      std::min(modes - first, std::max<size_t>(16, kElementsPerFrame / held_.size())));
  modes_absorbed_ += share.size();
  for (size_t at = 0; at < share.size(); ++at)
    share[at] = dot(&control_->commands_to_modes.matrix.values[(first + at) * held_.size()], remainder_);
  if (!all_finite(share)) return;
  if (plugin_) plugin_->restart();  // or outputs that it keeps in its state would lose this share
  for (size_t at = 0; at < share.size(); ++at) {
    const float limit = control_->output_limit(first + at);
    const float present = outputs()[first + at];
    share[at] = std::clamp(present + share[at], -limit, limit) - present;
  }
  for (size_t age = 0; age < depth(); ++age) {
    for (size_t at = 0; at < share.size(); ++at) outputs_[slot(age) + first + at] += share[at];
  }
  for (size_t at = 0; at < held_.size(); ++at) {
    const float* row = &control_->basis().values[at * modes + first];
    for (size_t mode = 0; mode < share.size(); ++mode) remainder_[at] -= row[mode] * share[mode];
  }
}

}  // namespace aortc
