#include "tools/dashboard/order_link.hpp"

#include <spdlog/fmt/fmt.h>

#include <random>

#include "base/error.hpp"
#include "tools/dashboard/gain.hpp"

namespace aortc::dashboard {
namespace {

constexpr const char* kGainKey = "controller.gain";
constexpr const char* kRestarted = "the daemon has restarted since the page showed it";
constexpr size_t kMostOrders = 16, kMostRepliesAtOnce = 64;
// After the first an operator no longer expects the order to act. The second outlasts a usual ramp.
constexpr int64_t kProbePatienceNs = 2 * kSecondNs, kReplyPatienceNs = 10 * kSecondNs;
// A tunnel that stalls may deliver an order long after the page has given up on it.
constexpr double kOldestPageMs = 5000;

// A filter or a state-space law without the key has a gain of 1.
Value gain_in(const Reply& reply) {
  const Json& gain = reply.json.at("result").at(kGainKey);
  return gain.is_null() ? Value(1.0) : value_from_json(kGainKey, gain, reply.arrays);
}

std::string refusal_in(const Reply& reply) {
  const Json& error = reply.json.at("error");
  if (error.at("key") == "if_run") return kRestarted;
  if (error.at("key") == "if_generation") return "another change came first, so try again";
  return error.at("message");
}

}  // namespace

void OrderLink::Order::end(Stage outcome, std::string why) {
  stage = outcome;
  message = std::move(why);
  if (outcome != Stage::unanswered) awaited_id.clear();  // a late reply still tells what became of the order
}

// The daemon takes a repeated id for a retry, so the ids must differ from those of any other dashboard.
OrderLink::OrderLink(const Feed& feed, const ClientArguments& arguments)
    : feed_(feed),
      connection_(arguments, "control", zmq::socket_type::dealer),
      id_prefix_(fmt::format("{:08x}{:08x}-", std::random_device()(), std::random_device()())) {}

uint64_t OrderLink::give(const Json& request) {
  Order order{.op = request.at("op"), .given_ns = steady_ns()};
  if (order.op != "open" && order.op != "close" && order.op != "flatten" && order.op != "gain")
    throw InputError("", "op",
                     fmt::format("found {}, expected open, close, flatten or gain", excerpt(order.op)));
  if (!request.at("run").is_number_unsigned()) throw InputError("", "run", "expected a whole number");
  order.run = request.at("run");
  if (order.op == "gain") {
    if (!request.at("gain").is_number()) throw InputError("", "gain", "expected a number");
    order.gain = request.at("gain");
  }
  std::string obstacle = obstacle_to(order, request);
  if (obstacle.empty()) order.awaited_id = ask_for_gain(order.run);
  if (order.awaited_id.empty())
    order.end(Stage::refused, obstacle.empty() ? "the daemon takes no requests" : std::move(obstacle));
  order.number = ++orders_given_;
  orders_.push_back(std::move(order));
  if (orders_.size() > kMostOrders) orders_.pop_front();
  return orders_given_;
}

// Stale telemetry is no obstacle, since the operator may need to open a loop that has stopped publishing.
std::string OrderLink::obstacle_to(const Order& order, const Json& request) const {
  const Json& status = feed_.latest("status");
  if (static_cast<double>(steady_ns()) / kMillisecondNs - request.at("shown_ms").get<double>() >
      kOldestPageMs)
    return "the page was out of date, or the order was held up on its way";
  if (!connected_) return "no daemon answers at " + connection_.address();
  if (status.is_null() || status.at("run") != order.run) return kRestarted;
  if (order.op == "gain" && status.value("adapted", false) && !request.value("overrules_adapt", false))
    return "aortc adapt is tuning this loop, and a gain would overrule it";
  return {};
}

std::string OrderLink::send(Outgoing request) {
  const std::string id = id_prefix_ + std::to_string(++requests_);
  request.json["id"] = id;
  return request.seal().send(connection_.socket(), {}) ? id : "";
}

std::string OrderLink::ask_for_gain(uint64_t run) {
  return send({.json = {{"op", "get"}, {"args", {{"key", kGainKey}}}, {"if_run", run}}});
}

void OrderLink::serve() {
  connected_ = connection_.connected();
  const bool hung_up = std::exchange(hang_ups_, connection_.hang_ups()) != connection_.hang_ups();
  give_up_on_late_orders(hung_up);
  if (hung_up) gain_request_id_.clear();
  for (size_t replies = 0; replies < kMostRepliesAtOnce; ++replies) {
    const auto parts = receive_parts(connection_.socket());
    if (parts.empty()) break;
    try {
      take({parse_json(*parts[0]), parse_arrays(std::span(parts).subspan(1))});
    } catch (const std::exception&) {
      continue;  // whatever is at this endpoint is no daemon, so the order runs out of time
    }
  }
  follow_gain();
}

void OrderLink::give_up_on_late_orders(bool hung_up) {
  for (Order& order : orders_) {
    const int64_t waited_ns = steady_ns() - order.given_ns;
    if (order.stage == Stage::probing && (hung_up || waited_ns > kProbePatienceNs))
      order.end(Stage::refused, "the daemon does not answer, so the order was not sent");
    if (order.stage == Stage::sent && hung_up)
      order.end(Stage::unanswered, "the daemon stopped before it replied");
    if (order.stage == Stage::sent && waited_ns > kReplyPatienceNs)
      order.end(Stage::unanswered, "the daemon has the order, and may still carry it out");
  }
}

// At most one such request is under way, so they cannot pile up before a daemon that hangs.
void OrderLink::follow_gain() {
  const Json& status = feed_.latest("status");
  if (!connected_ || !gain_request_id_.empty() || feed_.stale()) return;
  const Json run = status.at("run"), generation = status.value("generation", Json());
  if (!run.is_number_unsigned() || (run == gain_run_ && generation == gain_generation_)) return;
  if (run != gain_run_) gain_ = nullptr;
  gain_run_ = run;
  gain_generation_ = generation;
  gain_request_id_ = ask_for_gain(run);
}

void OrderLink::take(const Reply& reply) {
  const std::string id = reply.json.at("id");
  const bool ok = reply.json.at("ok");
  if (id.empty()) return;
  if (id == gain_request_id_) {
    gain_request_id_.clear();
    gain_ = ok ? describe_gain(gain_in(reply)) : Json();
  }
  const auto order = std::ranges::find(orders_, id, &Order::awaited_id);
  if (order == orders_.end()) return;
  if (!ok) return order->end(Stage::refused, refusal_in(reply));
  if (order->stage != Stage::probing) return order->end(Stage::done);
  try {
    send_order(*order, reply);
  } catch (const std::runtime_error& error) {
    order->end(Stage::refused, error.what());
  }
}

void OrderLink::send_order(Order& order, const Reply& gain_reply) {
  Outgoing request{.json = {{"op", order.op}, {"args", Json::object()}, {"if_run", order.run}}};
  if (order.op == "gain") {
    // The condition keeps this from overwriting gains that were set since they were read.
    request.json.update({{"op", "set"}, {"if_generation", gain_reply.json.at("generation")}});
    request.json["args"][kGainKey] = request.refer_to(gain_scaled_to(gain_in(gain_reply), order.gain));
  }
  order.awaited_id = send(std::move(request));
  if (order.awaited_id.empty()) throw std::runtime_error("the daemon takes no requests");
  order.stage = Stage::sent;
}

Json OrderLink::overview() const {
  constexpr const char* kOutcomes[] = {"waiting", "waiting", "done", "refused", "unanswered"};
  Json orders = Json::array();
  for (const Order& order : orders_) {
    orders.push_back({{"number", order.number},
                      {"outcome", kOutcomes[static_cast<size_t>(order.stage)]},
                      {"message", order.message}});
  }
  return {{"gain", gain_}, {"shown_ms", steady_ns() / kMillisecondNs}, {"orders", std::move(orders)}};
}

}  // namespace aortc::dashboard
