#include <cstring>
#include <optional>

#include "base/clock.hpp"
#include "transport/zmq/libzmq_transport.hpp"

namespace aortc {
namespace {

constexpr int kQueuedMessages = 256;
constexpr int64_t kUpkeepEveryNs = 100 * kMillisecondNs;
constexpr int64_t kRedialAfterNs = kSecondNs;

std::span<const std::byte> bytes_of(const zmq::message_t& part) {
  return {part.data<std::byte>(), part.size()};
}

class ZmqSource final : public Source {
 public:
  ZmqSource(zmq::context_t& context, const ZmqOptions& options)
      : socket_(context, options.pattern == "sub" ? zmq::socket_type::sub : zmq::socket_type::pull,
                options.endpoint),
        header_(options.header) {
    socket_->set(zmq::sockopt::linger, 0);
    socket_->set(zmq::sockopt::maxmsgsize, kLargestMessageBytes);
    socket_->set(zmq::sockopt::rcvhwm, kQueuedMessages);
    if (options.pattern == "sub") socket_->set(zmq::sockopt::subscribe, "");
    if (!options.endpoint.bind) watch_.emplace(context, socket_);
    if (options.curve) options.curve->apply(*socket_);
    socket_.open();
  }

  bool receive(Delivery& delivery) noexcept override {
    zmq::message_t& part = parts_[newest_];
    if (!socket_.try_receive(part)) return false;
    delivery.seen_ns = steady_ns();
    delivery.form = header_ ? Delivery::Form::headed : Delivery::Form::bare;
    delivery.values = bytes_of(part);
    if (header_ && part.size() < sizeof(MessageHeader)) {
      delivery.form = Delivery::Form::garbled;
    } else if (header_) {
      std::memcpy(&delivery.header, part.data(), sizeof(MessageHeader));
      delivery.values = delivery.values.subspan(sizeof(MessageHeader));
      if (delivery.values.empty() && part.more() && socket_.try_receive(part))
        delivery.values = bytes_of(part);
    }
    while (part.more() && socket_.try_receive(part)) delivery.form = Delivery::Form::garbled;
    return true;
  }

  void keep() noexcept override { newest_ = 1 - newest_; }

  // The source redials by itself, because libzmq never reconnects to a peer that broke the protocol or the
  // size limit.
  void prepare(std::span<std::byte> /*frame_buffer*/) noexcept override {
    const int64_t now_ns = steady_ns();
    if (!watch_ || now_ns < next_upkeep_ns_) return;
    next_upkeep_ns_ = now_ns + kUpkeepEveryNs;
    for (auto change = watch_->poll(); change != ConnectionWatch::Change::none; change = watch_->poll()) {
      redial_ns_.reset();
      if (change == ConnectionWatch::Change::disconnected) redial_ns_ = now_ns + kRedialAfterNs;
    }
    if (redial_ns_ && now_ns >= *redial_ns_) {
      redial_ns_.reset();
      socket_.redial();
    }
  }

  int wake_fd() const noexcept override { return socket_.wake_fd(); }

 private:
  Socket socket_;
  const bool header_;
  std::array<zmq::message_t, 2> parts_;  // one is received into, while the other holds the kept frame
  size_t newest_ = 0;
  std::optional<ConnectionWatch> watch_;
  int64_t next_upkeep_ns_ = 0;
  std::optional<int64_t> redial_ns_;
};

}  // namespace

std::unique_ptr<Source> make_zmq_source(zmq::context_t& context, const ZmqOptions& options) {
  return std::make_unique<ZmqSource>(context, options);
}

}  // namespace aortc
