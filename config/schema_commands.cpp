// The schema's rows for the mirrors and the offloads.
#include "config/link_keys.hpp"
#include "config/schema_rows.hpp"

namespace aortc::rows {
namespace {

constexpr KeySpec kMirrorRowsBeforeSink[] = {
    {"mirrors.*.actuators", integer, restart, "",
     "the number of the mirror's actuators. All mirrors together may have up to 65536", 1, kMaxActuators},
};

constexpr KeySpec kMirrorRowsAfterSink[] = {
    {"mirrors.*.sink.image", flag, restart, "false",
     "whether commands are sent as an image with the shape of the mirror's map. Cells without an actuator "
     "hold 0. A change of the map then needs a restart"},
    one_of("mirrors.*.counts.dtype", restart, "uint8|uint16|int16|uint32|int32", "",
           "the integer type in which commands are sent to the driver, as counts. The mirror's limits must "
           "fit this type. Optional; without it commands are sent as float32"),
    {"mirrors.*.counts.scale", number, restart, "1",
     "the number of counts in a command of 1. Limits and shapes stay in the units of the command",
     kAboveZero},
    {"mirrors.*.counts.zero", number, restart, "0", "the count that is sent for a command of 0"},
    with_unused_cells({"mirrors.*.map", array, any_time, "",
                       "an image that says where each actuator is. It holds the actuators' numbers, or is a "
                       "mask that numbers them row by row. Optional"}),
    with_unused_cells({"mirrors.*.offset", array, any_time, "0",
                       "the mirror's flat shape, to which the correction is added"}),
    with_unused_cells({"mirrors.*.offsets.*", array, any_time, "",
                       "a further shape that is added to the offset. A mirror may have up to 32 such "
                       "channels, under any names. Setting one to `null` drops it"}),
    with_unused_cells(
        {"mirrors.*.park", array, any_time, "",
         "the shape that the mirror ramps to when the daemon exits. The mirror is assumed to have this shape "
         "at the very first start. By default it is the offset plus its channels"}),
    with_unused_cells({"mirrors.*.disturbance.sequence", array, any_time, "",
                       "a series of shapes, of which one is added to the command in each frame. It has the "
                       "shape (frames, actuators), or is a cube of images. Optional"}),
    {"mirrors.*.disturbance.gain", number, any_time, "1",
     "the factor that multiplies the disturbance sequence. The result may not exceed the mirror's stroke"},
    {"mirrors.*.disturbance.repeat", flag, any_time, "true",
     "whether the disturbance sequence starts again at its end"},
    with_unused_cells({"mirrors.*.dead", array, any_time, "0",
                       "the dead actuators. An actuator stays at its offset wherever this is not zero"}),
    {"mirrors.*.slaves", array, any_time, "",
     "the actuators that follow others, as rows of [slave, master, weight]. Actuators count from 0. A slave "
     "may have several masters, none of which may be a slave. Optional"},
    {"mirrors.*.remove_piston", flag, any_time, "false",
     "whether to keep the mean of the command at the mean of the offset"},
    with_unused_cells(limit("mirrors.*.limits.min", Rounding::up, -kAny,
                            "the lowest command, for all actuators or for each")),
    with_unused_cells(limit("mirrors.*.limits.max", Rounding::down, -kAny,
                            "the highest command, for all actuators or for each")),
    or_none(with_unused_cells(
        limit("mirrors.*.limits.step", Rounding::down, kAboveZero,
              "the largest change from one command to the next, for all actuators or for each. By default it "
              "is a tenth of the stroke from `limits.min` to `limits.max`"))),
    {"mirrors.*.limits.neighbour", number, any_time, "",
     "the largest difference between actuators that are side by side in the map. Optional", kAboveZero},
};

constexpr KeySpec kOffloadRowsBeforeSink[] = {
    {"offloads.*.from", name, restart, "", "the name of the mirror whose mean correction is offloaded"},
    {"offloads.*.to", name, restart, "",
     "the name of the mirror that takes over, or a sink such as {zmq: ENDPOINT}. Offloads between mirrors "
     "may not form a circle"},
};

constexpr KeySpec kOffloadRowsAfterSink[] = {
    {"offloads.*.matrix", array, any_time, "",
     "the matrix from the mean correction to the offload's outputs. Its shape is (outputs, actuators of "
     "`from`). A change in the number of outputs needs a restart"},
    {"offloads.*.gain", number, any_time, "", "the offload's gain per interval"},
    {"offloads.*.interval_s", number, any_time, "",
     "the time over which the correction is averaged for each move. It is rounded to whole frames at "
     "`rate_hz`",
     kAboveZero, 3600},
    limit("offloads.*.limits.min", Rounding::up, -kAny,
          "the lowest output, for all outputs or for each. It must be 0 or less. Optional"),
    limit("offloads.*.limits.max", Rounding::down, -kAny,
          "the highest output, for all outputs or for each. It must be 0 or more. Optional"),
    limit("offloads.*.limits.step", Rounding::down, kAboveZero,
          "the largest move in one interval, for all outputs or for each. Optional"),
    one_of("offloads.*.output", restart, "absolute|increment", "absolute",
           "what a sink is sent. `absolute` sends the sum of all moves. `increment` sends each move, which "
           "`limits.min` and `limits.max` then bound"),
};

}  // namespace

std::vector<KeySpec> command_rows() {
  return joined({kMirrorRowsBeforeSink, link_rows(LinkRole::sink), kMirrorRowsAfterSink,
                 kOffloadRowsBeforeSink, link_rows(LinkRole::offload), kOffloadRowsAfterSink});
}

}  // namespace aortc::rows
