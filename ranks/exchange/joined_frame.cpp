#include "ranks/exchange/joined_frame.hpp"

namespace aortc::ranks {

JoinedFrame::JoinedFrame(const RankPlan& plan, const Parameters& parameters, const EngineBuffers& own)
    : plan_(plan),
      own_(own),
      feedback_(std::max(parameters.control.columns(), parameters.slopes()) - parameters.slopes()),
      carry_(parameters.control.outputs()),
      slopes_(parameters.slopes()),
      flux_(parameters.fluxes()),
      products_(parameters.control.rows()),
      outputs_(parameters.control.outputs()),
      mapped_(parameters.control.modal() ? parameters.actuators() : 0),
      absent_(parameters.sensors.size()),
      lit_boxes_(parameters.sensors.size()),
      without_pixels_(parameters.sensors.size()),
      details_bytes_(plan.shares.size()) {
  const std::vector<size_t>& own_sensors = plan.shares[0].sensors;
  float* flux = flux_.data();
  for (size_t at = 0; at < parameters.sensors.size(); ++at) {
    const SensorParameters& sensor = parameters.sensors[at];
    Place& place = places_.emplace_back(
        Place{std::span(slopes_).subspan(sensor.layout.first_x, sensor.slopes()), {flux, sensor.fluxes()}});
    flux += sensor.fluxes();
    if (const auto found = std::ranges::find(own_sensors, at); found != own_sensors.end())
      place.own = found - own_sensors.begin();
    frames_.push_back(place.own ? own.frames[*place.own] : other_frames_.emplace_back(sensor.frame.bytes()));
  }
  for (size_t rank = 1; plan.split == Split::sensors && rank < plan.shares.size(); ++rank) {
    for (const size_t at : plan.shares[rank].sensors)
      details_bytes_[rank] +=
          places_[at].slopes.size_bytes() + places_[at].flux.size_bytes() + frames_[at].size();
  }
  buffers_ = {.frames = frames_,
              .absent = absent_,
              .feedback = feedback_,
              .carry = carry_,
              .correction = parameters.control.modal() ? mapped_ : outputs_,
              .lit_boxes = lit_boxes_,
              .slopes = slopes_,
              .flux = flux_,
              .products = products_,
              .without_pixels = without_pixels_};
}

void JoinedFrame::give_own_absences() noexcept {
  for (size_t own = 0; const size_t at : plan_.shares[0].sensors) own_.absent[own++] = absent_[at];
}

void JoinedFrame::add_part(size_t rank, std::span<const float> products,
                           std::span<const uint32_t> lit_boxes) noexcept {
  const Share& share = plan_.shares[rank];
  float* sums = products_.data() + share.rows.first;
  if (rank == 0 || plan_.split == Split::rows) {
    copy_values(products.first(share.rows.count), sums);
  } else {
    for (size_t row = 0; row < share.rows.count; ++row) sums[row] += products[row];
  }
  if (rank > 0 && plan_.split == Split::rows) return;
  for (size_t own = 0; const size_t at : share.sensors) lit_boxes_[at] = lit_boxes[own++];
}

std::span<const float> JoinedFrame::compute_outputs(const ControlParameters& control) noexcept {
  const float *carry = carry_.data(), *gain = control.gain.data(), *limit = control.limit.data();
  const float* products = products_.data();
  for (size_t at = 0; at < outputs_.size(); ++at)
    outputs_[at] = command_stage(carry[at], gain[at], products[at], limit[at]);
  return outputs_;
}

void JoinedFrame::scatter(const Share& share, std::span<float> Place::*what,
                          std::span<const std::byte>& bytes) noexcept {
  for (const size_t at : share.sensors) {
    const auto to = std::as_writable_bytes(places_[at].*what);
    copy_values(bytes.first(to.size()), to.data());
    bytes = bytes.subspan(to.size());
  }
}

void JoinedFrame::take_own_details() noexcept {
  auto slopes = std::as_bytes(own_.slopes), flux = std::as_bytes(own_.flux);
  scatter(plan_.shares[0], &Place::slopes, slopes);
  scatter(plan_.shares[0], &Place::flux, flux);
}

void JoinedFrame::take_details(size_t rank, std::span<const std::byte> details,
                               uint32_t pixels_sent) noexcept {
  const Share& share = plan_.shares[rank];
  scatter(share, &Place::slopes, details);
  scatter(share, &Place::flux, details);
  for (size_t own = 0; const size_t at : share.sensors) {
    const bool has_pixels = (pixels_sent >> own++ & 1U) != 0;
    without_pixels_[at] = has_pixels ? 0 : 1;
    if (!has_pixels) continue;
    copy_values(details.first(frames_[at].size()), frames_[at].data());
    details = details.subspan(frames_[at].size());
  }
}

}  // namespace aortc::ranks
