#include "client/driver/setup.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/input_warning.hpp"
#include "config/yaml.hpp"
#include "transport/link_kinds.hpp"

namespace aortc::driver {
namespace {

constexpr std::string_view kShmScheme = "shm://";
constexpr uint32_t kSocketFlags = AORTC_BIND | AORTC_CONNECT | AORTC_PUSH_PULL | AORTC_NO_HEADER;
constexpr double kDefaultRateHz = 1000;

[[noreturn]] void refuse_option(std::string_view name, std::string_view problem) {
  throw InputError({}, fmt::format("options.{}", name), problem);
}

bool is_endpoint(const OpenRequest& request) { return request.where.find("://") != std::string::npos; }

void check_flags(const OpenRequest& request) {
  const aortc_options& options = request.options;
  if ((options.flags & ~(kSocketFlags | AORTC_SPIN)) != 0 ||
      std::ranges::any_of(options.reserved, [](uint64_t word) { return word != 0; }))
    throw InputError({}, "options", "found a flag or field that this library lacks, expected 0 there");
  if ((options.flags & AORTC_BIND) != 0 && (options.flags & AORTC_CONNECT) != 0)
    refuse_option("flags", "found AORTC_BIND and AORTC_CONNECT, expected one of the two");
  if ((options.flags & kSocketFlags) != 0 && (!is_endpoint(request) || request.where.starts_with(kShmScheme)))
    refuse_option("flags", "found a flag for a socket, expected it only with a ZeroMQ endpoint");
  if (is_endpoint(request) && (!request.name.empty() || options.endpoint != nullptr))
    throw InputError(request.where, {}, "found a name or options.endpoint, expected those only with a file");
}

// An address is checked by the daemon's rules for a key that holds one. The error leaves that key out.
template <class Read>
auto read_as_key(std::string_view transport, const std::string& address, const Read& read) {
  const std::string section = "sensors.driver.source", key = fmt::format("{}.{}", section, transport);
  try {
    Settings settings;
    settings.add_entry("sensors", "driver");
    settings.set(key, address);
    return read(LinkSection{settings, section});
  } catch (const InputError& error) {
    std::string_view problem = error.what();
    if (problem.starts_with(key)) problem.remove_prefix(std::min(key.size() + 2, problem.size()));
    throw InputError({}, "endpoint", problem);
  }
}

Endpoint endpoint_at(const std::string& address, bool bind) {
  return read_as_key("zmq", address, [&](const LinkSection& section) {
    Endpoint endpoint(section.settings, section.key, bind);
    endpoint.key = "endpoint";
    return endpoint;
  });
}

std::filesystem::path stream_file_named(const std::string& name) {
  if (name.starts_with('/')) return name;
  return read_as_key("shm", name, [](const LinkSection& section) { return read_link(section)->address(); });
}

MessageHeader given_shape(const aortc_format& format) {
  const auto shape = whole_array_header(static_cast<DataType>(format.dtype), format.width, format.height);
  const size_t values = size_t{format.width} * format.height, bytes_each = value_bytes(shape.dtype);
  if (format.dtype > UINT16_MAX || bytes_each == 0 || values == 0 || values > kMaxFrameBytes / bytes_each) {
    refuse_option("format",
                  fmt::format("found {}, expected a known type, and from one value to {} MiB",
                              shape_text(shape.width, shape.height, shape.dtype), kMaxFrameBytes >> 20));
  }
  return shape;
}

LinkSetup link_at_endpoint(const OpenRequest& request, bool binds_by_default) {
  const uint32_t flags = request.options.flags;
  LinkSetup link{.shape = given_shape(request.options.format), .spin = (flags & AORTC_SPIN) != 0};
  if (request.where.starts_with(kShmScheme)) {
    link.stream_file = stream_file_named(request.where.substr(kShmScheme.size()));
    return link;
  }
  const bool bind = binds_by_default ? (flags & AORTC_CONNECT) == 0 : (flags & AORTC_BIND) != 0;
  link.socket = {.endpoint = endpoint_at(request.where, bind),
                 .subscribed = (flags & AORTC_PUSH_PULL) == 0,
                 .header = (flags & AORTC_NO_HEADER) == 0};
  return link;
}

void check_given_format(const aortc_format& format, const MessageHeader& shape) {
  if (format.dtype == 0 && format.width == 0 && format.height == 0) return;
  const MessageHeader given = given_shape(format);
  if (given.dtype == shape.dtype && given.width == shape.width && given.height == shape.height) return;
  refuse_option("format", fmt::format("found {}, expected the configuration's {}",
                                      shape_text(given.width, given.height, given.dtype),
                                      shape_text(shape.width, shape.height, shape.dtype)));
}

LinkSetup link_in_file(const LinkSection& section, const MessageHeader& shape, const aortc_options& options) {
  check_given_format(options.format, shape);
  if (section.settings.has(section.key + ".curve")) {
    section.settings.fail(section.key + ".curve",
                          "found CURVE, which only libzmq speaks, expected a link without it for libaortc");
  }
  const LinkPtr link = read_link(section);
  LinkSetup setup{.socket = link->peer_socket(), .shape = shape, .spin = (options.flags & AORTC_SPIN) != 0};
  if (setup.socket) {
    if (options.endpoint != nullptr)
      setup.socket->endpoint = endpoint_at(options.endpoint, setup.socket->endpoint.bind);
    return setup;
  }
  if (!link->holds_newest_only() || options.endpoint != nullptr) {
    section.settings.fail(link->key(),
                          fmt::format("found {}, expected a ZeroMQ socket{}", link->noun(),
                                      options.endpoint != nullptr ? " with options.endpoint" : ""));
  }
  setup.stream_file = link->address();
  return setup;
}

std::string entry_named(const Settings& settings, const std::string& list, const std::string& name) {
  const std::vector<std::string> names = settings.names(list);
  if (names.empty()) settings.fail(list, "found none, expected at least one");
  if (name.empty() && names.size() == 1) return names[0];
  if (std::ranges::count(names, name) > 0) return name;
  settings.fail(list,
                fmt::format("found {}, expected one of: {}",
                            name.empty() ? "no name" : "the name " + excerpt(name), fmt::join(names, ", ")));
}

MirrorSetup mirror_in_file(const OpenRequest& request) {
  const MutedInputWarnings muted;
  const Settings settings = load_settings(request.where, {}, Files::pending);
  const MirrorParameters mirror = compile_mirror(settings, entry_named(settings, "mirrors", request.name), 0);
  const auto shape = whole_array_header(mirror.wire.dtype, mirror.wire.width, mirror.wire.height);
  return {.link = link_in_file({settings, "mirrors." + mirror.name + ".sink"}, shape, request.options),
          .limits = limits_as_sent(mirror),
          .period_ns = seconds_to_ns(1 / settings.number("rate_hz")),
          .ramp_s = settings.number("safety.ramp_s")};
}

// The limits must be stated, so that a driver cannot go without them by forgetting them.
MirrorSetup mirror_at_endpoint(const OpenRequest& request) {
  MirrorSetup setup{.link = link_at_endpoint(request, false), .period_ns = seconds_to_ns(1 / kDefaultRateHz)};
  if (setup.link.shape.dtype == DataType::float64)
    refuse_option("format", "found float64, expected float32 or drive counts");
  if (request.options.min == 0 && request.options.max == 0)
    refuse_option("min", "found no limits, expected min and max with an endpoint");
  if (request.options.step == 0)
    refuse_option("step", "found none, expected the mirror's largest move, or INFINITY for no limit");
  return setup;
}

void apply_given_limits(const aortc_options& options, MirrorSetup& setup) {
  const MessageHeader& shape = setup.link.shape;
  const size_t values = size_t{shape.width} * shape.height;
  if (options.min != 0 || options.max != 0) {
    if (!(options.min <= options.max))
      refuse_option("min", fmt::format("found {}, expected at most max, {}", options.min, options.max));
    setup.limits.min.assign(values, options.min);
    setup.limits.max.assign(values, options.max);
  }
  if (options.step != 0) {
    const bool in_counts = shape.dtype != DataType::float32;
    const double step = in_counts ? std::floor(options.step) : options.step;
    if (!(step > 0)) {
      refuse_option("step", fmt::format("found {}, expected {}", options.step,
                                        in_counts ? "at least one count" : "above 0"));
    }
    setup.limits.step.assign(values, step);
  }
  if (options.rate_hz != 0) {
    constexpr double kLowestRateHz = 1e-3;
    if (!(options.rate_hz >= kLowestRateHz))
      refuse_option("rate_hz", fmt::format("found {}, expected at least {}", options.rate_hz, kLowestRateHz));
    setup.period_ns = seconds_to_ns(1 / options.rate_hz);
  }
}

std::vector<std::byte> given_position(const aortc_options& options, const MessageHeader& shape) {
  if (options.position == nullptr && options.position_bytes == 0) return {};
  if (options.position == nullptr || options.position_bytes != array_bytes(shape)) {
    refuse_option("position",
                  fmt::format("found {} bytes, expected the {} of {}",
                              options.position != nullptr ? options.position_bytes : 0, array_bytes(shape),
                              shape_text(shape.width, shape.height, shape.dtype)));
  }
  const auto* bytes = static_cast<const std::byte*>(options.position);
  std::vector position(bytes, bytes + options.position_bytes);
  const std::span values(reinterpret_cast<const float*>(position.data()), position.size() / sizeof(float));
  if (shape.dtype == DataType::float32 &&
      !std::ranges::all_of(values, [](float v) { return std::isfinite(v); }))
    refuse_option("position", "found a value that is not finite, expected the mirror's shape");
  return position;
}

void check_sdk(const aortc_sdk& sdk) {
  constexpr size_t kLongestSerial = 100;
  if (std::ranges::any_of(sdk.reserved, [](uint64_t word) { return word != 0; }))
    throw InputError({}, "sdk", "found a field that this library lacks, expected 0 there");
  if (const std::string_view serial = sdk.serial; serial.empty() || serial.size() > kLongestSerial) {
    throw InputError({}, "sdk.serial",
                     fmt::format("found {}, expected 1 to {} characters", excerpt(serial), kLongestSerial));
  }
  if (!(sdk.min <= 0 && sdk.max >= 0 && sdk.min < sdk.max))
    throw InputError({}, "sdk",
                     fmt::format("found {} to {}, expected a range with 0 in it", sdk.min, sdk.max));
}

}  // namespace

LinkSetup camera_setup(const OpenRequest& request) {
  check_flags(request);
  const aortc_options& options = request.options;
  if (options.position != nullptr || options.min != 0 || options.max != 0 || options.step != 0 ||
      options.rate_hz != 0)
    throw InputError({}, "options", "found a position, a limit or a rate, expected those only for a mirror");
  if (is_endpoint(request)) return link_at_endpoint(request, true);
  const Settings settings = load_settings(request.where, {}, Files::skip);
  const std::string sensor = "sensors." + entry_named(settings, "sensors", request.name);
  const auto side = [&](const char* key) { return static_cast<uint32_t>(settings.integer(sensor + key)); };
  const auto shape = whole_array_header(data_type_named(settings.text(sensor + ".frame.dtype")).value(),
                                        side(".frame.width"), side(".frame.height"));
  return link_in_file({settings, sensor + ".source"}, shape, options);
}

MirrorSetup mirror_setup(const OpenRequest& request) {
  check_flags(request);
  MirrorSetup setup = is_endpoint(request) ? mirror_at_endpoint(request) : mirror_in_file(request);
  apply_given_limits(request.options, setup);
  setup.position = given_position(request.options, setup.link.shape);
  return setup;
}

MirrorSetup sdk_mirror_setup(const OpenRequest& request, const aortc_sdk& sdk) {
  check_sdk(sdk);
  MirrorSetup setup = mirror_setup(request);
  if (!setup.position.empty())
    refuse_option("position", "found one, expected none, since the library keeps it");
  const MessageHeader& shape = setup.link.shape;
  if (shape.dtype != DataType::float32 || shape.height != 1) {
    throw InputError(request.where, "sink",
                     fmt::format("found {}, expected a vector of float32, without counts or an image",
                                 shape_text(shape.width, shape.height, shape.dtype)));
  }
  // An SDK may clip without a word, and the mirror would then not be where the daemon takes it to be.
  for (size_t at = 0; at < shape.width; ++at) {
    if (setup.limits.min[at] >= sdk.min && setup.limits.max[at] <= sdk.max) continue;
    throw InputError(request.where, "limits",
                     fmt::format("found {:.7g} to {:.7g} at actuator {}, expected within the SDK's {} to {}",
                                 setup.limits.min[at], setup.limits.max[at], at, sdk.min, sdk.max));
  }
  return setup;
}

}  // namespace aortc::driver
