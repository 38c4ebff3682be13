// A camera and a mirror on threads of their own, which reach the loop as other processes would.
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

class Camera {
 public:
  Camera(const RigParts& parts, const std::string& address, bool spin) : parts_(parts), spin_(spin) {
    socket_.set(zmq::sockopt::linger, 0);
    socket_.set(zmq::sockopt::xpub_nodrop, true);  // so that send() can tell
    socket_.bind(address);
  }

  void connect() {
    await_message(socket_, "the loop did not subscribe to the camera");
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  }

 private:
  // A frame that finds the queue full is lost, except the last, whose command ends the run.
  void run(const std::stop_token& stop) noexcept {
    const uint64_t frames = parts_.schedule.frames();
    for (uint64_t frame = 0; frame < frames && !stop.stop_requested();) {
      const int64_t early_ns = parts_.schedule.due_ns(frame) - steady_ns();
      if (early_ns > 0) {
        pause(early_ns);
      } else if (send(frame) || frame + 1 < frames) {
        ++frame;
      }
    }
  }

  void pause(int64_t early_ns) const noexcept {
    if (spin_) return spin_pause();
    std::this_thread::sleep_for(std::chrono::nanoseconds(std::min(early_ns, kMillisecondNs)));
  }

  bool send(uint64_t frame) noexcept {
    const uint32_t side = parts_.workload.shape.side();
    MessageHeader header = whole_array_header(DataType::uint16, side, side);
    header.frame = frame;
    header.time_ns = utc_ns();
    const auto pixels = parts_.workload.pixels_of(frame);
    return zmq_send(socket_.handle(), &header, sizeof header, ZMQ_DONTWAIT | ZMQ_SNDMORE) >= 0 &&
           zmq_send_const(socket_.handle(), pixels.data(), pixels.size(), 0) >= 0;
  }

  const RigParts parts_;
  const bool spin_;
  zmq::context_t context_;
  zmq::socket_t socket_{context_, zmq::socket_type::xpub};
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
      : source_(wiring.sources.at(0)),
        sink_(wiring.sinks.at(0)),
        camera_(parts, source_.endpoint.address, spin),
        mirror_(parts, spin) {}

  LoopPorts ports() override {
    LoopPorts ports;
    ports.sources.push_back(make_zmq_source(loop_context_, source_));
    ports.sinks.push_back(make_zmq_sink(loop_context_, sink_));
    return ports;
  }

  void connect() override {
    mirror_.connect(sink_.endpoint.address);
    camera_.connect();
  }

  void conclude(std::span<const int64_t> /*latencies_ns*/) override { mirror_.stop(); }

 private:
  const ZmqLink source_, sink_;
  zmq::context_t loop_context_;
  Camera camera_;
  Mirror mirror_;
};

}  // namespace

std::unique_ptr<Rig> make_zmq_rig(const RigParts& parts, const Wiring& wiring, bool spin) {
  return std::make_unique<ZmqRig>(parts, wiring, spin);
}

}  // namespace aortc::bench
