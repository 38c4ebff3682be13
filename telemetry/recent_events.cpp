#include "telemetry/recent_events.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace aortc {
namespace {

struct EventNames {
  explicit EventNames(const nlohmann::json& event)
      : kind(event.at("kind").get_ref<const std::string&>()),
        source(event.at("source").get_ref<const std::string&>()),
        cause(event.at("cause").get_ref<const std::string&>()),
        state(event.at("state").get_ref<const std::string&>()) {}

  bool is_fault() const { return kind == "state" && state == "fault"; }

  bool supersedes(const EventNames& older) const {
    constexpr std::string_view kRepeatingKinds[] = {"late",           "rejected",   "camera_restart",
                                                    "telemetry_lost", "bad_report", "peer_turned_away",
                                                    "no_link",        "rank_late"};
    // The cause of a late frame is merely its longest stage.
    return std::ranges::count(kRepeatingKinds, kind) > 0 && kind == older.kind && source == older.source &&
           (kind == "late" || cause == older.cause);
  }

  std::string_view kind, source, cause, state;
};

}  // namespace

void add_recent_event(nlohmann::json& events, nlohmann::json event, size_t most) {
  const EventNames names(event);
  auto& list = events.get_ref<nlohmann::json::array_t&>();
  std::erase_if(list, [&](const nlohmann::json& old) { return names.supersedes(EventNames(old)); });
  list.push_back(std::move(event));
  if (list.size() <= most) return;
  const auto is_fault = [](const nlohmann::json& one) { return EventNames(one).is_fault(); };
  const bool keeps_faults = static_cast<size_t>(std::ranges::count_if(list, is_fault)) <= most / 2;
  list.erase(keeps_faults ? std::ranges::find_if_not(list, is_fault) : list.begin());
}

}  // namespace aortc
