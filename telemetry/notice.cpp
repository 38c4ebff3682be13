#include "telemetry/notice.hpp"

#include <spdlog/fmt/fmt.h>

#include <nlohmann/json.hpp>

#include "telemetry/causes.hpp"
#include "telemetry/status.hpp"

namespace aortc {
namespace {

Severity severity_of(const Event& event) {
  if (event.kind == EventKind::mirror_attached || event.kind == EventKind::offload_attached ||
      event.kind == EventKind::position_known || event.kind == EventKind::emptying_queue)
    return Severity::info;
  if (event.kind == EventKind::position_unknown && !event.of_offload) return Severity::error;
  if (event.kind != EventKind::state || event.state == LoopState::hold) return Severity::warning;
  return event.state == LoopState::fault ? Severity::error : Severity::info;
}

// Describes the mirrors whose state differs from the loop's.
std::string mirrors_apart(const Event& event, std::span<const std::string> names) {
  const LoopStatus loop_status{.state = event.state, .engaged = event.engaged, .paused = event.paused};
  std::string text;
  for (size_t at = 0; at < names.size(); ++at) {
    if (loop_status.state_of(at) != event.state)
      text += fmt::format("; {} is {}", names[at], name_of(loop_status.state_of(at)));
  }
  return text;
}

}  // namespace

nlohmann::json Notice::to_json() const {
  constexpr std::string_view kSeverityNames[] = {"info", "warning", "error"};
  nlohmann::json json{{"kind", kind},
                      {"cause", cause},
                      {"message", message},
                      {"source", source},
                      {"severity", kSeverityNames[static_cast<size_t>(severity)]},
                      {"state", name_of(stamp.state)},
                      {"time_ns", stamp.time_ns},
                      {"generation", stamp.generation},
                      {"sequence", stamp.sequence}};
  if (!remedy.empty()) json["remedy"] = remedy;
  if (fault) json.update({{"mirrors", fault->culprits()}, {"shape", fault->shape_text()}});
  if (stamp.kind != EventKind::late) return json;
  json.update(
      {{"frame", stamp.found.frame}, {"latency_us", static_cast<double>(stamp.stages.total_ns()) / 1e3}});
  for (size_t at = 0; at < kStageNames.size(); ++at)
    json["stages_us"][std::string(kStageNames[at])] =
        static_cast<double>(stamp.stages.durations_ns[at]) / 1e3;
  return json;
}

Notice notice_of(const Event& event, const Profile& profile) {
  Notice notice{event, severity_of(event), name_of(event.kind), cause_of(event), message_of(event)};
  if (const auto* names = profile.sources_of(event)) {
    notice.source = names->at(event.source);
    if (names->size() > 1) notice.message = notice.source + ": " + notice.message;
  }
  if (event.kind == EventKind::rank_late) {
    notice.source = fmt::format("rank {}", event.source);
    notice.message =
        fmt::format("{} on {}: {}", notice.source, profile.ranks.at(event.source).host, notice.message);
  }
  if (event.kind == EventKind::state) {
    notice.message += mirrors_apart(event, profile.mirrors);
    notice.remedy = remedy_for(event.state, event.cause);
  }
  return notice;
}

std::string shape_and_remedy(const nlohmann::json& event) {
  std::string text;
  if (event.contains("shape")) text += ". Shape then: " + event.at("shape").get<std::string>();
  if (event.contains("remedy")) text += ". " + event.at("remedy").get<std::string>();
  return text;
}

}  // namespace aortc
