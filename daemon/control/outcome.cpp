#include "daemon/control/outcome.hpp"

#include "base/error.hpp"

namespace aortc {

Outcome success(nlohmann::json result, bool awaits_ramp) {
  return {{.json = {{"ok", true}, {"result", std::move(result)}}}, awaits_ramp};
}

Outcome failure(const std::exception& error) {
  nlohmann::json details{{"code", "failed"}, {"key", ""}, {"message", error.what()}};
  if (const auto* control = dynamic_cast<const ControlError*>(&error)) {
    details.update({{"code", control->code()}, {"key", control->key()}});
  } else if (const auto* input = dynamic_cast<const InputError*>(&error)) {
    details.update({{"code", "invalid"}, {"key", input->key()}});
  }
  return {{.json = {{"ok", false}, {"error", std::move(details)}}}};
}

void add_settings(const Settings& settings, Outcome& outcome) {
  for (const char* list : kLists) outcome.reply.json["result"][list] = settings.names(list);
  for (const auto& [key, setting] : settings.given()) {
    outcome.reply.json["result"]["values"][key] = outcome.reply.refer_to(setting.value);
  }
}

}  // namespace aortc
