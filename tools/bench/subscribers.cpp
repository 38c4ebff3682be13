#include "tools/bench/subscribers.hpp"

#include <zmq.hpp>

#include "tools/bench/crew.hpp"

namespace aortc::bench {
namespace {

constexpr size_t kReaders = 16, kStalled = 16;

std::vector<std::string> topics_of(const Settings& settings) {
  std::vector<std::string> topics{"latency", "jitter", "age", "status", "event", "slopes[1]", "modes[1]"};
  for (const auto& name : settings.names("sensors")) topics.push_back("pixels." + name + "[1]");
  for (const auto& name : settings.names("mirrors")) topics.push_back("commands." + name + "[1]");
  return topics;
}

class Subscribers final : public Aggressor {
 public:
  explicit Subscribers(const Victim& victim) : endpoint_(victim.telemetry_endpoint) {
    for (size_t at = 0; at < kReaders + kStalled; ++at) {
      zmq::socket_t& socket = sockets_.emplace_back(context_, zmq::socket_type::sub);
      socket.set(zmq::sockopt::linger, 0);
      socket.set(zmq::sockopt::rcvhwm, 8);
      for (const auto& topic : topics_of(victim.settings)) socket.set(zmq::sockopt::subscribe, topic);
      if (at < kReaders) items_.push_back({socket.handle(), -1, ZMQ_POLLIN, 0});
    }
  }

  // They connect in order, so the last one's handshake stands for all.
  void start() override {
    zmq::monitor_t monitor;
    monitor.init(sockets_.back(), "inproc://last", ZMQ_EVENT_HANDSHAKE_SUCCEEDED);
    for (zmq::socket_t& socket : sockets_) socket.connect(endpoint_);
    if (!monitor.check_event(/*timeout=*/30'000))
      throw std::runtime_error("the subscribers could not connect");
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
  Crew reader_{{[this](const std::stop_token&) { read(); }}};
};

}  // namespace

std::unique_ptr<Aggressor> make_subscribers(const Victim& victim) {
  return std::make_unique<Subscribers>(victim);
}

}  // namespace aortc::bench
