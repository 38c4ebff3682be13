// The PeerPorts of the `zmq` and `mixed` transports: libzmq sockets, with a mirror that sends no reports.
#include <poll.h>

#include <algorithm>
#include <cstring>

#include "base/clock.hpp"
#include "bench/peer_ports.hpp"

namespace aortc::bench {
namespace {

class StockPorts final : public PeerPorts {
 public:
  StockPorts(const RigLinks& links, const Shape& shape)
      : attached_(links.camera_sinks.size()), mirror_(links.mirror_source->open_source(context_, false, {})) {
    for (const LinkPtr& link : links.camera_sinks) cameras_.push_back(link->open_sink(shape.frame_header()));
  }

  bool poll_cameras() override {
    for (size_t at = 0; at < cameras_.size(); ++at) {
      const PeerChange change = cameras_[at]->poll_peer();
      if (change == PeerChange::attached || change == PeerChange::detached)
        attached_[at] = change == PeerChange::attached;
    }
    return std::ranges::count(attached_, false) == 0;
  }

  bool send(size_t sensor, const MessageHeader& header, std::span<const std::byte> values) override {
    return cameras_[sensor]->send(header, values);
  }

  std::optional<Arrival> receive(std::span<float> values, int64_t wait_ns) override {
    Delivery delivery;
    mirror_->prepare({});
    if (!mirror_->receive(delivery)) {
      if (wait_ns > 0) sleep(wait_ns);
      return std::nullopt;
    }
    const int64_t arrived_ns = steady_ns();
    // A malformed command is not entered, so it shows as missing from the checker's count.
    if (delivery.form != Delivery::Form::headed || delivery.values.size() != values.size_bytes())
      return std::nullopt;
    std::memcpy(values.data(), delivery.values.data(), values.size_bytes());
    return Arrival{delivery.header, arrived_ns};
  }

 private:
  void sleep(int64_t wait_ns) const noexcept {
    const timespec longest{.tv_sec = 0, .tv_nsec = wait_ns};
    std::array<pollfd, kMaxListEntries + 1> wakers{{{mirror_->wake_fd(), POLLIN, 0}}};
    for (size_t at = 0; at < cameras_.size(); ++at) wakers[at + 1] = {cameras_[at]->wake_fd(), POLLIN, 0};
    ppoll(wakers.data(), cameras_.size() + 1, &longest, nullptr);
  }

  zmq::context_t context_;
  std::vector<std::unique_ptr<Sink>> cameras_;
  std::vector<bool> attached_;
  const std::unique_ptr<Source> mirror_;
};

}  // namespace

std::unique_ptr<PeerPorts> open_stock_ports(const RigLinks& links, const Shape& shape) {
  return std::make_unique<StockPorts>(links, shape);
}

}  // namespace aortc::bench
