#include "telemetry/array_feed.hpp"

#include <spdlog/spdlog.h>

#include <charconv>
#include <numeric>

namespace aortc {
namespace {

// A frame of 4096 x 4096 float32 pixels, and a little more.
constexpr size_t kArrayRingBytes = size_t{68} << 20;
constexpr size_t kMostPeriodsOfTopic = 16;

// The N of "TOPIC[N]", or 0.
uint64_t period_in(std::string_view subscription, std::string_view topic) {
  if (!subscription.starts_with(topic) || !subscription.ends_with(']')) return 0;
  const std::string_view rest = subscription.substr(topic.size());
  if (!rest.starts_with('[')) return 0;
  uint32_t period = 0;
  const char* end = &rest.back();
  return std::from_chars(rest.data() + 1, end, period).ptr == end ? period : 0;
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

  // Only what is there now, so that a fast loop cannot keep this thread from its other work.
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
    bool sampled = false;
    uint64_t every = 0;
    topic.by_period.clear();
    for (const std::string& subscription : subscriptions) {
      sampled = sampled || topic.name.starts_with(subscription);
      const uint64_t period = period_in(subscription, topic.name);
      if (period == 0 || subscription[topic.name.size() + 1] == '0' ||
          topic.by_period.size() == kMostPeriodsOfTopic)
        continue;
      topic.by_period[period] = subscription;
      every = std::gcd(every, period);
    }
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
    // One that was taken before this period was asked for might be followed by a gap.
    const bool in_series = record.every != 0 && period % record.every == 0;
    if (in_series && header.sequence % period == 0 && !outlet.publish(name, message_)) ++missed;
  }
  return missed;
}

}  // namespace aortc
