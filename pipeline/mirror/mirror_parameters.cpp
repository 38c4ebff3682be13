#include "pipeline/mirror/mirror_parameters.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <limits>

#include "base/clock.hpp"
#include "config/settings.hpp"
#include "pipeline/mirror/actuator_map.hpp"
#include "pipeline/mirror/drive_counts.hpp"

namespace aortc {
namespace {

int64_t ramp_ns_of(const Settings& settings) { return seconds_to_ns(settings.number("safety.ramp_s")); }

// can_keep_mirror must compare whatever this reads from outside the mirror's own section.
class MirrorCompiler {
 public:
  MirrorCompiler(const Settings& settings, const std::string& name, size_t first)
      : settings_(settings),
        key_("mirrors." + name),
        map_(settings, key_),
        mirror_{.name = name,
                .first = first,
                .actuators = map_.actuators(),
                .coupling = Coupling(settings, key_, map_),
                .ramp_ns = ramp_ns_of(settings)} {}

  MirrorParameters compile() && {
    add_limits();
    add_shapes();
    add_wire();
    check_shapes_are_reachable();
    add_runaway_scales();
    if (settings_.has(key_ + ".disturbance.sequence")) add_disturbance();
    check_actuator_count();
    return std::move(mirror_);
  }

 private:
  // An image cannot give limits to an actuator that the map lacks, so that one gets the widest of the
  // others'.
  std::vector<float> limit(const std::string& name, bool lower) const {
    auto values = map_.shape(key_ + name, NAN);
    float widest = NAN;
    for (const float value : values) widest = lower ? std::fmin(widest, value) : std::fmax(widest, value);
    std::ranges::replace_if(
        values, [](float value) { return std::isnan(value); }, widest);
    return values;
  }

  // The default is a tenth of the stroke, but at least the smallest possible move. A locked actuator may have
  // to be brought to its place, and gets the widest step of the others.
  std::vector<float> default_steps() const {
    const double count = settings_.has(key_ + ".counts") ? 1 / settings_.number(key_ + ".counts.scale") : 0;
    std::vector<float> steps(mirror_.actuators);
    for (size_t at = 0; at < steps.size(); ++at) {
      if (mirror_.min[at] == mirror_.max[at]) continue;
      const float largest = std::max(std::abs(mirror_.min[at]), std::abs(mirror_.max[at]));
      steps[at] = std::max({to_float32((double{mirror_.max[at]} - mirror_.min[at]) / 10, Rounding::down),
                            to_float32(count * (1 + 1e-6), Rounding::up),
                            std::nextafter(largest, FLT_MAX) - largest});
    }
    const float widest = std::ranges::max(steps);
    std::ranges::replace(steps, 0.0F, widest > 0 ? widest : INFINITY);
    return steps;
  }

  void add_limits() {
    mirror_.min = limit(".limits.min", true);
    mirror_.max = limit(".limits.max", false);
    for (size_t at = 0; at < mirror_.actuators; ++at) {
      if (mirror_.min[at] <= mirror_.max[at]) continue;
      settings_.fail(key_ + ".limits", fmt::format("found min {} and max {} at actuator {}, expected min <= "
                                                   "max once both are rounded inward to float32",
                                                   mirror_.min[at], mirror_.max[at], at));
    }
    if (settings_.is_none(key_ + ".limits.step")) {
      mirror_.step.assign(mirror_.actuators, INFINITY);
    } else {
      mirror_.step = settings_.has(key_ + ".limits.step") ? limit(".limits.step", false) : default_steps();
    }
    if (!map_.given()) settings_.refuse_if_given(key_ + ".limits.neighbour", key_ + ".map");
    if (settings_.has(key_ + ".limits.neighbour")) {
      mirror_.neighbour = {map_, to_float32(settings_.number(key_ + ".limits.neighbour"), Rounding::down)};
    }
  }

