#include "cli/sky_report.hpp"

namespace aortc {

bool SkyReport::is_of_another_run(const nlohmann::json& status) const {
  return status.contains("run") && status.at("run") != at("/run");
}

const nlohmann::json& SkyReport::at(const std::string& pointer) const {
  static const nlohmann::json nothing;
  const nlohmann::json::json_pointer place(pointer);
  return body_.contains(place) ? body_.at(place) : nothing;
}

std::optional<double> SkyReport::number(const std::string& pointer) const {
  const nlohmann::json& value = at(pointer);
  return value.is_number() ? std::optional(value.get<double>()) : std::nullopt;
}

std::optional<std::string> SkyReport::text(const std::string& pointer) const {
  const nlohmann::json& value = at(pointer);
  return value.is_string() ? std::optional(value.get<std::string>()) : std::nullopt;
}

std::map<std::string, double> SkyReport::numbers_by_name(const std::string& pointer) const {
  std::map<std::string, double> numbers;
  const nlohmann::json& object = at(pointer);
  if (!object.is_object()) return numbers;
  for (const auto& [name, value] : object.items()) {
    if (value.is_number()) numbers[name] = value.get<double>();
  }
  return numbers;
}

}  // namespace aortc
