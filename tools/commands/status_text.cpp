#include "tools/commands/status_text.hpp"

#include <spdlog/fmt/fmt.h>

#include <nlohmann/json.hpp>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "cli/histogram_text.hpp"
#include "cli/sky_report.hpp"

namespace aortc {
namespace {

std::string text_at(const nlohmann::json& object, const char* key) {
  return printable(object.at(key).get<std::string>());
}

std::vector<std::string> of_unknown_position(const nlohmann::json& status, const char* section) {
  std::vector<std::string> names;
  for (const auto& [name, one] : status.at(section).items()) {
    if (one.at("position") == "unknown") names.push_back(printable(name));
  }
  return names;
}

std::vector<std::string> alarms_of(const nlohmann::json& status) {
  std::vector<std::string> notices;
  for (const std::string& name : of_unknown_position(status, "mirrors"))
    notices.push_back(fmt::format("position of {} unknown: aortc ctl CONFIG flatten --from SHAPE", name));
  for (const std::string& name : of_unknown_position(status, "offloads"))
    notices.push_back(fmt::format("position of {0} unknown: aortc ctl CONFIG close {0} --from SHAPE", name));
  if (status.value("rate_off_nominal", false)) {
    notices.push_back(fmt::format("frame rate {:.1f} Hz, far from the nominal {:g} Hz",
                                  status.at("measured_rate_hz").get<double>(),
                                  status.at("rate_hz").get<double>()));
  }
  if (status.at("diverging").get<bool>())
    notices.emplace_back("diverging: the residual or the stroke in use has grown several times over");
  if (const auto late = status.value("late_rank", nlohmann::json()); late.is_number_unsigned())
    notices.push_back(fmt::format("rank {} on {} is late", late.get<size_t>(),
                                  text_at(status.at("ranks").at(late.get<size_t>()), "host")));
  return notices;
}

}  // namespace

std::vector<std::string> troubles_of(const nlohmann::json& status) {
  std::vector<std::string> troubles = alarms_of(status);
  const bool is_closed = status.at("state") == "closed";
  if (!is_closed) troubles.push_back("the loop is " + state_text(status));
  for (const char* section : {"mirrors", "offloads"}) {
    for (const auto& [name, one] : status.at(section).items()) {
      if (one.at("attached") == false) troubles.push_back(printable(name) + " has no driver");
      if (is_closed && one.value("state", "closed") != "closed")
        troubles.push_back(fmt::format("{} is {}", printable(name), text_at(one, "state")));
    }
  }
  // A loop that starts closed stays so while it waits for its first frame.
  if (status.at("frames").at("processed") == 0) troubles.emplace_back("no frame has been processed");
  return troubles;
}

std::vector<std::string> warnings_of(const nlohmann::json& status) {
  std::vector<std::string> notices = alarms_of(status);
  if (const auto keys = status.value("unsaved", std::vector<std::string>()); !keys.empty())
    notices.push_back(printable(fmt::format("unsaved: {}", fmt::join(keys, ", "))));
  return notices;
}

std::vector<std::string> advice_of(const nlohmann::json& status) {
  if (status.value("remedy", "").empty()) return {};
  std::vector<std::string> lines;
  // The engine can fail during another fault, which then stays the last one.
  if (const auto& fault = status.at("last_fault");
      status.at("state") == "fault" && fault.is_object() && fault.at("cause") == status.at("cause")) {
    lines = {text_at(fault, "message"),
             fmt::format("shape at {}: {}", time_text(fault), text_at(fault, "shape"))};
  } else {
    lines = {fmt::format("{}: {}", text_at(status, "state"), text_at(status, "explanation"))};
  }
  lines.push_back("what to do: " + text_at(status, "remedy"));
  return lines;
}

std::vector<std::string> notices_of(const nlohmann::json& status) {
  std::vector<std::string> notices = warnings_of(status);
  std::ranges::move(advice_of(status), std::back_inserter(notices));
  return notices;
}

std::string state_text(const nlohmann::json& status) {
  std::string text = fmt::format("{} ({}){}", text_at(status, "state"), text_at(status, "cause"),
                                 status.at("settled").get<bool>() ? "" : ", ramping");
  const auto& mirrors = status.at("mirrors");
  if (mirrors.size() <= 1 && !status.at("attached").get<bool>()) text += ", no mirror";
  for (const auto& [name, mirror] : mirrors.items()) {
    if (mirrors.size() > 1 && !mirror.at("attached").get<bool>()) text += ", no mirror " + printable(name);
    if (mirror.at("state") != status.at("state"))
      text += fmt::format(", {} {}", printable(name), text_at(mirror, "state"));
  }
  const auto& offloads = status.at("offloads");
  for (const auto& [name, offload] : offloads.items()) {
    if (!offload.at("attached").get<bool>()) text += ", no peer for offload " + printable(name);
  }
  return text;
}

std::string summary_text(const nlohmann::json& status) {
  return fmt::format("{}: {}, engine {}, generation {}", text_at(status, "name"), state_text(status),
                     text_at(status, "engine"), status.at("generation").get<uint64_t>());
}

std::string counters_text(const nlohmann::json& status) {
  std::string text;
  for (const char* counter : {"processed", "skipped", "lost", "rejected", "late"}) {
    text += fmt::format("{}{} {}", text.empty() ? "" : "  ", counter,
                        status.at("frames").at(counter).get<uint64_t>());
  }
  const auto& sensors = status.at("sensors");
  for (const auto& [name, sensor] : sensors.items()) {
    const auto count = [&frames = sensor.at("frames")](const char* fate) {
      return frames.at(fate).get<uint64_t>();
    };
    if (sensors.size() > 1)
      text += fmt::format("  {} {}/{}", printable(name), count("processed"),
                          count("processed") + count("skipped") + count("rejected"));
  }
  if (const auto rate_hz = status.value("measured_rate_hz", nlohmann::json()); rate_hz.is_number())
    text = fmt::format("{:.1f} Hz  {}", rate_hz.get<double>(), text);
  if (const auto limited = status.at("neighbour_limited").get<uint64_t>())
    text += fmt::format("  neighbour-limited {}", limited);
  if (const auto stale = status.at("stale_frames").get<uint64_t>()) text += fmt::format("  stale {}", stale);
  if (const auto bad = status.at("bad_reports").get<uint64_t>()) text += fmt::format("  bad reports {}", bad);
  return text;
}

std::vector<std::string> rank_lines(const nlohmann::json& status) {
  std::vector<std::string> lines;
  for (const auto& rank : status.value("ranks", nlohmann::json::array())) {
    const auto& latency = rank.at("latency");
    const auto figure = [&](const char* key) {
      return latency.at("count") == 0 ? "-" : duration_text(latency.at(key).get<double>());
    };
    lines.push_back(fmt::format("rank {} on {}, {}: p50 {}  p99 {}  late {}", lines.size(),
                                text_at(rank, "host"), text_at(rank, "engine"), figure("p50_us"),
                                figure("p99_us"), rank.at("late").get<uint64_t>()));
  }
  return lines;
}

std::string sky_text(const SkyReport& report, const nlohmann::json& status, size_t columns) {
  if (report.is_of_another_run(status)) return "sky: STALE, no report since the daemon restarted";
  if (report.is_stale(status))
    return fmt::format("sky: STALE, no report for {} s", report.age_ns() / kSecondNs);
  std::vector<std::string> figures;
  if (const auto& silent = report.at("/silent_actuators"); silent.is_array() && !silent.empty())
    figures.push_back(fmt::format("{} SILENT", silent.size()));
  const auto add = [&](const char* pointer, const char* format, double scale = 1) {
    if (const auto value = report.number(pointer))
      figures.push_back(fmt::format(fmt::runtime(format), *value * scale));
  };
  add("/strehl", "Strehl {:.2f}");
  add("/residual_rms", "residual {:.3g}");
  add("/seeing_arcsec", "seeing {:.2f}\"");
  add("/optical_gain", "opt. gain {:.2f}");
  add("/delay_frames", "delay {:.2f}");
  add("/coherence_time_s", "tau0 {:.1f} ms", 1e3);
  add("/lines/0/hz", "line {:.1f} Hz");
  std::string text = "sky: " + printable(report.text("/adapt/state").value_or("unknown"));
  for (const std::string& figure : figures) {
    if (text.size() + 2 + figure.size() > columns) break;
    text += "  " + figure;
  }
  return text;
}

std::string event_text(const nlohmann::json& event) {
  return fmt::format("{} {}: {}", time_text(event), text_at(event, "severity"), text_at(event, "message"));
}

std::string time_text(const nlohmann::json& message) {
  const int64_t seconds = message.at("time_ns").get<int64_t>() / kSecondNs;
  return fmt::format("{:02}:{:02}:{:02}Z", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
}

}  // namespace aortc
