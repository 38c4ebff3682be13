// The PeerPorts of the `direct` and `shm` transports, which use nothing of libaortc but its C interface.
#include <cmath>
#include <cstring>

#include "base/clock.hpp"
#include "bench/peer_ports.hpp"
#include "client/driver/aortc.h"

namespace aortc::bench {
namespace {

std::string library_endpoint(const Link& link) {
  return (link.holds_newest_only() ? "shm://" : "") + link.address();
}

template <class Handle>
Handle* opened_or_throw(Handle* handle) {
  if (handle == nullptr) throw std::runtime_error(aortc_error());
  return handle;
}

bool done_or_throw(aortc_result result) {
  if (result == AORTC_ERROR) throw std::runtime_error(aortc_error());
  return result == AORTC_OK;
}

class LibraryPorts final : public PeerPorts {
 public:
  LibraryPorts(const RigLinks& links, const Shape& shape, bool spin) {
    const uint32_t flags = spin ? uint32_t{AORTC_SPIN} : 0;
    const MessageHeader frame = shape.frame_header();
    const aortc_options camera{.flags = flags,
                               .format = {static_cast<uint32_t>(frame.dtype), frame.width, frame.height}};
    for (const LinkPtr& link : links.camera_sinks) {
      cameras_.emplace_back(
          opened_or_throw(aortc_camera_open(library_endpoint(*link).c_str(), nullptr, &camera)),
          aortc_camera_close);
    }
    // The checker must see the loop's own values. Checking them takes as long whatever the limits are.
    const aortc_options mirror{.flags = flags,
                               .format = {AORTC_FLOAT32, static_cast<uint32_t>(shape.actuators), 1},
                               .min = -INFINITY,
                               .max = INFINITY,
                               .step = INFINITY};
    mirror_.reset(
        opened_or_throw(aortc_mirror_open(library_endpoint(*links.mirror_source).c_str(), nullptr, &mirror)));
  }

  bool poll_cameras() override {
    bool listened_to = true;
    for (const auto& camera : cameras_) listened_to &= done_or_throw(aortc_camera_wait(camera.get(), 0));
    return listened_to;
  }

  bool send(size_t sensor, const MessageHeader& header, std::span<const std::byte> values) override {
    return done_or_throw(aortc_camera_send_rows(cameras_[sensor].get(), values.data(), header.first_row,
                                                header.rows, header.frame, header.time_ns));
  }

  std::optional<Arrival> receive(std::span<float> values, int64_t wait_ns) override {
    aortc_command command;
    if (!done_or_throw(
            aortc_mirror_receive(mirror_.get(), &command, static_cast<double>(wait_ns) / kSecondNs)))
      return std::nullopt;
    const int64_t arrived_ns = steady_ns();
    std::memcpy(values.data(), command.values, values.size_bytes());
    aortc_mirror_applied(mirror_.get());
    return Arrival{{.frame = command.frame,
                    .generation = command.generation,
                    .sequence = command.sequence,
                    .flags = command.own_clock ? kFlagOwnClock : 0},
                   arrived_ns};
  }

 private:
  std::vector<std::unique_ptr<aortc_camera, void (*)(aortc_camera*)>> cameras_;
  std::unique_ptr<aortc_mirror, void (*)(aortc_mirror*)> mirror_{nullptr, aortc_mirror_close};
};

}  // namespace

std::unique_ptr<PeerPorts> open_library_ports(const RigLinks& links, const Shape& shape, bool spin) {
  return std::make_unique<LibraryPorts>(links, shape, spin);
}

}  // namespace aortc::bench
