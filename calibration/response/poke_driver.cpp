#include "calibration/response/poke_driver.hpp"

#include <spdlog/fmt/fmt.h>

#include "base/clock.hpp"
#include "calibration/common/sensor_light.hpp"

namespace aortc::calibration::response {
namespace {

constexpr int kMostRepeatedCounters = 100;
constexpr int kFramesOfRest = 3;

std::vector<std::string> topics_of(const std::vector<MirrorParameters>& mirrors,
                                   const std::vector<std::string>& slope_topics) {
  std::vector<std::string> topics;
  topics.reserve(mirrors.size() + slope_topics.size());
  for (const MirrorParameters& mirror : mirrors) topics.push_back("commands." + mirror.name);
  topics.insert(topics.end(), slope_topics.begin(), slope_topics.end());
  return topics;
}

Eigen::Map<const Eigen::VectorXf> vector_of(const Array& array) {
  return {array.values.data(), static_cast<Eigen::Index>(array.values.size())};
}

// A driver that takes counts moves by whole counts.
void round_to_counts(const Settings& settings, const MirrorParameters& mirror, Shape& command) {
  const std::string key = "mirrors." + mirror.name + ".counts";
  if (!settings.has(key)) return;
  const double scale = settings.number(key + ".scale");
  const double zero = settings.number(key + ".zero");
  for (float& value : mirror.part_of(std::span(command.data(), command.size())))
    value = static_cast<float>((std::floor(value * scale + zero + 0.5) - zero) / scale);
}

}  // namespace

PokeDriver::PokeDriver(const LiveLoop& loop, const std::vector<std::string>& slope_topics,
                       const FlatMirrorArgument& flat)
    : loop_(loop),
      mirrors_(compile_mirrors(loop.settings())),
      rest_(static_cast<Eigen::Index>(mirrors_.back().first + mirrors_.back().actuators)),
      stream_(loop, topics_of(mirrors_, slope_topics)) {
  loop.require_state("open", "to poke its mirrors");
  if (loop.status().at("attached") != true)
    throw std::runtime_error("found a mirror without its driver, expected all attached to poke them");
  // In the dark, the search for an amplitude would raise the pokes as far as it may.
  require_light(loop);
  generation_ = lease_.emplace(loop, values_for(Rows::Zero(1, rest_.size()))).generation();
  await_rest();
  for (const MirrorParameters& mirror : mirrors_)
    flat.check(mirror, mirror.part_of(std::span(rest_.data(), rest_.size())));
}

void PokeDriver::play(const Rows& sequence) {
  lease_.value().replace(values_for(sequence));
  generation_ = lease_.value().generation();
}

Look PokeDriver::next() {
  const Sample sample = stream_.next(generation_);
  sample.require_state(LoopState::open);
  lease_.value().check();
  repeated_counters_ = sample.header.frame == last_frame_ ? repeated_counters_ + 1 : 0;
  last_frame_ = sample.header.frame;
  if (repeated_counters_ > kMostRepeatedCounters) {
    throw std::runtime_error(
        fmt::format("found the camera's counter stuck at {}, expected it to rise", last_frame_));
  }

  Look look{sample.header.frame, {}, Shape(rest_.size())};
  for (const Array& array : std::span(sample.arrays).subspan(mirrors_.size())) {
    const auto slopes = vector_of(array);
    look.slopes.conservativeResize(look.slopes.size() + slopes.size());
    look.slopes.tail(slopes.size()) = slopes;
  }
  if (slopes_ == 0) slopes_ = look.slopes.size();
  if (look.slopes.size() != slopes_)
    throw std::runtime_error("the number of slopes changed during the measurement");
  for (size_t at = 0; at < mirrors_.size(); ++at) {
    look.command.segment(mirrors_[at].first, mirrors_[at].actuators) = vector_of(sample.arrays[at]);
    round_to_counts(loop_.settings(), mirrors_[at], look.command);
  }
  return look;
}

Values PokeDriver::values_for(const Rows& sequence) const {
  Values values;
  for (const MirrorParameters& mirror : mirrors_) {
    const auto part = sequence.middleCols(mirror.first, mirror.actuators);
    const Rows rows = part.topRows(part.isZero(0) ? 1 : part.rows());
    const std::string key = "mirrors." + mirror.name + ".disturbance";
    values[key + ".sequence"] = Array::from({static_cast<size_t>(rows.rows()), mirror.actuators},
                                            {rows.data(), rows.data() + rows.size()});
    values[key + ".gain"] = 1.0;
    values[key + ".repeat"] = true;
  }
  // An async sensor must reuse its last sample, or its slopes would be 0 in most frames.
  for (const std::string& sensor : loop_.settings().names("sensors")) {
    if (is_async(loop_.settings(), sensor)) values["sensors." + sensor + ".reuse"] = true;
  }
  return values;
}

// Waits until the commands stop changing, since a ramp may be under way or a step limit may still be undoing
// a disturbance.
void PokeDriver::await_rest() {
  const double patience_s = loop_.link().timeout_s + loop_.settings().number("safety.ramp_s");
  rest_ = next().command;
  const int64_t give_up_ns = steady_ns() + seconds_to_ns(patience_s);
  for (int still = 0; still < kFramesOfRest;) {
    const Shape command = next().command;
    still = command == rest_ ? still + 1 : 0;
    rest_ = command;
    if (still == 0 && steady_ns() > give_up_ns)
      throw std::runtime_error(fmt::format("the mirrors did not come to rest within {:g} s", patience_s));
  }
}

}  // namespace aortc::calibration::response
