#include "config/schema.hpp"

#include <vector>

#include "config/link_keys.hpp"
#include "config/schema_rows.hpp"

namespace aortc {
namespace rows {
namespace {

constexpr KeySpec kLoopRows[] = {
    {"version", integer, restart, "1", "the version of this format", 1, 1},
    {"name", name, restart, "aortc", "the loop's name"},
    {"rate_hz", number, any_time, "", "the camera's nominal frame rate", 0.01, 1e6},
    {"deadline_us", number, any_time, "", "the latency beyond which a frame is late", kAboveZero, 1e9},
    one_of("engine", restart, kEngineChoices.data(), kAutoEngine, "what computes the commands"),
    {"tuning", path, restart, "", "a file from aortc tune, for the engine's keys that are not given"},
    {"gpu.device", integer, restart, "0", "the CUDA device number", 0, 1023},
    one_of("gpu.launch", restart, "while|tail|host|stream", "while", "how the graph runs"),
    {"gpu.sms", integer, restart, "0", "the multiprocessors that the loop is confined to; 0 for all", 0,
     1024},
    {"gpu.group_boxes", flag, restart, "true", "whether boxes of one size share the GPU's warps"},
    {"gpu.residency", flag, restart, "true", "whether the resident engine keeps the matrix on the chip"},
    {"gpu.block_rows", integer, restart, "16", "the fewest rows of the matrix in one of its blocks", 16, 192},
    {"gpu.sensor_blocks", integer, restart, "0", "its blocks for pixels; 0 to go by the shape", 0, 1024},
    {"gpu.l2_percent", integer, restart, "40", "its share of the L2 cache for the matrix", 0, 100},
    {"gpu.timeout_s", number, restart, "0.5", "how long a frame may take before the GPU counts as hung",
     0.001, 3600},
    {"cpu.threads", integer, restart, "1", "the cpu engine's threads, the loop thread included", 1, 256},
    {"realtime.spin", flag, restart, "false", "whether to poll for frames instead of sleeping"},
    {"realtime.cores", integers, restart, "[]", "cores for the loop thread, then the cpu engine's others", 0,
     1023},
    {"realtime.priority", integer, restart, "0", "the SCHED_FIFO priority of those threads; 0 for none", 0,
     99},
    {"realtime.lock_memory", flag, restart, "false",
     "whether to keep the daemon's memory from being paged out"},
    one_of("ranks.split", restart, "auto|sensors|rows", "auto", "what the ranks of an MPI job share out"),
    {"ranks.shares", integers, restart, "", "for each rank, its weight in that sharing", 1, kMaxCount},
    {"ranks.engines", texts, restart, "", "for each rank, its engine"},
    one_of("start", restart, "open|closed", "open", "the state after start"),
    {"state_dir", path, restart, "", "where the last command is kept for a restart"},
    {"saved_from", path, any_time, "", "the folder that held the loop's sockets and keys when it was saved"},
};

constexpr KeySpec kSyncRows[] = {
    one_of("sensors.*.sync", any_time, "frame|time|async", "frame",
           "how its frames pair with the first sensor's"),
    {"sensors.*.reuse", flag, any_time, "false", "whether an async sample repeats until the next"},
    {"sensors.*.max_age_s", number, any_time, "", "the age at which an async sensor counts as stopped",
     kAboveZero, 86400},
};

constexpr KeySpec kServiceRows[] = {
    {"safety.ramp_s", number, any_time, "0.5", "how long a ramp takes", 0, 3600},
    {"safety.frame_timeout_s", number, any_time, "1", "the time without frames before a hold", kAboveZero,
     86400},
    {"safety.hold_s", number, any_time, "10", "the time in hold before a fault", 0, 86400},
    {"safety.resume_frames", integer, any_time, "10", "the good frames that end a hold", 1, kMaxCount},
    {"safety.min_lit", number, any_time, "0", "the lit fraction of slopes up to which the loop holds", 0, 1},
    or_none({"safety.min_flux_ratio", number, any_time, "0.1",
             "the fraction of its recent mean under which a sensor's flux holds the loop", 0, 1}),
    or_none({"safety.frozen_frames", integer, any_time, "100",
             "the frames with identical slopes that hold the loop", 2, kMaxCount}),
    or_none({"safety.stale_periods", number, any_time, "10",
             "the periods of unusual age beyond which a frame is not integrated", 1, 1e6}),
    or_none({"safety.max_saturated", number, any_time, "0.2",
             "the fraction of a mirror that may stay at its limits", 0, 1}),
    or_none({"safety.max_swinging", number, any_time, "0.25",
             "the fraction of a mirror that may swing at its step limit", 0, 1}),
    or_none({"safety.max_growth", number, any_time, "4",
             "the growth of the residual or of the stroke in use that brings a warning", 1.5, 1e6}),
    or_none({"safety.slow_mirror_s", number, any_time, "1",
             "how long a driver may take commands more slowly than frames come", kAboveZero, 86400}),

    {"telescope.diameter_m", number, any_time, "", "the diameter of the pupil", 0.001, 1000},
    {"telescope.command_unit_m", number, any_time, "", "the wavefront, in metres, that a command of 1 makes",
     1e-15, 1},
    {"telescope.wavelength_m", number, any_time, "1.65e-6", "the wavelength of the estimated Strehl ratio",
     1e-7, 1e-4},
    {"adapt.ncpa", array, any_time, "", "a shape that aortc adapt has the loop hold on the mirrors"},

    {"control.zmq", endpoint, restart, "", "where requests are taken"},
    {"control.allow", texts, restart, "", "the addresses and networks that may connect"},
    {"control.insecure", flag, restart, "false", "whether anybody on the network may connect"},
    {"control.curve.key", path, restart, "", "the daemon's secret key file"},
    {"control.curve.clients", texts, restart, "", "the clients' public keys, in Z85"},
    {"control.max_message_mb", integer, restart, "2048", "the largest request", 1, 65536},
    {"telemetry.zmq", endpoint, restart, "", "where telemetry is published"},
    {"telemetry.interval_s", number, any_time, "1", "the time between reports", 0.01, 3600},
    {"telemetry.stages", flag, any_time, "false", "whether to publish the time that each stage takes"},
    {"telemetry.allow", texts, restart, "", "the addresses and networks that may connect"},
    {"telemetry.insecure", flag, restart, "false", "whether anybody on the network may connect"},
    {"telemetry.curve.key", path, restart, "", "the daemon's secret key file"},
    {"telemetry.curve.clients", texts, restart, "", "the subscribers' public keys, in Z85"},

    {"recorder.enabled", flag, restart, "true", "whether the last seconds are kept, for dumps and `record`"},
    {"recorder.seconds", number, restart, "5", "how much to keep in memory, at rate_hz", kAboveZero, 86400},
    {"recorder.memory_mb", integer, restart, "512", "the most memory that this may take", 16, 1 << 20},
    {"recorder.dir", path, restart, "", "where dumps are written"},
    {"recorder.quota_mb", integer, restart, "4096", "the most that this loop's dumps may take there", 1,
     1 << 30},
};

// The keys of a section stay together: files are saved in this order.
std::vector<KeySpec> all_rows() {
  return joined({kLoopRows, link_rows(LinkRole::source), kSyncRows, sensor_rows(), control_rows(),
                 command_rows(), kServiceRows});
}

std::vector<KeySpec>& table() {
  static std::vector<KeySpec> all = all_rows();
  return all;
}

}  // namespace

std::vector<KeySpec> joined(std::initializer_list<std::span<const KeySpec>> parts) {
  std::vector<KeySpec> all;
  for (const auto part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

void rebuild_schema() { table() = all_rows(); }

}  // namespace rows

std::span<const KeySpec> schema() { return rows::table(); }

}  // namespace aortc
