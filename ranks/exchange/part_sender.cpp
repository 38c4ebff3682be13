#include "ranks/exchange/part_sender.hpp"

#include <utility>

namespace aortc::ranks {
namespace {

size_t details_bytes(const Parameters& parameters) {
  size_t bytes = (parameters.slopes() + parameters.fluxes()) * sizeof(float);
  for (const SensorParameters& sensor : parameters.sensors) bytes += sensor.frame.bytes();
  return bytes;
}

}  // namespace

PartSender::PartSender(World& world, const Parameters& parameters, FrameEngine* engine, Adoptions& adoptions,
                       bool sends_details)
    : world_(world),
      parameters_(&parameters),
      engine_(engine),
      adoptions_(adoptions),
      incoming_(engine != nullptr ? engine->buffers().feedback.size() : 0),
      part_(parameters.control.rows()),
      details_(engine != nullptr && sends_details ? details_bytes(parameters) : 0) {
  world_.receive(turn_transfer_, 0, Channel::turns, incoming_.bytes());
}

void PartSender::serve() noexcept {
  for (; world_.poll(turn_transfer_); world_.receive(turn_transfer_, 0, Channel::turns, incoming_.bytes())) {
    ++counts_.turns;
    turn_ = incoming_.head();
    adopt(turn_.epoch.generation);
    if (std::exchange(epoch_.feedback, turn_.epoch.feedback) == turn_.epoch.feedback) continue;
    copy_values(incoming_.values(), engine_->buffers().feedback.data());
    engine_->feedback_ready();
  }
  adopt(adoptions_.due_generation.load(std::memory_order_relaxed));
  world_.poll(part_transfer_);
  world_.poll(details_transfer_);
}

void PartSender::adopt(uint64_t generation) noexcept {
  if (generation <= epoch_.generation ||
      generation != adoptions_.staged_generation.load(std::memory_order_acquire))
    return;
  parameters_ = adoptions_.staged;
  if (engine_ != nullptr) {
    engine_->adopt();
    engine_->feedback_ready();
  }
  epoch_.generation = generation;
  adoptions_.active_generation.store(generation, std::memory_order_release);
}

bool PartSender::take_used() noexcept {
  return std::exchange(last_use_told_, turn_.last_part_used) != turn_.last_part_used &&
         turn_.last_part_used == counts_.parts;
}

bool PartSender::may_send() const noexcept {
  return engine_ != nullptr && counts_.parts < turn_.parts_allowed && !is_sending();
}

bool PartSender::send_part(PartStamp stamp, int64_t deadline_ns) noexcept {
  const EngineBuffers& buffers = engine_->buffers();
  engine_->start();
  if (!engine_->finish(deadline_ns)) return false;
  copy_values(buffers.correction.first(part_.values().size()), part_.values().data());
  stamp.sent_ns = steady_ns();
  PartHead head{.epoch = epoch_, .stamp = stamp, .pixels_sent = turn_.pixels_wanted};
  copy_values(buffers.lit_boxes, head.lit_boxes.data());
  part_.set_head(head);
  world_.send(part_transfer_, 0, Channel::parts, part_.bytes());
  ++counts_.parts;
  sent_epoch_ = epoch_;

  // A large part moves only while it is polled, and the command waits for it.
  constexpr int64_t kPartFirstNs = 50'000;
  while (!world_.poll(part_transfer_) && steady_ns() - stamp.sent_ns < kPartFirstNs) {
  }
  if (!engine_->collect(deadline_ns)) return false;
  if (!details_.empty()) send_details(head.pixels_sent);
  engine_->rearm();
  // A GPU engine starts on slices only after this. Where there is feedback, the next turn brings it.
  if (buffers.feedback.empty()) engine_->feedback_ready();
  engine_->take_stage_times();
  return true;
}

void PartSender::send_details(uint32_t pixels) noexcept {
  const EngineBuffers& buffers = engine_->buffers();
  size_t used = 0;
  const auto append = [&](std::span<const std::byte> bytes) {
    copy_values(bytes, details_.data() + used);
    used += bytes.size();
  };
  append(std::as_bytes(buffers.slopes));
  append(std::as_bytes(buffers.flux));
  for (size_t at = 0; at < buffers.frames.size(); ++at) {
    if ((pixels >> at & 1U) != 0) append(buffers.frames[at]);
  }
  world_.send(details_transfer_, 0, Channel::details, std::span(details_).first(used));
}

bool PartSender::is_heartbeat_due(int64_t now_ns) noexcept {
  return now_ns >= next_heartbeat_ns_ && world_.poll(heartbeat_transfer_);
}

void PartSender::send_heartbeat(const Heartbeat& heartbeat) noexcept {
  heartbeat_ = heartbeat;
  heartbeat_.sent_ns = steady_ns();
  next_heartbeat_ns_ = heartbeat_.sent_ns + kHeartbeatNs;
  world_.send(heartbeat_transfer_, 0, Channel::heartbeats, std::as_bytes(std::span(&heartbeat_, 1)));
  ++counts_.heartbeats;
}

bool PartSender::drain(uint64_t turns) noexcept {
  while (counts_.turns < turns && world_.poll(turn_transfer_)) {
    ++counts_.turns;
    world_.receive(turn_transfer_, 0, Channel::turns, incoming_.bytes());
  }
  if (counts_.turns < turns || !world_.poll(part_transfer_) || !world_.poll(details_transfer_) ||
      !world_.poll(heartbeat_transfer_))
    return false;
  world_.cancel(turn_transfer_);
  return true;
}

}  // namespace aortc::ranks
