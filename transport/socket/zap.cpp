#include "transport/socket/zap.hpp"

#include <algorithm>

namespace aortc {

zmq::socket_t open_zap_socket(zmq::context_t& context) {
  zmq::socket_t socket(context, zmq::socket_type::router);
  socket.set(zmq::sockopt::linger, 0);
  socket.bind("inproc://zeromq.zap.01");
  return socket;
}

std::optional<ZapRequest> ZapRequest::receive(zmq::socket_t& zap_socket) noexcept {
  ZapRequest request;
  for (zmq::message_t& part : request.parts_) {
    if (zmq_msg_recv(part.handle(), zap_socket.handle(), ZMQ_DONTWAIT) < 0) break;
    if (!part.more()) return request;
  }
  return std::nullopt;
}

bool ZapRequest::satisfies(const ServerLink& server) const noexcept {
  if (text(kDomain) != server.endpoint.section || !server.endpoint.allow.admits(text(kAddress))) return false;
  return !server.curve || (text(kMechanism) == "CURVE" && server.curve->admits(text(kClientKey)));
}

void ZapRequest::answer(zmq::socket_t& zap_socket, bool admitted) const noexcept {
  const std::string_view reply[] = {text(kRoute), "", "1.0", text(kRequestId), admitted ? "200" : "400",
                                    "",           ""};
  for (const auto part : reply) zmq_send(zap_socket.handle(), part.data(), part.size(), ZMQ_SNDMORE);
  zmq_send(zap_socket.handle(), "", 0, 0);
}

ZapHandler::ZapHandler(zmq::context_t& context, std::vector<ServerLink> servers)
    : servers_(std::move(servers)) {
  std::erase_if(servers_,
                [](const ServerLink& server) { return !server.curve && !server.endpoint.allow.restricts(); });
  if (servers_.empty()) return;
  socket_ = open_zap_socket(context);
  thread_ = std::thread([this] { serve(); });
}

ZapHandler::~ZapHandler() {
  stopping_ = true;
  if (thread_.joinable()) thread_.join();
}

void ZapHandler::serve() {
  constexpr int kLookForStopEveryMs = 50;
  while (!stopping_) {
    if (const auto request = ZapRequest::receive(socket_)) {
      const auto satisfied = [&](const ServerLink& server) { return request->satisfies(server); };
      request->answer(socket_, std::ranges::any_of(servers_, satisfied));
    } else {
      zmq_pollitem_t item{socket_.handle(), -1, ZMQ_POLLIN, 0};
      zmq_poll(&item, 1, kLookForStopEveryMs);
    }
  }
}

}  // namespace aortc
