// Cameras and a mirror on threads of their own, which reach the loop as other processes would.
#include <cstring>
#include <thread>

#include "pipeline/threads.hpp"
#include "tools/bench/rig.hpp"

namespace aortc::bench {
namespace {

constexpr auto kConnectWithin = std::chrono::seconds(30);
constexpr int kLookForStopEveryMs = 20;

void await_message(zmq::socket_t& socket, const char* problem) {
  zmq::pollitem_t item{socket.handle(), 0, ZMQ_POLLIN, 0};
  if (zmq::poll(&item, 1, kConnectWithin) == 0) throw std::runtime_error(problem);
}

// One thread plays all of them, as one trigger would.
class Cameras {
 public:
  Cameras(const RigParts& parts, std::span<const ZmqLink> links, bool spin) : parts_(parts), spin_(spin) {
    for (const ZmqLink& link : links) {
      zmq::socket_t& socket = sockets_.emplace_back(context_, zmq::socket_type::xpub);
      socket.set(zmq::sockopt::linger, 0);
      socket.set(zmq::sockopt::xpub_nodrop, true);  // so that send() can tell
      socket.bind(link.endpoint.address);
    }
  }

  void connect() {
    for (zmq::socket_t& socket : sockets_) await_message(socket, "the loop did not subscribe to a camera");
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  }

 private:
  // A frame that finds the queue full is lost, except the last, whose command ends the run.
  void run(const std::stop_token& stop) noexcept {
    const uint64_t frames = parts_.schedule.frames();
    size_t sensor = 0;
    for (uint64_t frame = 0; frame < frames && !stop.stop_requested();) {
      const int64_t early_ns = parts_.schedule.due_ns(frame) - steady_ns();
      if (early_ns > 0) {
        pause(early_ns);
      } else if (send(sensor, frame) || frame + 1 < frames) {
        sensor = (sensor + 1) % sockets_.size();
        if (sensor == 0) ++frame;
      }
    }
  }

  void pause(int64_t early_ns) const noexcept {
    if (spin_) return spin_pause();
    std::this_thread::sleep_for(std::chrono::nanoseconds(std::min(early_ns, kMillisecondNs)));
  }

  bool send(size_t sensor, uint64_t frame) noexcept {
    MessageHeader header = parts_.workload.shape.frame_header();
    header.frame = frame;
    header.time_ns = parts_.schedule.stamp_ns(frame);
    const auto pixels = parts_.workload.pixels_of(sensor, frame);
    return zmq_send(sockets_[sensor].handle(), &header, sizeof header, ZMQ_DONTWAIT | ZMQ_SNDMORE) >= 0 &&
           zmq_send_const(sockets_[sensor].handle(), pixels.data(), pixels.size_bytes(), 0) >= 0;
  }

  const RigParts parts_;
  const bool spin_;
  zmq::context_t context_;
  std::vector<zmq::socket_t> sockets_;
  std::jthread thread_;
};

class Mirror {
 public:
  Mirror(const RigParts& parts, bool spin)
      : ledger_(parts.ledger), spin_(spin), command_(parts.workload.shape.actuators) {
    socket_.set(zmq::sockopt::linger, 0);
    socket_.set(zmq::sockopt::rcvhwm, 0);  // a dropped command could not be verified
    socket_.set(zmq::sockopt::rcvtimeo, kLookForStopEveryMs);
    socket_.set(zmq::sockopt::subscribe, "");
  }

  // The loop greets a mirror with the present command.
  void connect(const std::string& address) {
    socket_.connect(address);
    await_message(socket_, "the loop did not take the mirror's subscription");
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  }

  void stop() { thread_ = {}; }

 private:
  void run(const std::stop_token& stop) noexcept {
    zmq::message_t message;
    while (!stop.stop_requested()) {
      if (zmq_msg_recv(message.handle(), socket_.handle(), spin_ ? ZMQ_DONTWAIT : 0) < 0) continue;
      const int64_t arrived_ns = steady_ns();
      MessageHeader header;
      const size_t command_bytes = command_.size() * sizeof(float);
      if (message.size() != sizeof header + command_bytes) continue;  // and is missed in the ledger
      std::memcpy(&header, message.data(), sizeof header);
      std::memcpy(command_.data(), message.data<std::byte>() + sizeof header, command_bytes);
      ledger_.enter(header, command_, arrived_ns);
    }
  }

  Ledger& ledger_;
  const bool spin_;
  std::vector<float> command_;
  zmq::context_t context_;
  zmq::socket_t socket_{context_, zmq::socket_type::sub};
  std::jthread thread_;
};

class ZmqRig final : public Rig {
 public:
  ZmqRig(const RigParts& parts, const Wiring& wiring, bool spin)
      : sources_([&] {
          std::vector<ZmqLink> all;
          for (const auto& link : wiring.sources) all.push_back(std::get<ZmqLink>(link));
          return all;
        }()),
        sink_(std::get<ZmqLink>(wiring.sinks.at(0))),
        cameras_(parts, sources_, spin),
        mirror_(parts, spin) {}

  LoopPorts ports() override {
    LoopPorts ports;
    for (const ZmqLink& source : sources_) ports.sources.push_back(make_zmq_source(loop_context_, source));
    ports.sinks.push_back(make_zmq_sink(loop_context_, sink_));
    return ports;
  }

  void connect() override {
    mirror_.connect(sink_.endpoint.address);
    cameras_.connect();
  }

  void conclude(std::span<const int64_t> /*latencies_ns*/) override { mirror_.stop(); }

 private:
  const std::vector<ZmqLink> sources_;
  const ZmqLink sink_;
  zmq::context_t loop_context_;
  Cameras cameras_;
  Mirror mirror_;
};

}  // namespace

std::unique_ptr<Rig> make_zmq_rig(const RigParts& parts, const Wiring& wiring, bool spin) {
  return std::make_unique<ZmqRig>(parts, wiring, spin);
}

}  // namespace aortc::bench
