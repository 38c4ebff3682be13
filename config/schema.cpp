#include "config/schema.hpp"

#include <vector>

#include "config/link_keys.hpp"
#include "config/schema_rows.hpp"

namespace aortc {
namespace rows {
namespace {

// A row's help opens with a phrase that can stand alone in an error message. Whole sentences may follow it.
// After changing a row, run scripts/write-keys-page.
constexpr KeySpec kLoopRows[] = {
    {"version", integer, restart, "1", "the version of the configuration format. Only version 1 exists", 1,
     1},
    {"name", name, restart, "aortc", "the loop's name. It labels the loop's dumps, recordings and dashboard"},
    {"rate_hz", number, any_time, "",
     "the camera's nominal frame rate. The loop runs at the pace of the frames that arrive, and uses this "
     "rate to turn periods into times",
     0.01, 1e6},
    {"deadline_us", number, any_time, "",
     "the latency beyond which a frame counts as late. By default it is one period of `rate_hz`", kAboveZero,
     1e9},
    one_of("engine", restart, kEngineChoices.data(), kAutoEngine,
           "the engine that computes the slopes and the MVM. `resident` and `graph` run on a GPU. `auto` "
           "takes the first of `resident`, `graph` and `cpu` that can run"),
    {"tuning", path, restart, "",
     "a file written by `aortc tune`. It supplies the engine's keys that the configuration does not give. "
     "Optional"},
    {"gpu.device", integer, restart, "0", "the number of the CUDA device that the loop runs on", 0, 1023},
    one_of("gpu.launch", restart, "while|tail|host|stream", "while",
           "how the `graph` engine runs its CUDA graph. `while` loops in a conditional node, and `tail` has "
           "the graph launch itself from the GPU. With `host` the CPU launches the graph for each frame, and "
           "with `stream` each kernel. Any choice but `while` rules out the `resident` engine"),
    {"gpu.sms", integer, restart, "0",
     "the number of multiprocessors in the loop's partition of the GPU. A partition has an even number, 4 or "
     "more. With 0 the loop has the whole GPU",
     0, 1024},
    {"gpu.group_boxes", flag, restart, "true",
     "whether the GPU measures subapertures of the same size together. It affects the time that centroiding "
     "takes, and changes no result"},
    {"gpu.residency", flag, restart, "true",
     "whether the `resident` engine keeps as much of the control matrix on the chip as fits"},
    {"gpu.block_rows", integer, restart, "16",
     "the fewest rows of the control matrix that the `resident` engine gives to one thread block", 16, 192},
    {"gpu.sensor_blocks", integer, restart, "0",
     "the most thread blocks that the `resident` engine uses for pixels. With 0 it chooses from the size of "
     "the loop",
     0, 1024},
    {"gpu.l2_percent", integer, restart, "40",
     "the share of the GPU's L2 cache that the `resident` engine uses for the control matrix", 0, 100},
    {"gpu.timeout_s", number, restart, "0.5",
     "how long a frame may take before the GPU counts as hung. The loop then faults, and the daemon exits",
     0.001, 3600},
    {"cpu.threads", integer, restart, "1",
     "the number of threads of the `cpu` engine, including the loop thread", 1, 256},
    {"realtime.spin", flag, restart, "false",
     "whether the loop thread polls for frames instead of sleeping. Polling gives the lowest latency, and "
     "takes a whole core"},
    {"realtime.cores", integers, restart, "[]",
     "the cores that the loop is pinned to. The first is for the loop thread, and the rest are for the `cpu` "
     "engine's other threads. An empty list pins nothing",
     0, 1023},
    {"realtime.priority", integer, restart, "0",
     "the SCHED_FIFO priority of the loop thread and the `cpu` engine's threads. With 0 they keep the normal "
     "scheduling policy",
     0, 99},
    {"realtime.lock_memory", flag, restart, "false",
     "whether to lock the daemon's memory, so that it is never paged out"},
    one_of("ranks.split", restart, "auto|sensors|rows", "auto",
           "what is divided among the processes of an MPI job. Each rank takes some of the `sensors`, or "
           "some `rows` of the control matrix. `auto` takes `sensors` if there is a sensor for each rank"),
    {"ranks.shares", integers, restart, "",
     "a weight for each rank, such as `[8, 1, 1]`. The sensors or rows are divided in these proportions. By "
     "default the weights are equal",
     1, kMaxCount},
    {"ranks.engines", texts, restart, "",
     "an engine for each rank, such as `[resident, cpu, cpu]`. Optional; it takes the place of `engine`"},
    one_of("start", restart, "open|closed", "open",
           "the loop's state after the daemon starts. With `closed`, the loop closes as soon as it can"),
    {"state_dir", path, restart, "",
     "the folder where each mirror's last command is kept for a restart. By default it is systemd's runtime "
     "directory, or else `/dev/shm`. Keep it in memory, since a disk can stall a frame"},
    {"saved_from", path, any_time, "",
     "the folder of the configuration that this one was saved from. `aortc ctl save` writes this key. Where "
     "that folder does not exist, paths within it count from this file's own folder. Optional"},
};

constexpr KeySpec kSyncRows[] = {
    one_of("sensors.*.sync", any_time, "frame|time|async", "frame",
           "how a later sensor's frames are paired with those of the first sensor. `frame` pairs equal frame "
           "counters, and `time` pairs time stamps within half a period. An `async` sensor's sample enters "
           "the next frame, whenever it arrives"),
    {"sensors.*.reuse", flag, any_time, "false",
     "whether an async sensor's sample is used in every frame until the next arrives. Otherwise it is used "
     "once, and its slopes are 0 in between"},
    {"sensors.*.max_age_s", number, any_time, "",
     "the age of its last sample at which an async sensor counts as stopped. The loop then holds. By default "
     "it is `safety.frame_timeout_s`",
     kAboveZero, 86400},
};

constexpr KeySpec kServiceRows[] = {
    {"safety.ramp_s", number, any_time, "0.5",
     "how long a mirror takes to ramp to a new shape. Mirrors ramp at the start and exit, on `flatten` or a "
     "fault, and when an offset changes. A ramp takes longer if `limits.step` demands it",
     0, 3600},
    {"safety.frame_timeout_s", number, any_time, "1",
     "the time without frames after which a closed loop holds. A mirror that takes no commands for this long "
     "is a fault",
     kAboveZero, 86400},
    {"safety.hold_s", number, any_time, "10", "how long the loop may hold before it faults", 0, 86400},
    {"safety.resume_frames", integer, any_time, "10", "the number of good frames in a row that end a hold", 1,
     kMaxCount},
    {"safety.min_lit", number, any_time, "0",
     "the fraction of a sensor that must be lit. The loop holds when no more than this fraction of its "
     "slopes have a flux above `min_flux`",
     0, 1},
    or_none({"safety.min_flux_ratio", number, any_time, "0.1",
             "the fraction of its recent mean flux that a sensor must keep. The loop holds when the flux "
             "falls below that",
             0, 1}),
    or_none({"safety.frozen_frames", integer, any_time, "100",
             "the number of frames with exactly the same slopes after which the loop holds", 2, kMaxCount}),
    or_none({"safety.stale_periods", number, any_time, "10",
             "how many periods older than usual a frame may be. A frame that is older than that, and also 10 "
             "ms older than usual, is not integrated",
             1, 1e6}),
    or_none({"safety.max_saturated", number, any_time, "0.2",
             "the fraction of a mirror's actuators that may stay at their limits. More than this for a "
             "second is a fault",
             0, 1}),
    or_none({"safety.max_swinging", number, any_time, "0.25",
             "the fraction of a mirror's actuators that may swing to and fro at the step limit. More than "
             "this for a second is a fault",
             0, 1}),
    or_none({"safety.max_growth", number, any_time, "4",
             "the factor by which the residual, or the stroke in use, may grow. More growth brings a "
             "`diverging` warning",
             1.5, 1e6}),
    or_none({"safety.slow_mirror_s", number, any_time, "1",
             "how long a mirror's driver may take commands more slowly than frames arrive. Longer than this "
             "is a fault",
             kAboveZero, 86400}),

    {"telescope.diameter_m", number, any_time, "",
     "the diameter of the pupil, which the actuators in use just cover. Optional; the sky report needs it "
     "for figures in physical units",
     0.001, 1000},
    {"telescope.command_unit_m", number, any_time, "",
     "the peak of the wavefront that a command of 1 on one actuator makes. This is twice the movement of the "
     "surface. Optional; the sky report needs it for figures in physical units",
     1e-15, 1},
    {"telescope.wavelength_m", number, any_time, "1.65e-6",
     "the wavelength at which the Strehl ratio is estimated", 1e-7, 1e-4},
    {"adapt.ncpa", array, any_time, "",
     "the NCPA shape that the closed loop holds on the mirrors while `aortc adapt` runs. It has a value for "
     "each actuator of all mirrors. Optional"},

    {"control.zmq", endpoint, restart, "",
     "the endpoint where the daemon takes requests. Optional, but `aortc ctl` and the other commands that "
     "act on a running loop need it"},
    {"control.allow", texts, restart, "",
     "the addresses and networks that may connect to a `tcp://` control endpoint. Optional"},
    {"control.insecure", flag, restart, "false",
     "whether anybody on the network may connect to the control endpoint"},
    {"control.curve.key", path, restart, "",
     "the file with the daemon's secret CURVE key. Optional; it turns on encryption and authentication of "
     "requests"},
    {"control.curve.clients", texts, restart, "",
     "the public CURVE keys of the clients that may connect. Write each in Z85, in quotes"},
    {"control.max_message_mb", integer, restart, "2048",
     "the size of the largest request that the daemon takes", 1, 65536},
    {"telemetry.zmq", endpoint, restart, "",
     "the endpoint where the daemon publishes telemetry. Optional, but `aortc top` and the dashboard need "
     "it"},
    {"telemetry.interval_s", number, any_time, "1", "the time between status reports", 0.01, 3600},
    {"telemetry.stages", flag, any_time, "false",
     "whether to publish the time that each stage of a frame takes"},
    {"telemetry.allow", texts, restart, "",
     "the addresses and networks that may connect to a `tcp://` telemetry endpoint. Optional"},
    {"telemetry.insecure", flag, restart, "false",
     "whether anybody on the network may connect to the telemetry endpoint"},
    {"telemetry.curve.key", path, restart, "",
     "the file with the daemon's secret CURVE key. Optional; it turns on encryption of telemetry and "
     "authentication of subscribers"},
    {"telemetry.curve.clients", texts, restart, "",
     "the public CURVE keys of the subscribers that may connect. Write each in Z85, in quotes"},

    {"recorder.enabled", flag, restart, "true",
     "whether the flight recorder keeps the last seconds of the loop in memory. Dumps and `aortc record` "
     "both need it"},
    {"recorder.seconds", number, restart, "5", "how much the flight recorder keeps, counted at `rate_hz`",
     kAboveZero, 86400},
    {"recorder.memory_mb", integer, restart, "512",
     "the most memory that the flight recorder's ring may take. The ring holds less than `recorder.seconds` "
     "if that does not fit",
     16, 1 << 20},
    {"recorder.dir", path, restart, "",
     "the folder where dumps are written. By default it is `dumps/`, in the service's state folder or else "
     "beside the configuration"},
    {"recorder.quota_mb", integer, restart, "4096",
     "the most disk space that this loop's dumps may take. The oldest are removed to stay within it", 1,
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
