#include "daemon/control/server.hpp"

#include <algorithm>

namespace aortc {
namespace {

constexpr int kMostRequestsAtOnce = 64;  // so that a flood cannot keep the watchdog waiting
constexpr size_t kMostUnanswered = 1024;
constexpr size_t kMostAskers = 64;
constexpr size_t kRememberedReplies = 1024;
constexpr size_t kRememberedBytes = 64 << 20;
constexpr size_t kLargestRememberedBytes = 256 << 10;
constexpr size_t kMostUnreadArrayBytes = 512 << 20;
constexpr int64_t kRememberedNs = 60 * kSecondNs;

// A ROUTER adds the client's address. A REQ adds an empty part, perhaps after a number; a DEALER need not.
size_t envelope_length(std::span<const Part> parts) {
  for (size_t at = 1; at < std::min<size_t>(parts.size(), 3); ++at) {
    if (parts[at]->empty()) return at + 1;
  }
  return 1;
}

size_t digest_of(std::span<const Part> parts) {
  size_t digest = 0;
  for (const Part& part : parts) digest = digest * 31 + std::hash<std::string_view>()(part->to_string_view());
  return digest;
}

// Only these requests are matched to retries from another connection. Reads and orders to stop are safer run
// twice than mistaken for another client's request.
bool must_not_run_twice(const nlohmann::json& request) {
  const auto op = request.find("op");
  return op != request.end() && (*op == "set" || *op == "reload" || *op == "save" || *op == "dump" ||
                                 *op == "close" || *op == "resume");
}

bool is_ready(const std::future<Outcome>& future) {
  return future.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

}  // namespace

// A retry may come over a new connection, but two clients that both count from 1 must not get each
// other's replies.
bool ControlServer::Exchange::is_repeated_by(const Exchange& later) const {
  return !id.is_null() && id == later.id && (client == later.client || (digest && digest == later.digest));
}

ControlServer::ControlServer(zmq::context_t& context, const ServerLink& link, int64_t max_part_bytes)
    : socket_(context, zmq::socket_type::router, link.endpoint) {
  socket_->set(zmq::sockopt::maxmsgsize, max_part_bytes);
  socket_->set(zmq::sockopt::rcvhwm, 16);
  if (link.curve) link.curve->apply(*socket_);
  socket_.open();
}

void ControlServer::serve(Operations& operations, const LoopReport& report) {
  for (int requests = 0; requests < kMostRequestsAtOnce; ++requests) {
    const auto parts = receive_parts(*socket_);
    if (parts.empty()) break;
    take(parts, operations);
  }
  for (auto exchange = unanswered_.begin(); exchange != unanswered_.end();) {
    if (!exchange->outcome && is_ready(exchange->future)) exchange->outcome = exchange->future.get();
    const LoopStatus loop_status = report.loop_status.load();
    if (!exchange->outcome ||
        (exchange->outcome->awaits_ramp && !loop_status.settled && loop_status.movable)) {
      ++exchange;
      continue;
    }
    const MirrorSet left_open =
        loop_status.state == LoopState::fault ? ~MirrorSet() : MirrorSet(loop_status.engaged);
    if ((exchange->outcome->flattens & left_open).any()) {
      exchange->outcome =
          failure(ControlError("interrupted", "the loop left the open state before the mirror was flat"));
    }
    answer(std::move(*exchange), report);
    exchange = unanswered_.erase(exchange);
  }
  forget_old();
}

void ControlServer::dismiss(const LoopReport& report) {
  for (Exchange& exchange : std::exchange(unanswered_, {})) {
    exchange.outcome = failure(ControlError("stopping", "the daemon stopped before this was complete"));
    answer(std::move(exchange), report);
  }
}

void ControlServer::take(std::span<const Part> parts, Operations& operations) {
  const auto body = parts.subspan(envelope_length(parts));
  Exchange exchange{.client = parts[0]->to_string(), .askers = {{}}};
  for (const Part& part : parts.first(parts.size() - body.size()))
    exchange.askers[0].push_back(part->to_string());
  try {
    if (body.empty()) throw ControlError("bad_request", "found an empty request, expected JSON");
    const auto json = parse_request_json(*body[0]);
    exchange.id = json.at("id");
    if (!exchange.id.is_null() && must_not_run_twice(json)) exchange.digest = digest_of(body);
    if (join_earlier(exchange)) return;
    if (unanswered_.size() >= kMostUnanswered) throw ControlError("busy", "too many requests are waiting");
    exchange.future = operations.start(parse_request(json, body.subspan(1)));
  } catch (const std::exception& error) {
    exchange.outcome = failure(error);
  }
  unanswered_.push_back(std::move(exchange));
}

bool ControlServer::join_earlier(const Exchange& exchange) {
  const auto repeats = [&](const Exchange& earlier) { return earlier.is_repeated_by(exchange); };
  if (const auto earlier = std::ranges::find_if(answered_, repeats); earlier != answered_.end()) {
    earlier->reply.send(*socket_, exchange.askers[0]);
    return true;
  }
  const auto earlier = std::ranges::find_if(unanswered_, repeats);
  if (earlier == unanswered_.end()) return false;
  if (earlier->askers.size() == kMostAskers) earlier->askers.erase(earlier->askers.begin());
  earlier->askers.push_back(exchange.askers[0]);
  return true;
}

void ControlServer::answer(Exchange exchange, const LoopReport& report) {
  if (!exchange.outcome->reply.arrays.empty() && unread_array_bytes() > kMostUnreadArrayBytes) {
    exchange.outcome =
        failure(ControlError("busy", "clients have left over 512 MB of earlier replies unread"));
  }
  Outgoing& reply = exchange.outcome->reply;
  reply.json.update({{"id", exchange.id}, {"run", report.run}, {"sequence", report.sequence.get()}});
  reply.json.emplace("generation", report.generation.get());
  exchange.reply = reply.seal();
  exchange.outcome.reset();
  for (const Envelope& asker : exchange.askers) exchange.reply.send(*socket_, asker);

  // Large replies are not cached: only reads have them, and a read is harmless to repeat.
  if (exchange.id.is_null() || exchange.reply.bytes() > kLargestRememberedBytes) return;
  answered_bytes_ += exchange.reply.bytes();
  exchange.answered_ns = steady_ns();
  exchange.askers.clear();
  answered_.push_back(std::move(exchange));
}

void ControlServer::forget_old() {
  while (!answered_.empty() && (answered_.size() > kRememberedReplies || answered_bytes_ > kRememberedBytes ||
                                steady_ns() - answered_.front().answered_ns > kRememberedNs)) {
    answered_bytes_ -= answered_.front().reply.bytes();
    answered_.pop_front();
  }
}

}  // namespace aortc
