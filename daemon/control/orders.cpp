// The part of Operations that gives the loop its orders.
#include <spdlog/fmt/fmt.h>

#include "config/error.hpp"
#include "daemon/control/operations.hpp"

namespace aortc {

Outcome Operations::perform(const OrderRequest& request) {
  const auto known = settings_.current().settings->names("mirrors");
  MirrorSet mirrors(request.mirrors.empty() ? (1U << known.size()) - 1 : 0);
  for (const std::string& name : request.mirrors) {
    const auto found = std::ranges::find(known, name);
    if (found == known.end()) {
      throw InputError("request", "mirrors",
                       fmt::format("found {}, expected one of: {}", excerpt(name), fmt::join(known, ", ")));
    }
    mirrors.set(static_cast<size_t>(found - known.begin()));
  }
  const std::lock_guard lock(order_mutex_);
  if (!request.closes()) {
    ++stops_;
  } else if (request.stops_before != stops_) {
    throw ControlError("interrupted", "a later order to stop overtook this one while it waited for a change");
  }
  require(driver_.order({request.order, mirrors}));
  Outcome outcome = success({{"state", name_of(driver_.report().posture.load().state)}});
  outcome.awaits_ramp = request.order == Order::flatten;
  if (outcome.awaits_ramp) outcome.flattens = mirrors;
  return outcome;
}

}  // namespace aortc
