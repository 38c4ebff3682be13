#include "tools/status_text.hpp"

#include <spdlog/fmt/fmt.h>

#include <nlohmann/json.hpp>

#include "config/clock.hpp"
#include "config/error.hpp"

namespace aortc {
namespace {

std::string text_at(const nlohmann::json& object, const char* key) {
  return printable(object.at(key).get<std::string>());
}

}  // namespace

std::string state_text(const nlohmann::json& status) {
  return fmt::format("{} ({}){}{}", text_at(status, "state"), text_at(status, "cause"),
                     status.at("settled").get<bool>() ? "" : ", ramping",
                     status.at("attached").get<bool>() ? "" : ", no mirror");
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
