// Subscribes to one daemon's telemetry for the dashboard. It keeps the latest message of each topic, the
// recent events, the last fault and ten minutes of latency.
#pragma once

#include <deque>
#include <map>

#include "client/connection.hpp"
#include "client/protocol.hpp"
#include "tools/dashboard/sky_feed.hpp"

namespace aortc::dashboard {

using Json = nlohmann::json;

class Feed {
 public:
  Feed(std::string label, const ClientArguments& arguments);

  const std::string& label() const { return label_; }
  std::array<void*, 2> sockets() { return {reports_.socket().handle(), pictures_.socket().handle()}; }
  // Reads the waiting messages, or only some of a long backlog. Call it at least every second.
  void read();

  bool stale() const;
  // The latest body of a JSON topic; null before the first.
  const Json& latest(const std::string& topic) const;
  const SkyFeed& sky() const { return sky_; }

  // A small summary that the page polls. Its revision numbers tell the page when to fetch the rest.
  Json overview() const;
  // Notes that a page is watching. Arrays are subscribed to only then, since each costs the loop a copy.
  void note_viewer() { viewed_ns_ = steady_ns(); }
  Json detail() const;
  // The mirrors' shapes at the last fault, or null if they have not come.
  const Json& fault_shapes() const;
  const std::string& layout() const { return layout_; }
  // Returns the topic's latest array in the format of preview_of, with size 0 if none has come.
  std::string array(const std::string& topic);

 private:
  struct Array {
    Part message;
    int64_t heard_ns = 0;
    std::string preview;
  };

  void read_from(Connection& connection, int64_t until_ns);
  void follow_viewers();
  void take(const std::string& topic, Json body);
  void take_fault_shapes(Json shapes);
  void take_latency(const Json& latency);
  void take_status(const Json& status);
  void remember(const Json& latency);

  const std::string label_;
  // Reports have their own socket, so that a flood of arrays for another subscriber cannot crowd them out.
  Connection reports_, pictures_;
  bool connected_ = false, hung_up_ = false, has_arrays_ = false;
  int64_t patience_ns_ = 0;
  std::optional<int64_t> heard_ns_, viewed_ns_;
  uint64_t revision_ = 0, layout_revision_ = 0;
  std::map<std::string, Json> latest_;
  std::string layout_ = "null";
  std::map<std::string, Array> arrays_;
  SkyFeed sky_;
  Json run_, last_fault_, fault_shapes_;
  Json events_ = Json::array();
  std::deque<std::array<double, 5>> history_;  // UTC in seconds, then p50, p99, p99.9 and the maximum in us
};

}  // namespace aortc::dashboard
