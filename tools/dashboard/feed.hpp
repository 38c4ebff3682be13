#pragma once

#include <deque>
#include <map>

#include "client/connection.hpp"
#include "client/protocol.hpp"

namespace aortc::dashboard {

using Json = nlohmann::json;

// The latest of one daemon's telemetry, and a little of its past.
class Feed {
 public:
  Feed(std::string label, const ClientArguments& arguments);

  const std::string& label() const { return label_; }
  std::array<void*, 2> sockets() { return {reports_.socket().handle(), pictures_.socket().handle()}; }
  // Takes in what has come, or part of a backlog. Call it at least every second.
  void read();

  bool stale() const;
  // The latest body of a JSON topic; null before the first.
  const Json& latest(const std::string& topic) const;

  // Small, and asked for often. Its revisions tell the page when to ask for the rest.
  Json overview() const;
  // Arrays are subscribed to only while this is being asked for, since the loop copies each that is wanted.
  void note_viewer() { viewed_ns_ = steady_ns(); }
  Json detail() const;
  const std::string& layout() const { return layout_; }
  // As preview_of gives it; of size 0 before the first.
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
  void take_event(Json event);
  void take_latency(Json& latency);
  void take_status(const Json& status);
  void remember(const Json& latency);

  const std::string label_;
  // Apart, so that a flood of arrays for some other subscriber costs no report.
  Connection reports_, pictures_;
  bool connected_ = false, hung_up_ = false, has_arrays_ = false;
  int64_t patience_ns_ = 0;
  std::optional<int64_t> heard_ns_, viewed_ns_;
  uint64_t revision_ = 0, layout_revision_ = 0;
  std::map<std::string, Json> latest_;
  std::string layout_ = "null";
  std::map<std::string, Array> arrays_;
  Json run_, last_fault_;
  std::deque<Json> events_;
  std::deque<std::array<double, 5>> history_;  // UTC in seconds, then p50, p99, p99.9 and the maximum in us
};

}  // namespace aortc::dashboard
