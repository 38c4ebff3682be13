// The schema's rows for the mirrors and the offloads.
#include "config/schema_rows.hpp"

namespace aortc::rows {
namespace {

constexpr KeySpec kCommandRows[] = {
    {"mirrors.*.actuators", integer, restart, "", "the number of actuators", 1, kMaxActuators},
    {"mirrors.*.sink.zmq", endpoint, restart, "", "where commands go"},
    {"mirrors.*.sink.bind", flag, restart, "true", "whether to bind instead of connecting"},
    one_of("mirrors.*.sink.pattern", restart, "pub|push", "pub", "the socket type"),
    {"mirrors.*.sink.header", flag, restart, "true", "whether commands carry a header"},
    {"mirrors.*.sink.direct", flag, restart, "true", "whether the loop thread itself writes the socket"},
    {"mirrors.*.sink.allow", texts, restart, "", "the addresses and networks that may connect"},
    {"mirrors.*.sink.insecure", flag, restart, "false", "whether anybody on the network may connect"},
    {"mirrors.*.sink.curve.key", path, restart, "", "the daemon's secret key file"},
    {"mirrors.*.sink.curve.clients", texts, restart, "", "the drivers' public keys, in Z85"},
    one_of("mirrors.*.sink.reports", restart, "auto|required", "auto",
           "whether nothing is sent before the driver reports its shape"),
    {"mirrors.*.sink.commands_ahead", integer, restart, "8",
     "the most commands that are sent ahead of the driver's last report", 1, kMaxCommandsAhead},
    stream_name("mirrors.*.sink.shm", "the ImageStreamIO stream that commands go to"),
    {"mirrors.*.sink.create", flag, restart, "false", "whether to make the stream if it is missing"},
    {"mirrors.*.sink.wait_for_driver", flag, restart, "true",
     "whether each write waits for the stream's driver to take the last"},
    {"mirrors.*.sink.image", flag, restart, "false", "whether commands have the shape of the map"},
    one_of("mirrors.*.counts.dtype", restart, "uint8|uint16|int16|uint32|int32", "",
           "the type of a drive count"),
    {"mirrors.*.counts.scale", number, restart, "1", "the counts in a command of 1", kAboveZero},
    {"mirrors.*.counts.zero", number, restart, "0", "the count for a command of 0"},
    {"mirrors.*.map", array, any_time, "", "an image of actuator numbers from 1, or a mask"},
    {"mirrors.*.offset", array, any_time, "0", "the flat shape"},
    {"mirrors.*.offsets.*", array, any_time, "", "a shape that is added to the offset"},
    {"mirrors.*.park", array, any_time, "", "the shape at exit, and assumed at the first start"},
    {"mirrors.*.disturbance.sequence", array, any_time, "", "a shape for each frame"},
    {"mirrors.*.disturbance.gain", number, any_time, "1", "multiplies the sequence"},
    {"mirrors.*.disturbance.repeat", flag, any_time, "true", "whether the sequence starts again at its end"},
    {"mirrors.*.dead", array, any_time, "0", "non-zero where an actuator stays at its offset"},
    {"mirrors.*.slaves", array, any_time, "", "rows of slave, master and weight"},
    {"mirrors.*.remove_piston", flag, any_time, "false", "whether the mean is kept at the offset's"},
    limit("mirrors.*.limits.min", Rounding::up, -kAny, "the lowest command"),
    limit("mirrors.*.limits.max", Rounding::down, -kAny, "the highest command"),
    or_none(limit("mirrors.*.limits.step", Rounding::down, kAboveZero,
                  "the largest change between two commands; by default a tenth of the stroke")),
    {"mirrors.*.limits.neighbour", number, any_time, "", "the largest difference between adjacent actuators",
     kAboveZero},

    {"offloads.*.from", name, restart, "", "the mirror that is relieved"},
    {"offloads.*.to", name, restart, "", "the mirror that takes over, or a sink such as {zmq: ENDPOINT}"},
    {"offloads.*.to.zmq", endpoint, restart, "", "where the offload goes"},
    {"offloads.*.to.bind", flag, restart, "true", "whether to bind instead of connecting"},
    one_of("offloads.*.to.pattern", restart, "pub|push", "pub", "the socket type"),
    {"offloads.*.to.header", flag, restart, "true", "whether the values carry a header"},
    {"offloads.*.to.direct", flag, restart, "true", "whether the loop thread itself writes the socket"},
    {"offloads.*.to.allow", texts, restart, "", "the addresses and networks that may connect"},
    {"offloads.*.to.insecure", flag, restart, "false", "whether anybody on the network may connect"},
    {"offloads.*.to.curve.key", path, restart, "", "the daemon's secret key file"},
    {"offloads.*.to.curve.clients", texts, restart, "", "the receivers' public keys, in Z85"},
    stream_name("offloads.*.to.shm", "the ImageStreamIO stream that the offload goes to"),
    {"offloads.*.to.create", flag, restart, "false", "whether to make the stream if it is missing"},
    {"offloads.*.to.wait_for_driver", flag, restart, "true",
     "whether each write waits for the stream's driver to take the last"},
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

std::span<const KeySpec> command_rows() { return kCommandRows; }

}  // namespace aortc::rows
