#include "telemetry/array_feed.hpp"

#include <spdlog/spdlog.h>

#include <charconv>
#include <numeric>

namespace aortc {
namespace {

// A frame of 4096 x 4096 float32 pixels, and a little more.
constexpr size_t kArrayRingBytes = size_t{68} << 20;
constexpr size_t kMostPeriodsOfTopic = 64;

// The N of "N]", or 0.
uint64_t period_in(std::string_view rest) {
  if (!rest.ends_with(']') || rest.starts_with('0')) return 0;
  uint32_t period = 0;
  const char* end = &rest.back();
  return std::from_chars(rest.data(), end, period).ptr == end ? period : 0;
}

bool has_beginning_in(std::string name, const std::set<std::string>& subscriptions) {
  while (!subscriptions.contains(name)) {
    if (name.empty()) return false;
    name.pop_back();
  }
  return true;
}

// Updates `by_period` from the subscriptions. At the limit, periods already served win over new ones.
void follow_periods(const std::string& name, const std::set<std::string>& subscriptions,
                    std::map<uint64_t, std::string>& by_period) {
  std::erase_if(by_period, [&](const auto& served) { return !subscriptions.contains(served.second); });
  const std::string start = name + '[';
  for (auto at = subscriptions.lower_bound(start); at != subscriptions.end() && at->starts_with(start);
       ++at) {
    const uint64_t period = period_in(std::string_view(*at).substr(start.size()));
    if (period != 0 && by_period.size() < kMostPeriodsOfTopic) by_period.emplace(period, *at);
  }
}

}  // namespace

ArrayFeed::ArrayFeed(ArrayTaps& taps, const Profile& profile) : taps_(taps) {
  using enum ArrayTaps::Kind;
  const auto name_each = [&](ArrayTaps::Kind kind, const char* prefix,
                             const std::vector<std::string>& names) {
    for (size_t at = 0; at < names.size(); ++at)
      topics_[ArrayTaps::number_of(kind, at)].name = prefix + names[at];
  };
  name_each(pixels, "pixels.", profile.sensors);
  name_each(sensor_slopes, "slopes.", profile.sensors);
  name_each(flux, "slopes.flux.", profile.sensors);
  name_each(commands, "commands.", profile.mirrors);
  topics_[ArrayTaps::number_of(slopes)].name = "slopes";
  topics_[ArrayTaps::number_of(modes)].name = "modes";
  topics_[ArrayTaps::number_of(applied_modes)].name = "modes.applied";
}

uint64_t ArrayFeed::serve(Outlet& outlet, bool sample_due) {
  if (outlet.follow_subscribers()) {
    try {
      open_taps(outlet.subscriptions());
    } catch (const std::bad_alloc&) {
      spdlog::warn("no arrays are published: there is no memory for them, or none that may be locked");
    }
  }
  if (sample_due && any_sampled_) taps_.sample_asked = true;

  // Only the arrays that are waiting now are published, so that a fast loop cannot starve the other work.
  uint64_t missed = 0;
  for (size_t left_bytes = taps_.ring.waiting_bytes(); left_bytes > 0;
       left_bytes -= sizeof(ArrayTaps::Record) + message_.size())
    missed += publish_next(outlet);
  return missed;
}

void ArrayFeed::open_taps(const std::set<std::string>& subscriptions) {
  bool any_periodic = false;
  any_sampled_ = false;
  for (auto& [number, topic] : topics_) {
    const bool sampled = has_beginning_in(topic.name, subscriptions);
    follow_periods(topic.name, subscriptions, topic.by_period);
    uint64_t every = 0;
    for (const auto& [period, name] : topic.by_period) every = std::gcd(every, period);
    if ((sampled || every != 0) && !taps_.ring.allocated()) taps_.ring.allocate(kArrayRingBytes);
    taps_.taps[number].sampled = sampled;
    taps_.taps[number].every = every;
    any_sampled_ = any_sampled_ || sampled;
    any_periodic = any_periodic || every != 0;
  }
  taps_.any_periodic = any_periodic;
}

uint64_t ArrayFeed::publish_next(Outlet& outlet) {
  ArrayTaps::Record record{};
  taps_.ring.pop(std::as_writable_bytes(std::span(&record, 1)));
  message_.resize(record.message_bytes);
  taps_.ring.pop(std::as_writable_bytes(std::span(message_)));
  MessageHeader header;
  std::memcpy(&header, message_.data(), sizeof header);

  const Topic& topic = topics_.at(record.tap);
  uint64_t missed = record.is_sample != 0 && !outlet.publish(topic.name, message_) ? 1 : 0;
  for (const auto& [period, name] : topic.by_period) {
    // An array tapped before this period was requested is skipped, because a gap might follow it.
    const bool in_series = record.every != 0 && period % record.every == 0;
    if (in_series && header.sequence % period == 0 && !outlet.publish(name, message_)) ++missed;
  }
  return missed;
}

}  // namespace aortc