  // An image leaves an actuator that the map lacks as near to 0 as its limits allow.
  std::vector<float> shape(const std::string& key) const {
    auto values = map_.shape(key, std::numeric_limits<float>::quiet_NaN());
    for (size_t at = 0; at < values.size(); ++at) {
      if (std::isnan(values[at])) values[at] = std::clamp(0.0F, mirror_.min[at], mirror_.max[at]);
    }
    return values;
  }

  // A shape written with the same number as a limit may round to just outside it, and is then moved onto it.
  std::vector<float> within_limits(std::vector<float> values, const std::string& key,
                                   std::string_view made_how = "") const {
    for (size_t at = 0; at < values.size(); ++at) {
      const float inside = std::clamp(values[at], mirror_.min[at], mirror_.max[at]);
      if (std::nextafter(values[at], inside) != inside || std::isinf(values[at])) {
        settings_.fail(
            key, fmt::format("found {} at actuator {}{}, expected a value within the limits {:.7g} to {:.7g}",
                             values[at], at, made_how, mirror_.min[at], mirror_.max[at]));
      }
      values[at] = inside;
    }
    return values;
  }

  void add_shapes() {
    auto offset = shape(key_ + ".offset");
    mirror_.coupling.apply_slaving(offset);
    offset = within_limits(std::move(offset), key_ + ".offset",
                           settings_.has(key_ + ".slaves") ? " after slaving" : "");
    for (const std::string& channel : settings_.keys_below(key_ + ".offsets")) {
      auto added = map_.shape(channel);
      mirror_.coupling.apply(added);
      for (size_t at = 0; at < offset.size(); ++at) offset[at] += added[at];
    }
    mirror_.offset = within_limits(std::move(offset), key_ + ".offsets", " in the sum with the offset");
    mirror_.park =
        settings_.has(key_ + ".park") ? within_limits(shape(key_ + ".park"), key_ + ".park") : mirror_.offset;
  }

  void add_wire() {
    mirror_.wire.width = static_cast<uint32_t>(mirror_.actuators);
    if (settings_.flag(key_ + ".sink.image")) {
      if (!map_.given()) settings_.refuse_if_given(key_ + ".sink.image", key_ + ".map");
      mirror_.wire = {.width = map_.width(), .height = map_.height(), .pixels = map_.pixels()};
    }
    if (!settings_.has(key_ + ".counts")) return;
    add_drive_counts(settings_, key_, mirror_);
    for (auto* values : {&mirror_.offset, &mirror_.park}) {
      for (size_t at = 0; at < mirror_.actuators; ++at)
        (*values)[at] = std::clamp((*values)[at], mirror_.min[at], mirror_.max[at]);
    }
  }

  void check_shapes_are_reachable() const {
    for (size_t at = 0; at < mirror_.actuators; ++at) {
      const float largest = std::max(std::abs(mirror_.offset[at]), std::abs(mirror_.park[at]));
      if (const float spacing = std::nextafter(largest, FLT_MAX) - largest; mirror_.step[at] < spacing) {
        settings_.fail(
            key_ + ".limits.step",
            fmt::format("found {} at actuator {}, expected at least {}, or float32 cannot move from {}",
                        mirror_.step[at], at, spacing, largest));
      }
    }
    for (const auto& [name, values] : {std::pair{".offset", &mirror_.offset}, {".park", &mirror_.park}}) {
      if (const auto breach = mirror_.first_breach(*values)) {
        settings_.fail(key_ + name, fmt::format("found {}, expected a shape within {}.limits.neighbour",
                                                breach->text(), key_));
      }
    }
  }

  // The checks for a runaway loop compare a correction with these sizes.
  void add_runaway_scales() {
    // Drive counts have narrowed the limits since add_limits(), and a tenth of the stroke with them.
    const bool step_is_default = !settings_.has(key_ + ".limits.step") && !settings_.has(key_ + ".counts");
    mirror_.large_move = step_is_default ? mirror_.step : default_steps();
    double sum_of_squares = 0;
    for (size_t at = 0; at < mirror_.actuators; ++at) {
      mirror_.large_move[at] = std::min(mirror_.large_move[at], mirror_.step[at]);
      sum_of_squares += std::pow(double{mirror_.max[at]} - mirror_.min[at], 2);
    }
    mirror_.rms_stroke = std::sqrt(sum_of_squares / static_cast<double>(mirror_.actuators));
  }

