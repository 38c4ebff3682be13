#include "adapt/law_lease.hpp"

#include <spdlog/spdlog.h>

#include "pipeline/control/adapted_law.hpp"

namespace aortc::adapt {

LawLease::LawLease(const LiveLoop& loop) : loop_(loop), settings_(loop.settings()) { refresh(); }

LawLease::~LawLease() {
  if (!daemon_has_values_) return;
  try {
    refresh();
    hold({});
    renew();
  } catch (const std::exception& error) {
    spdlog::debug("the lease is left to run out: {}", error.what());
  }
}

std::vector<std::string> LawLease::refresh() {
  const Reply reply = loop_.try_request({.json = {{"op", "_changes"}, {"args", {{"since", generation_}}}}});
  throw_if_refused(reply);
  generation_ = reply.json.at("generation");
  std::vector<std::string> keys;
  const auto changes = reply.json.at("result").items();
  // A key such as the subapertures' may give way to others below it, so what has gone is dropped first.
  for (const auto& change : changes) {
    keys.push_back(change.key());
    if (change.value().is_null()) settings_.erase(change.key());
    if (change.key().starts_with(kAdaptedSection)) daemon_has_values_ = false;
  }
  for (const auto& change : changes) {
    if (!change.value().is_null())
      settings_.set(change.key(), value_from_json(change.key(), change.value(), reply.arrays));
  }
  return keys;
}

bool LawLease::has_rival() const { return settings_.has(kAdaptedSection); }

void LawLease::hold(Values values) {
  values_ = std::move(values);
  held_since_.reset();
}

void LawLease::renew() {
  if (values_.empty() && !daemon_has_values_) {
    held_since_ = held_since_.value_or(generation_);
    return;
  }
  Outgoing request{.json = {{"op", "set"}, {"if_generation", generation_}, {"args", {{"lease_s", kLeaseS}}}}};
  for (const char* key : {kAdaptedNumeratorKey, kAdaptedDenominatorKey, kProbeKey, kBiasKey})
    request.json["args"][key] = values_.contains(key) ? request.refer_to(values_.at(key)) : nullptr;
  const Reply reply = loop_.try_request(std::move(request));
  if (reply.json.contains("error") && reply.json.at("error").at("key") == "if_generation") return;
  throw_if_refused(reply);
  generation_ = reply.json.at("generation");
  held_since_ = held_since_.value_or(generation_);
  daemon_has_values_ = !values_.empty();
}

}  // namespace aortc::adapt
