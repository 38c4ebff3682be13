// The newest report on the telemetry topic `sky`, for the programs that display it. Whatever is null, missing
// or of an unexpected type reads as absent. See docs/adapt.md.
#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "base/clock.hpp"

namespace aortc {

class SkyReport {
 public:
  static constexpr int64_t kStaleAfterNs = 15 * kSecondNs;

  // Takes a report that has just come.
  explicit SkyReport(nlohmann::json body) : body_(std::move(body)) {}

  const nlohmann::json& body() const { return body_; }
  int64_t age_ns() const { return steady_ns() - heard_ns_; }
  // These take the daemon's latest status.
  bool is_of_another_run(const nlohmann::json& status) const;
  bool is_stale(const nlohmann::json& status) const {
    return age_ns() > kStaleAfterNs || is_of_another_run(status);
  }

  // These take a JSON pointer, such as "/error_nm/total".
  const nlohmann::json& at(const std::string& pointer) const;
  std::optional<double> number(const std::string& pointer) const;
  std::optional<std::string> text(const std::string& pointer) const;
  std::map<std::string, double> numbers_by_name(const std::string& pointer) const;

 private:
  nlohmann::json body_;
  int64_t heard_ns_ = steady_ns();
};

}  // namespace aortc