  void add_disturbance() {
    const std::string key = key_ + ".disturbance";
    DisturbanceParameters& disturbance = mirror_.disturbance;
    auto shapes = map_.shapes(key + ".sequence");  // first, since it tells a file what shape is wanted
    disturbance = {.source = settings_.array(key + ".sequence"),
                   .gain = static_cast<float>(settings_.number(key + ".gain")),
                   .repeat = settings_.flag(key + ".repeat"),
                   .shapes = std::move(shapes)};
    for (size_t first = 0; first < disturbance.shapes.size(); first += mirror_.actuators) {
      const auto frame = std::span(disturbance.shapes).subspan(first, mirror_.actuators);
      for (size_t at = 0; at < frame.size(); ++at) {
        frame[at] *= disturbance.gain;
        const double stroke = std::min<double>(double{mirror_.max[at]} - mirror_.min[at], FLT_MAX);
        if (std::abs(frame[at]) <= stroke || (stroke == 0 && std::isfinite(frame[at]))) continue;
        settings_.fail(
            key + ".sequence",
            fmt::format(
                "found {} at actuator {} of frame {} after the gain, expected at most the stroke of {:.7g}",
                frame[at], at, first / frame.size(), stroke));
      }
      mirror_.coupling.apply(frame);
    }
  }

  void check_actuator_count() const {
    if (const size_t actuators = mirror_.first + mirror_.actuators; actuators > kMaxActuators) {
      settings_.fail(key_ + ".actuators",
                     fmt::format("found {} actuators with this mirror, expected at most {} in all", actuators,
                                 kMaxActuators));
    }
  }

  const Settings& settings_;
  const std::string key_;
  const ActuatorMap map_;
  MirrorParameters mirror_;
};

}  // namespace

std::string Breach::text() const {
  return fmt::format("{} at actuator {}{}", value, actuator,
                     neighbour ? fmt::format(", too far from its neighbour {}", *neighbour) : "");
}

std::optional<Breach> MirrorParameters::first_breach(std::span<const float> command) const noexcept {
  for (size_t at = 0; at < command.size(); ++at) {
    if (!(command[at] >= min[at] && command[at] <= max[at])) return Breach{at, command[at]};
  }
  if (const auto pair = neighbour.first_breach(command))
    return Breach{pair->first, command[pair->first], pair->second};
  return std::nullopt;
}

bool MirrorParameters::can_start_from(std::span<const float> shape) const noexcept {
  for (size_t at = 0; at < shape.size(); ++at) {
    const bool inside = shape[at] >= min[at] && shape[at] <= max[at];
    const float size = std::abs(shape[at]);
    if (!inside && !(wire.can_encode(shape[at]) && size - std::nextafter(size, 0.0F) <= step[at]))
      return false;
  }
  return true;
}

MirrorParameters compile_mirror(const Settings& settings, const std::string& name, size_t first) {
  return MirrorCompiler(settings, name, first).compile();
}

bool can_keep_mirror(const Settings& settings, const MirrorParameters& mirror, size_t first) {
  // A sequence that is set again starts anew even if its values are equal, so only the same array will do.
  const std::string sequence = "mirrors." + mirror.name + ".disturbance.sequence";
  if (settings.has(sequence) &&
      settings.array(sequence).values.data() != mirror.disturbance.source.values.data())
    return false;
  return mirror.first == first && mirror.ramp_ns == ramp_ns_of(settings);
}

std::vector<MirrorParameters> compile_mirrors(const Settings& settings) {
  std::vector<MirrorParameters> mirrors;
  size_t actuators = 0;
  for (const auto& name : settings.names("mirrors"))
    actuators += mirrors.emplace_back(compile_mirror(settings, name, actuators)).actuators;
  return mirrors;
}

}  // namespace aortc
