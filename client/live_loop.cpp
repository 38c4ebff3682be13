#include "client/live_loop.hpp"

#include <spdlog/fmt/fmt.h>

#include "base/error.hpp"

namespace aortc {
namespace {

// The timeout of a change is long, because the reply may wait for a ramp or for a large matrix to load.
constexpr double kLongestChangeS = 600;

}  // namespace

LiveLoop::LiveLoop(LiveLoopArguments link) : link_(std::move(link)) {
  if (!(link_.timeout_s > 0 && link_.timeout_s <= 86'400))
    throw InputError("--timeout", "",
                     fmt::format("found {:g}, expected above 0 and up to 86400", link_.timeout_s));
  const Reply reply = ask({.json = {{"op", "save"}}}, link_.timeout_s);
  run_ = reply.json.at("run").get<uint32_t>();
  settings_ = saved_settings(reply);
}

std::string LiveLoop::one_of(const std::string& list, const std::string& name,
                             const std::string& flag) const {
  const auto names = settings_.names(list);
  if (name.empty() && names.size() == 1) return names[0];
  if (std::ranges::count(names, name) > 0) return name;
  if (names.empty()) throw InputError("", list, "found none in the daemon, expected at least one");
  throw InputError(flag, "",
                   fmt::format("found {}, expected one of the daemon's {}: {}",
                               name.empty() ? "none" : excerpt(name), list, fmt::join(names, ", ")));
}

nlohmann::json LiveLoop::status() const {
  return ask({.json = {{"op", "status"}}}, link_.timeout_s).json.at("result");
}

void LiveLoop::require_state(const std::string& state, const std::string& purpose) const {
  const auto found = status().at("state").get<std::string>();
  if (found != state)
    throw std::runtime_error(
        fmt::format("found the loop in state {}, expected {} {}; `aortc ctl CONFIG {}` gets it there", found,
                    state, purpose, state == "closed" ? "close" : "flatten"));
}

void LiveLoop::order(const std::string& op) const { ask({.json = {{"op", op}}}, kLongestChangeS); }

uint64_t LiveLoop::set(const Values& values, std::optional<double> lease_s,
                       const std::vector<std::string>& cleared) const {
  Outgoing request{.json = {{"op", "set"}}};
  for (const std::string& key : cleared) request.json["args"][key] = nullptr;
  for (const auto& [key, value] : values) request.json["args"][key] = request.refer_to(value);
  if (lease_s) request.json["args"]["lease_s"] = *lease_s;
  return ask(std::move(request), kLongestChangeS).json.at("generation").get<uint64_t>();
}

Reply LiveLoop::try_request(Outgoing request) const {
  request.json["if_run"] = run_;
  return ask_daemon(link_.client, std::move(request), kLongestChangeS);
}

Reply LiveLoop::ask(Outgoing request, double timeout_s) const {
  if (run_ != 0) request.json["if_run"] = run_;
  Reply reply = ask_daemon(link_.client, std::move(request), timeout_s);
  throw_if_refused(reply);
  return reply;
}

}  // namespace aortc
