#include "simulator/daemon_link.hpp"

#include <poll.h>

#include "base/clock.hpp"

namespace aortc::sim {

DaemonLink::DaemonLink(const Settings& settings, const Parameters& parameters, double lost_packet_share)
    : loses_packets_(lost_packet_share > 0), command_(parameters.joined(&MirrorParameters::park)) {
  // Cameras come first, so that a simulator that is refused has not attached itself as a mirror.
  for (const SensorParameters& sensor : parameters.sensors) {
    cameras_.push_back(open_camera_port(context_, settings, "sensors." + sensor.name + ".source",
                                        sensor.frame, lost_packet_share));
  }
  for (const OffloadParameters& offload : parameters.offloads) {
    if (offload.to) continue;
    std::vector<float> position(offload.outputs());
    // The daemon keeps no position for an offload that sends increments, so its port reports none.
    const auto start = offload.increments ? std::span<const float>() : std::span<const float>(position);
    auto port = std::make_unique<DriverPort>(context_, settings, "offloads." + offload.name + ".to",
                                             offload.wire(), start);
    offloads_.push_back({std::move(port), offload.increments, std::move(position)});
  }
  for (const MirrorParameters& mirror : parameters.mirrors) {
    mirrors_.push_back({std::make_unique<DriverPort>(context_, settings, "mirrors." + mirror.name + ".sink",
                                                     mirror.wire, mirror.park, mirror.step),
                        mirror.part_of(command_)});
  }
}

void DaemonLink::poll() {
  for (const auto& camera : cameras_) camera->poll();
  for (MirrorEnd& mirror : mirrors_) {
    while (mirror.port->receive(mirror.command)) {
      if (answers_last_frame(mirror.port->header())) mirror.awaited = false;
    }
  }
  for (auto& [port, increments, position] : offloads_) {
    for (std::vector<float> sent(position.size()); port->receive(sent);) {
      for (size_t at = 0; at < sent.size(); ++at) position[at] = sent[at] + (increments ? position[at] : 0);
    }
  }
}

bool DaemonLink::answers_last_frame(const std::optional<MessageHeader>& header) const {
  if (!header) return true;
  return (header->flags & kFlagOwnClock) == 0 && cameras_[0]->may_be_last(header->frame);
}

void DaemonLink::sleep_until(int64_t time_ns) const {
  const int64_t wait_ns = std::max<int64_t>(time_ns - steady_ns(), 0);
  const timespec longest{.tv_sec = wait_ns / kSecondNs, .tv_nsec = wait_ns % kSecondNs};
  std::vector<pollfd> wakes;
  wakes.reserve(mirrors_.size());
  for (const MirrorEnd& mirror : mirrors_) wakes.push_back({mirror.port->wake_fd(), POLLIN, 0});
  ppoll(wakes.data(), wakes.size(), &longest, nullptr);
}

// The first sensor paces the loop, so it goes last: an async sample is then there for the same frame.
void DaemonLink::send_frames(std::span<const std::span<const std::byte>> frames) {
  const int64_t time_ns = utc_ns();
  for (size_t sensor = frames.size(); sensor-- > 0;) {
    if (!frames[sensor].empty()) cameras_[sensor]->send(frames[sensor], time_ns);
  }
  for (MirrorEnd& mirror : mirrors_) mirror.awaited = true;
}

bool DaemonLink::frames_wanted() const { return std::ranges::all_of(cameras_, &CameraPort::frames_wanted); }

bool DaemonLink::daemon_present() const {
  return frames_wanted() && std::ranges::all_of(mirrors_, &DriverPort::greeted, &MirrorEnd::port);
}

bool DaemonLink::awaits_command() const { return std::ranges::any_of(mirrors_, &MirrorEnd::awaited); }

Pointing DaemonLink::pointing() const {
  Pointing sum{};
  for (const OffloadEnd& offload : offloads_) {
    if (offload.position.size() != sum.size()) continue;
    for (size_t axis = 0; axis < sum.size(); ++axis) sum[axis] += offload.position[axis];
  }
  return sum;
}

std::optional<LoopState> DaemonLink::state() const {
  if (mirrors_.empty()) return std::nullopt;
  const auto& header = mirrors_[0].port->header();
  return header ? std::optional(header->state) : std::nullopt;
}

}  // namespace aortc::sim
