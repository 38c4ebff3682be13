// The part of Operations that gives the loop its orders.
#include <spdlog/fmt/fmt.h>

#include "base/error.hpp"
#include "daemon/control/operations.hpp"
#include "pipeline/mirror/actuator_map.hpp"

namespace aortc {
namespace {

struct Named {
  MirrorSet mirrors, offloads;
};

// An empty list of names means every mirror. An offload may be named only together with `from`.
Named named_in(const OrderRequest& request, const Settings& settings) {
  const auto mirrors = settings.names("mirrors");
  const auto offloads = request.from ? settings.names("offloads") : std::vector<std::string>();
  Named named{.mirrors = request.mirrors.empty() ? (1U << mirrors.size()) - 1 : 0};
  for (const std::string& name : request.mirrors) {
    if (const auto mirror = std::ranges::find(mirrors, name); mirror != mirrors.end()) {
      named.mirrors.set(static_cast<size_t>(mirror - mirrors.begin()));
    } else if (const auto offload = std::ranges::find(offloads, name); offload != offloads.end()) {
      named.offloads.set(static_cast<size_t>(offload - offloads.begin()));
    } else {
      throw InputError("request", "mirrors",
                       fmt::format("found {}, expected one of: {}", excerpt(name), fmt::join(mirrors, ", ")));
    }
  }
  return named;
}

// Reads `from` as if it were the value of `key`, since both accept the same shapes.
template <class Read>
std::vector<float> read_like(const std::string& key, const Value& from, Settings settings, Read read) {
  settings.set(key, from, "request");
  try {
    return read(settings);
  } catch (const InputError& error) {
    const std::string_view message = error.what();
    throw InputError("request", "from", message.substr(message.find(key) + key.size() + 2));
  }
}

std::vector<float> mirror_position(const Value& from, const Settings& settings, const std::string& name) {
  const MirrorParameters mirror = compile_mirror(settings, name, 0);
  if (std::holds_alternative<std::string>(from)) return mirror.park;
  const std::string key = "mirrors." + name;
  auto position = read_like(key + ".park", from, settings, [&](const Settings& stated) {
    return ActuatorMap(stated, key).shape(key + ".park", NAN);
  });
  for (size_t at = 0; at < position.size(); ++at) {
    if (std::isnan(position[at])) position[at] = mirror.park[at];
  }
  if (mirror.can_start_from(position)) return position;
  throw InputError("request", "from",
                   "found a value that " + name + " cannot hold, expected one near its limits");
}

std::vector<float> offload_position(const Value& from, const Settings& settings, const std::string& name) {
  const size_t outputs = compile_offload(settings, name, compile_mirrors(settings), {}).outputs();
  if (std::holds_alternative<std::string>(from)) return std::vector<float>(outputs);
  const std::string key = "offloads." + name + ".matrix";
  return read_like(key, from, settings,
                   [&](const Settings& stated) { return stated.vector(key, outputs, "output"); });
}

std::vector<StatedPosition> stated_positions(const Value& from, const Settings& settings,
                                             const Named& unknown) {
  std::vector<StatedPosition> positions;
  for (const bool of_offload : {false, true}) {
    const auto names = settings.names(of_offload ? "offloads" : "mirrors");
    for (size_t at = 0; at < names.size(); ++at) {
      if (!(of_offload ? unknown.offloads : unknown.mirrors)[at]) continue;
      StatedPosition& stated = positions.emplace_back(StatedPosition{of_offload, at});
      if (from != Value(std::string("last")))
        stated.values = (of_offload ? offload_position : mirror_position)(from, settings, names[at]);
    }
  }
  if (positions.empty()) require(Refusal::position_known);
  return positions;
}

}  // namespace

Outcome Operations::perform(const OrderRequest& request) {
  const auto settings = settings_.current().settings;
  const Named named = named_in(request, *settings);
  const LoopReport& report = driver_.report();
  std::vector<StatedPosition> from;
  if (request.from) {
    from = stated_positions(*request.from, *settings,
                            {named.mirrors & MirrorSet(report.mirrors.unknown.load()),
                             named.offloads & MirrorSet(report.offloads.unknown.load())});
  }
  const std::lock_guard lock(order_mutex_);
  if (!request.closes()) {
    ++stops_;
  } else if (request.stops_before != stops_) {
    throw ControlError("interrupted", "a later order to stop overtook this one while it waited for a change");
  }
  require(driver_.order({request.order, named.mirrors, from}));
  Outcome outcome = success({{"state", name_of(report.loop_status.load().state)}});
  // While another mirror's position is unknown, the loop stays in fault.
  outcome.awaits_ramp = request.order == Order::flatten && report.mirrors.unknown.load() == 0;
  if (outcome.awaits_ramp) outcome.flattens = named.mirrors;
  return outcome;
}

}  // namespace aortc
