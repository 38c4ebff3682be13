#include "bench/subscribers.hpp"

#include <zmq.hpp>

#include "bench/threaded_aggressor.hpp"

namespace aortc::bench {
namespace {

constexpr size_t kReaders = 16, kStalled = 16;
constexpr int kPatienceMs = 30'000;

std::vector<std::string> topics_of(const Settings& settings) {
  std::vector<std::string> topics{"latency", "jitter", "age", "status", "event", "slopes[1]", "modes[1]"};
  for (const auto& name : settings.names("sensors")) topics.push_back("pixels." + name + "[1]");
  for (const auto& name : settings.names("mirrors")) topics.push_back("commands." + name + "[1]");
  return topics;
}

class Subscribers final : public Aggressor {
 public:
  explicit Subscribers(const AggressorTarget& victim) : endpoint_(victim.telemetry_endpoint) {
    for (size_t at = 0; at < kReaders + kStalled; ++at) {
      zmq::socket_t& socket = sockets_.emplace_back(context_, zmq::socket_type::sub);
      socket.set(zmq::sockopt::linger, 0);
      socket.set(zmq::sockopt::rcvhwm, 8);
      for (const auto& topic : topics_of(victim.settings)) socket.set(zmq::sockopt::subscribe, topic);
      if (at < kReaders) items_.push_back({socket.handle(), -1, ZMQ_POLLIN, 0});
    }
  }

  // Subscriptions take effect well after the handshake, so this waits for a message. The sockets connect in
  // order, so it is enough to wait on the last. Only `layout` is sent as soon as it is subscribed to.
  void start() override {
    zmq::socket_t& last = sockets_.back();
    last.set(zmq::sockopt::subscribe, "layout");
    last.set(zmq::sockopt::rcvtimeo, kPatienceMs);
    for (zmq::socket_t& socket : sockets_) socket.connect(endpoint_);
    zmq::message_t topic;
    if (!last.recv(topic)) throw std::runtime_error("the subscribers could not connect");
    last.set(zmq::sockopt::unsubscribe, "layout");
    reader_.start();
  }

  uint64_t stop() override {
    reader_.stop();
    return messages_;
  }

 private:
  void read() {
    zmq_poll(items_.data(), static_cast<int>(items_.size()), /*timeout_=*/10);
    zmq::message_t part;
    for (size_t at = 0; at < kReaders; ++at) {
      while (sockets_[at].recv(part, zmq::recv_flags::dontwait) && part.more()) ++messages_;
    }
  }

  const std::string endpoint_;
  zmq::context_t context_;
  std::vector<zmq::socket_t> sockets_;
  std::vector<zmq_pollitem_t> items_;
  std::atomic<uint64_t> messages_{0};
  ThreadedAggressor reader_{{[this](const std::stop_token&) { read(); }}};
};

}  // namespace

std::unique_ptr<Aggressor> make_subscribers(const AggressorTarget& victim) {
  return std::make_unique<Subscribers>(victim);
}

}  // namespace aortc::bench
