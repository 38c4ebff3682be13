#include "tools/dashboard/feed.hpp"

#include <cmath>

#include "telemetry/recent_events.hpp"
#include "tools/dashboard/preview.hpp"

namespace aortc::dashboard {
namespace {

constexpr std::array kReportTopics{"latency", "jitter", "age", "applied",     "stages",
                                   "status",  "event",  "sky", "fault_shapes"};
constexpr std::array kViewerTopics{"layout", "pixels.", "slopes.", "commands."};
constexpr int64_t kViewerPatienceNs = 10 * kSecondNs;
constexpr int64_t kTurnNs = 10 * kMillisecondNs;  // the longest that one socket may hold up the thread
constexpr size_t kMostEvents = 100, kMostArrays = 4 * kMaxListEntries, kMostMessagesAtOnce = 1000;
constexpr double kHistorySeconds = 600;

// Drops whatever is nested deeper than any real report, since printing JSON recurses.
Json shallow_json(std::string_view text) {
  constexpr int kDeepest = 8;
  return Json::parse(text, [](int depth, Json::parse_event_t, const Json&) { return depth <= kDeepest; });
}

double seconds_since(int64_t time_ns) { return static_cast<double>(steady_ns() - time_ns) / kSecondNs; }

}  // namespace

Feed::Feed(std::string label, const ClientArguments& arguments)
    : label_(std::move(label)),
      reports_(arguments, "telemetry", zmq::socket_type::sub),
      pictures_(arguments, "telemetry", zmq::socket_type::sub) {
  for (const char* topic : kReportTopics) reports_.socket().set(zmq::sockopt::subscribe, topic);
}

void Feed::read() {
  const uint64_t hang_ups = reports_.hang_ups();
  const Json run = run_;
  connected_ = reports_.connected();
  // After a hang-up, all waiting messages are read now. If some were read later, they would make the old
  // daemon look alive, even after another has taken its place.
  const bool just_hung_up = reports_.hang_ups() != hang_ups;
  read_from(reports_, just_hung_up ? INT64_MAX : steady_ns() + kTurnNs);
  if (just_hung_up && run_ == run) hung_up_ = true;

  pictures_.connected();  // drains the socket's monitor, which must not fill up
  follow_viewers();
  read_from(pictures_, steady_ns() + kTurnNs);
}

void Feed::read_from(Connection& connection, int64_t until_ns) {
  for (size_t messages = 0; messages < kMostMessagesAtOnce && steady_ns() < until_ns; ++messages) {
    const auto parts = receive_parts(connection.socket());
    if (parts.empty()) return;
    if (parts.size() != 2) continue;
    const std::string topic = parts[0]->to_string();
    if (topic == "layout" || std::ranges::count(kReportTopics, topic) > 0) {
      try {
        if (Json body = shallow_json(parts[1]->to_string_view()); body.is_object())
          take(topic, std::move(body));
      } catch (const Json::exception&) {
        continue;  // whatever is at this endpoint is no daemon, and so stays stale
      }
    } else if (!topic.ends_with(']') && (arrays_.size() < kMostArrays || arrays_.contains(topic))) {
      arrays_[topic] = {parts[1], steady_ns()};  // a topic with brackets is a series that another asked for
    }
  }
}

void Feed::follow_viewers() {
  const bool wanted = viewed_ns_ && steady_ns() - *viewed_ns_ < kViewerPatienceNs;
  if (std::exchange(has_arrays_, wanted) == wanted) return;
  for (const char* topic : kViewerTopics) {
    if (wanted) pictures_.socket().set(zmq::sockopt::subscribe, topic);
    if (!wanted) pictures_.socket().set(zmq::sockopt::unsubscribe, topic);
  }
  arrays_.clear();
}

// A malformed message throws before any of it is stored.
void Feed::take(const std::string& topic, Json body) {
  if (topic == "layout") {
    body.erase("time_ns");
    if (const std::string text = body.dump(); std::exchange(layout_, text) != text) ++layout_revision_;
    return;
  }
  if (topic == "fault_shapes") return take_fault_shapes(std::move(body));
  if (topic == "sky") return sky_.take(std::move(body));
  ++revision_;
  if (topic == "event") return add_recent_event(events_, std::move(body), kMostEvents);
  if (topic == "latency") take_latency(body);
  if (topic == "status") take_status(body);
  latest_[topic] = std::move(body);
}

// A restart into the fault state does not replace the original fault, which says more.
void Feed::take_fault_shapes(Json shapes) {
  const Json& time_ns = shapes.at("time_ns");
  if (fault_shapes_.is_null() ||
      (shapes.at("cause") != "earlier_fault" && time_ns != fault_shapes_.at("time_ns")))
    fault_shapes_ = std::move(shapes);
}

const Json& Feed::fault_shapes() const {
  static const Json nothing;
  const bool match = fault_shapes_.is_object() && last_fault_.is_object() &&
                     fault_shapes_.at("time_ns") == last_fault_.value("time_ns", Json());
  return match ? fault_shapes_ : nothing;
}

void Feed::take_latency(const Json& latency) {
  const Json& last = latest("latency");
  if (!last.is_null() && last.at("run") == latency.at("run")) {
    // A `stages` report follows each latency report while it is enabled, so an older one means that it is
    // off.
    if (const Json& stages = latest("stages");
        !stages.is_null() && stages.value("time_ns", Json()) < last.at("time_ns"))
      latest_.erase("stages");
  }
  remember(latency);
}

void Feed::take_status(const Json& status) {
  const int64_t patience_ns = stale_after_ns(std::clamp(status.at("interval_s").get<double>(), 0.0, 86400.0));
  const Json &run = status.at("run"), fault = status.value("last_fault", Json());
  // A restart into the fault state does not replace the original fault, which says more.
  if (fault.is_object() && (last_fault_.is_null() || fault.at("cause") != "earlier_fault"))
    last_fault_ = fault;
  if (const Json earlier = std::exchange(run_, run); !earlier.is_null() && earlier != run) {
    std::erase_if(latest_, [&](const auto& other) { return other.second.value("run", Json()) != run; });
    arrays_.clear();
    layout_ = "null";
    ++layout_revision_;
  }
  patience_ns_ = patience_ns;
  heard_ns_ = steady_ns();
  hung_up_ = false;
}

// Adds to the history, which has one point a second with the largest value of each figure in that second.
void Feed::remember(const Json& latency) {
  if (latency.at("count") == 0) return;
  std::array<double, 5> point{std::floor(latency.at("time_ns").get<double>() / 1e9), latency.at("p50_us"),
                              latency.at("p99_us"), latency.at("p999_us"), latency.at("max_us")};
  if (!history_.empty() && point[0] < history_.back()[0])
    history_.clear();  // the daemon's clock was set back
  if (!history_.empty() && point[0] == history_.back()[0]) {
    std::ranges::transform(point, history_.back(), point.begin(),
                           [](double one, double another) { return std::max(one, another); });
    history_.pop_back();
  }
  history_.push_back(point);
  while (history_.front()[0] < point[0] - kHistorySeconds) history_.pop_front();
}

bool Feed::stale() const {
  return !connected_ || hung_up_ || !heard_ns_ || steady_ns() - *heard_ns_ > patience_ns_;
}

const Json& Feed::latest(const std::string& topic) const {
  static const Json nothing;
  const auto found = latest_.find(topic);
  return found != latest_.end() ? found->second : nothing;
}

Json Feed::overview() const {
  Json arrays = Json::object();
  for (const auto& [topic, array] : arrays_)
    arrays[topic] = {{"revision", array.heard_ns / 1000}, {"age_s", seconds_since(array.heard_ns)}};
  return {{"label", label_},
          {"endpoint", reports_.address()},
          {"stale", stale()},
          {"silent_s", heard_ns_ ? Json(seconds_since(*heard_ns_)) : Json()},
          {"status", latest("status")},
          {"last_fault", last_fault_},
          {"has_fault_shapes", !fault_shapes().is_null()},
          {"revision", revision_},
          {"layout_revision", layout_revision_},
          {"sky", sky_.overview(latest("status"))},
          {"arrays", std::move(arrays)}};
}

Json Feed::detail() const {
  return {{"latency", latest("latency")},
          {"jitter", latest("jitter")},
          {"applied", latest("applied")},
          {"history", history_},
          {"events", events_}};
}

std::string Feed::array(const std::string& topic) {
  const auto found = arrays_.find(topic);
  if (found == arrays_.end()) return preview_of({});
  Array& array = found->second;
  if (array.preview.empty()) array.preview = preview_of(array.message->to_string_view());
  return array.preview;
}

}  // namespace aortc::dashboard
