// An event in words, as the log and the topic `event` give it.
#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "telemetry/fault_account.hpp"

namespace aortc {

struct Profile;

enum class Severity { info, warning, error };

struct Notice {
  Event stamp;
  Severity severity;
  std::string_view kind, cause;
  std::string message;
  std::string source;
  std::string remedy;                         // of a hold or a fault
  std::shared_ptr<const FaultAccount> fault;  // null for any other event

  nlohmann::json to_json() const;
};

// Leaves `fault` null, since the shapes come by another way.
Notice notice_of(const Event& event, const Profile& profile);

// What follows a published event's message on a line of a log: a fault's shapes and the remedy, if it has
// any.
std::string shape_and_remedy(const nlohmann::json& event);

}  // namespace aortc
