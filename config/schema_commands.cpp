// The schema's rows for the mirrors and the offloads.
#include "config/link_keys.hpp"
#include "config/schema_rows.hpp"

namespace aortc::rows {
namespace {

constexpr KeySpec kMirrorRowsBeforeSink[] = {
    {"mirrors.*.actuators", integer, restart, "", "the number of actuators", 1, kMaxActuators},
};

constexpr KeySpec kMirrorRowsAfterSink[] = {
    {"mirrors.*.sink.image", flag, restart, "false", "whether commands have the shape of the map"},
    one_of("mirrors.*.counts.dtype", restart, "uint8|uint16|int16|uint32|int32", "",
           "the type of a drive count"),
    {"mirrors.*.counts.scale", number, restart, "1", "the counts in a command of 1", kAboveZero},
    {"mirrors.*.counts.zero", number, restart, "0", "the count for a command of 0"},
    with_unused_cells({"mirrors.*.map", array, any_time, "", "an image of actuator numbers, or a mask"}),
    with_unused_cells({"mirrors.*.offset", array, any_time, "0", "the flat shape"}),
    with_unused_cells({"mirrors.*.offsets.*", array, any_time, "", "a shape that is added to the offset"}),
    with_unused_cells(
        {"mirrors.*.park", array, any_time, "", "the shape at exit, and assumed at the first start"}),
    with_unused_cells({"mirrors.*.disturbance.sequence", array, any_time, "", "a shape for each frame"}),
    {"mirrors.*.disturbance.gain", number, any_time, "1", "multiplies the sequence"},
    {"mirrors.*.disturbance.repeat", flag, any_time, "true", "whether the sequence starts again at its end"},
    with_unused_cells(
        {"mirrors.*.dead", array, any_time, "0", "non-zero where an actuator stays at its offset"}),
    {"mirrors.*.slaves", array, any_time, "", "rows of slave, master and weight"},
    {"mirrors.*.remove_piston", flag, any_time, "false", "whether the mean is kept at the offset's"},
    with_unused_cells(limit("mirrors.*.limits.min", Rounding::up, -kAny, "the lowest command")),
    with_unused_cells(limit("mirrors.*.limits.max", Rounding::down, -kAny, "the highest command")),
    or_none(with_unused_cells(
        limit("mirrors.*.limits.step", Rounding::down, kAboveZero,
              "the largest change between two commands; by default a tenth of the stroke"))),
    {"mirrors.*.limits.neighbour", number, any_time, "", "the largest difference between adjacent actuators",
     kAboveZero},
};

constexpr KeySpec kOffloadRowsBeforeSink[] = {
    {"offloads.*.from", name, restart, "", "the mirror that is relieved"},
    {"offloads.*.to", name, restart, "", "the mirror that takes over, or a sink such as {zmq: ENDPOINT}"},
};

constexpr KeySpec kOffloadRowsAfterSink[] = {
    {"offloads.*.matrix", array, any_time, "", "the matrix from the mean correction to the outputs"},
    {"offloads.*.gain", number, any_time, "", "the gain per interval"},
    {"offloads.*.interval_s", number, any_time, "", "the time that the mean is taken over", kAboveZero, 3600},
    limit("offloads.*.limits.min", Rounding::up, -kAny, "the lowest output"),
    limit("offloads.*.limits.max", Rounding::down, -kAny, "the highest output"),
    limit("offloads.*.limits.step", Rounding::down, kAboveZero, "the largest move in one interval"),
    one_of("offloads.*.output", restart, "absolute|increment", "absolute",
           "whether the sum or each move is sent"),
};

}  // namespace

std::vector<KeySpec> command_rows() {
  return joined({kMirrorRowsBeforeSink, link_rows(LinkRole::sink), kMirrorRowsAfterSink,
                 kOffloadRowsBeforeSink, link_rows(LinkRole::offload), kOffloadRowsAfterSink});
}

}  // namespace aortc::rows
