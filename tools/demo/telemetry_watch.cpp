#include "tools/demo/telemetry_watch.hpp"

#include <spdlog/fmt/fmt.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "base/clock.hpp"
#include "cli/histogram_text.hpp"
#include "cli/sky_report.hpp"
#include "simulator/observation.hpp"

namespace aortc::demo {

TelemetryWatch::TelemetryWatch(const Settings& settings)
    : socket_(context_, zmq::socket_type::sub, Endpoint(settings, "telemetry", false)) {
  socket_->set(zmq::sockopt::linger, 0);
  socket_->set(zmq::sockopt::reconnect_ivl, 10);
  for (const char* topic : {"latency", "status", "sky"}) socket_->set(zmq::sockopt::subscribe, topic);
  socket_.open();
}

void TelemetryWatch::poll() {
  for (zmq::message_t topic, body; socket_.try_receive(topic) && topic.more() && socket_.try_receive(body);) {
    if (topic.to_string_view() == "sky") {
      adapt_state_ =
          SkyReport(nlohmann::json::parse(body.to_string_view())).text("/adapt/state").value_or("");
    } else {
      (topic.to_string_view() == "latency" ? latency_ : status_) = body.to_string();
    }
  }
}

void TelemetryWatch::print_latency(int64_t frames) {
  const auto complete = [&] {
    poll();
    return !latency_.empty() && !status_.empty() &&
           nlohmann::json::parse(latency_).at("total").at("count") >= frames;
  };
  const int64_t deadline_ns = steady_ns() + 2 * kSecondNs;
  while (!complete() && steady_ns() < deadline_ns) std::this_thread::sleep_for(std::chrono::milliseconds(5));
  if (latency_.empty() || status_.empty()) throw std::runtime_error("the daemon published no latency");

  const nlohmann::json total = nlohmann::json::parse(latency_).at("total");
  const auto figure = [&](const char* key) { return duration_text(total.at(key).get<double>()); };
  sim::say(fmt::format("\nLatency from frame to command, over {} frames on the {} engine",
                       total.at("count").get<int64_t>(),
                       nlohmann::json::parse(status_).at("engine").get<std::string>()));
  sim::say(fmt::format("p50 {}  p99 {}  p99.9 {}  max {}", figure("p50_us"), figure("p99_us"),
                       figure("p999_us"), figure("max_us")));
  for (const std::string& line : draw_histogram(total, 78, 12)) sim::say(line);
}

}  // namespace aortc::demo
