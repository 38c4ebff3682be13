// Carries the page's orders to one daemon's control socket, and keeps their outcomes. It never waits.
//
// An order leaves only when the daemon has just answered a request for its gain, so a daemon that hangs finds
// no old order when it wakes. Each request names the run that the page showed, so a later daemon refuses it.
// One socket carries them all, which keeps them in order.
#pragma once

#include <deque>

#include "client/control_client.hpp"
#include "tools/dashboard/feed.hpp"

namespace aortc::dashboard {

class OrderLink {
 public:
  OrderLink(const Feed& feed, const ClientArguments& arguments);

  void* socket() { return connection_.socket().handle(); }
  // Takes "op", and the "run" and "shown_ms" that the page last saw. The op "gain" adds "gain" and perhaps
  // "overrules_adapt". Returns the order's number. Throws InputError or Json::exception if it is malformed.
  uint64_t give(const Json& request);
  // Reads the replies, gives up on late ones and keeps the gain up to date. Call it several times a second.
  void serve();
  // The present gain, and the outcomes of the latest orders.
  Json overview() const;

 private:
  enum class Stage { probing, sent, done, refused, unanswered };
  struct Order {
    uint64_t number = 0;
    std::string op;
    uint64_t run = 0;
    double gain = 0;
    int64_t given_ns = 0;
    Stage stage = Stage::probing;
    std::string message, awaited_id;

    void end(Stage outcome, std::string why = {});
  };

  std::string obstacle_to(const Order& order, const Json& request) const;
  // Returns the request's id, or an empty one if the socket took nothing.
  std::string send(Outgoing request);
  std::string ask_for_gain(uint64_t run);
  void follow_gain();
  void take(const Reply& reply);
  void send_order(Order& order, const Reply& gain_reply);
  void give_up_on_late_orders(bool hung_up);

  const Feed& feed_;
  Connection connection_;
  const std::string id_prefix_;
  uint64_t requests_ = 0, orders_given_ = 0, hang_ups_ = 0;
  bool connected_ = false;
  std::deque<Order> orders_;

  Json gain_, gain_run_, gain_generation_;
  std::string gain_request_id_;
};

}  // namespace aortc::dashboard
