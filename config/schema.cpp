#include "config/schema.hpp"

#include <cstdint>

namespace aortc {
namespace {

using enum Kind;
using enum Change;

constexpr double kAny = std::numeric_limits<float>::max();
constexpr double kMaxCount = std::numeric_limits<int32_t>::max();

constexpr KeySpec one_of(std::string_view key, Change change, std::string_view choices,
                         std::string_view fallback, std::string_view help) {
  return {
      .path = key, .kind = choice, .change = change, .fallback = fallback, .help = help, .choices = choices};
}

constexpr KeySpec whole_pair(std::string_view key, std::string_view help) {
  return {.path = key,
          .kind = pair,
          .change = while_open,
          .help = help,
          .min = 1,
          .max = kMaxFrameSide,
          .whole = true};
}

constexpr KeySpec limit(std::string_view key, Rounding inward, double min, std::string_view help) {
  return {.path = key, .kind = array, .change = any_time, .help = help, .min = min, .rounding = inward};
}

// The keys of a section stay together: files are saved in this order.
constexpr KeySpec kSchema[] = {
    {"version", integer, restart, "1", "the version of this format", 1, 1},
    {"name", name, restart, "aortc", "the loop's name"},
    {"rate_hz", number, any_time, "", "the camera's nominal frame rate", 0.01, 1e6},
    {"deadline_us", number, any_time, "", "the latency beyond which a frame is late", kAboveZero, 1e9},
    one_of("engine", restart, "auto|cpu|graph", "auto", "what computes the commands"),
    {"gpu.device", integer, restart, "0", "the CUDA device number", 0, 1023},
    one_of("gpu.launch", restart, "while|tail|host|stream", "while", "how the graph runs"),
    {"gpu.timeout_s", number, restart, "0.5", "how long a frame may take before the GPU counts as hung",
     0.001, 3600},
    {"cpu.threads", integer, restart, "1", "the cpu engine's threads, the loop thread included", 1, 256},
    {"realtime.spin", flag, restart, "false", "whether to poll for frames instead of sleeping"},
    {"realtime.cores", integers, restart, "[]", "cores for the loop thread, then the cpu engine's others", 0,
     1023},
    one_of("start", restart, "open|closed", "open", "the state after start"),
    {"state_dir", path, restart, "", "where the last command is kept for a restart"},

    one_of("sensors.*.type", restart, "shack_hartmann", "shack_hartmann", "the kind of sensor"),
    {"sensors.*.source.zmq", endpoint, restart, "", "where frames come from"},
    {"sensors.*.source.bind", flag, restart, "false", "whether to bind instead of connecting"},
    one_of("sensors.*.source.pattern", restart, "sub|pull", "sub", "the socket type"),
    {"sensors.*.source.header", flag, restart, "true", "whether frames carry a header"},
    {"sensors.*.frame.width", integer, while_open, "", "the pixels in a row", 1, kMaxFrameSide},
    {"sensors.*.frame.height", integer, while_open, "", "the rows in a frame", 1, kMaxFrameSide},
    one_of("sensors.*.frame.dtype", while_open, "uint8|uint16|int16|uint32|int32|float32|float64", "uint16",
           "the type of a pixel"),
    {"sensors.*.dark", array, any_time, "0", "subtracted from each pixel"},
    {"sensors.*.flat", array, any_time, "1", "multiplies each pixel, after the dark"},
    {"sensors.*.subapertures", box_table, while_open, "", "the boxes that spots are measured in"},
    whole_pair("sensors.*.subapertures.grid", "the number of boxes across and down"),
    {"sensors.*.subapertures.origin", pair, while_open, "[0, 0]", "the first box's corner, in pixels"},
    {"sensors.*.subapertures.pitch", pair, while_open, "", "the pixels from one box to the next", kAboveZero},
    whole_pair("sensors.*.subapertures.size", "a box's width and height, in pixels"),
    {"sensors.*.subapertures.valid", array, while_open, "1", "non-zero where a box is used"},
    one_of("sensors.*.centroid.method", while_open, "cog", "cog", "how a spot is located"),
    {"sensors.*.centroid.threshold", number, any_time, "0", "the level up to which a pixel has no weight", 0},
    one_of("sensors.*.centroid.threshold_mode", any_time, "subtract|zero", "subtract",
           "whether brighter pixels have the threshold subtracted"),
    {"sensors.*.min_flux", number, any_time, "0", "the flux up to which a box's slopes are 0", 0},
    {"sensors.*.reference", array, any_time, "0", "subtracted from each slope"},
    one_of("sensors.*.slope_order", while_open, "xxyy|xyxy", "xxyy", "the order of x and y slopes"),

    {"reconstructor.matrix", array, any_time, "", "the control matrix, of shape (actuators, slopes)"},
    one_of("controller.type", while_open, "integrator", "integrator", "the control law"),
    {"controller.gain", number, any_time, "", "the integrator's gain per frame"},
    {"controller.leak", number, any_time, "0", "the fraction forgotten each frame", 0, 1},

    {"mirrors.*.actuators", integer, restart, "", "the number of actuators", 1, kMaxActuators},
    {"mirrors.*.sink.zmq", endpoint, restart, "", "where commands go"},
    {"mirrors.*.sink.bind", flag, restart, "true", "whether to bind instead of connecting"},
    one_of("mirrors.*.sink.pattern", restart, "pub|push", "pub", "the socket type"),
    {"mirrors.*.sink.header", flag, restart, "true", "whether commands carry a header"},
    {"mirrors.*.offset", array, any_time, "0", "the flat shape"},
    {"mirrors.*.park", array, any_time, "", "the shape assumed at start and restored at exit"},
    limit("mirrors.*.limits.min", Rounding::up, -kAny, "the lowest command"),
    limit("mirrors.*.limits.max", Rounding::down, -kAny, "the highest command"),
    limit("mirrors.*.limits.step", Rounding::down, kAboveZero, "the largest change between two commands"),

    {"safety.ramp_s", number, any_time, "0.5", "how long a ramp takes", 0, 3600},
    {"safety.frame_timeout_s", number, any_time, "1", "the time without frames before a hold", kAboveZero,
     86400},
    {"safety.hold_s", number, any_time, "10", "the time in hold before a fault", 0, 86400},
    {"safety.resume_frames", integer, any_time, "10", "the good frames that end a hold", 1, kMaxCount},
    {"safety.min_lit", number, any_time, "0", "the lit fraction of slopes up to which the loop holds", 0, 1},
    {"safety.max_saturated", number, any_time, "0.5", "the fraction of a mirror that may stay at its limits",
     0, 1},

    {"control.zmq", endpoint, restart, "", "where requests are taken"},
    {"control.insecure", flag, restart, "false", "whether to take requests over the network without keys"},
    {"control.curve.key", path, restart, "", "the daemon's secret key file"},
    {"control.curve.clients", texts, restart, "", "the clients' public keys, in Z85"},
    {"control.max_message_mb", integer, restart, "2048", "the largest request", 1, 65536},
    {"telemetry.zmq", endpoint, restart, "", "where telemetry is published"},
    {"telemetry.interval_s", number, any_time, "1", "the time between reports", 0.01, 3600},
    {"telemetry.curve.key", path, restart, "", "the daemon's secret key file"},
    {"telemetry.curve.clients", texts, restart, "", "the subscribers' public keys, in Z85"},
};

}  // namespace

std::span<const KeySpec> schema() { return kSchema; }

}  // namespace aortc
