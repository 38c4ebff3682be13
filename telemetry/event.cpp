#include "telemetry/event.hpp"

#include <spdlog/fmt/fmt.h>

namespace aortc {
namespace {

struct CauseText {
  std::string_view name, meaning;
};

constexpr CauseText kCauses[] = {
    {"start", "as configured for the start"},
    {"request", "on request"},
    {"resumed", "the frames are good again"},
    {"exit", "the daemon is stopping"},
    {"frame_timeout", "no frames are arriving, or not from every sensor"},
    {"low_light", "too few boxes are lit"},
    {"saturation", "too many actuators were at their limits for a second"},
    {"non_finite", "the products were not finite for a second"},
    {"mirror_lost", "the mirror's peer went away"},
    {"mirror_stalled", "the mirror's peer has stopped taking commands"},
    {"engine_failure", "the engine failed or hung"},
    {"unclean_exit", "the last run did not end cleanly"},
    {"earlier_fault", "the last run ended in a fault"},
};
constexpr std::string_view kRejectionNames[kRejections] = {"malformed", "wrong_format", "wrong_size",
                                                           "partial"};
constexpr std::string_view kKindNames[] = {
    "state",           "rejected",         "camera_restart",   "counters_paired", "mirror_attached",
    "mirror_detached", "offload_attached", "offload_detached", "neighbour_limit", "late"};

std::string format_text(const MessageHeader& header) {
  return shape_text(header.width, header.height, header.dtype);
}

std::string rejection_text(const Event& event) {
  const MessageHeader& found = event.found;
  switch (event.rejection) {
    case Rejection::malformed:
      if (found.magic == kMagic && found.height > 0 && found.rows == 0)
        return "found no rows, expected at least one, and in a stream a cnt1 that names one of its slices";
      return "expected a 64-byte header that starts with AOR1 and has its rows inside the frame, then the "
             "values, in one part or two";
    case Rejection::wrong_format:
      return fmt::format("found {}, expected {}", format_text(found), format_text(event.expected));
    case Rejection::wrong_size:
      return fmt::format("found {} bytes of values, expected {}", event.found_bytes,
                         size_t{found.rows} * found.width * value_bytes(found.dtype));
    case Rejection::partial:
      if (found.rows > 0 && found.rows == found.height)
        return "it was overwritten in its stream while the loop read it";
      return "expected all its slices, in row order with no gap or overlap";
  }
  return {};
}

}  // namespace

std::string_view name_of(Cause cause) { return kCauses[static_cast<size_t>(cause)].name; }
std::string_view name_of(Rejection rejection) { return kRejectionNames[static_cast<size_t>(rejection)]; }
std::string_view name_of(EventKind kind) { return kKindNames[static_cast<size_t>(kind)]; }

std::string_view cause_of(const Event& event) {
  if (event.kind == EventKind::state) return name_of(event.cause);
  if (event.kind == EventKind::late) return event.stages.longest();
  return event.kind == EventKind::rejected ? name_of(event.rejection) : name_of(event.kind);
}

std::string message_of(const Event& event) {
  switch (event.kind) {
    case EventKind::state:
      return fmt::format("{}: {}", name_of(event.state), kCauses[static_cast<size_t>(event.cause)].meaning);
    case EventKind::rejected:
      return "frame rejected: " + rejection_text(event);
    case EventKind::camera_restart:
      return fmt::format("the camera restarted: found frame {}, expected {}", event.found.frame,
                         event.expected.frame);
    case EventKind::counters_paired:
      return fmt::format(
          "the counters are out of step: frame {} now goes with the first sensor's {}, as they arrived "
          "together",
          event.found.frame, event.expected.frame);
    case EventKind::neighbour_limit:
      return "a neighbour limit has held a whole mirror back for a second";
    case EventKind::late:
      return fmt::format("frame {} was late: it took {:.1f} us, and stage '{}' took {:.1f} of them",
                         event.found.frame, static_cast<double>(event.stages.total_ns()) / 1e3,
                         event.stages.longest(),
                         static_cast<double>(std::ranges::max(event.stages.durations_ns)) / 1e3);
    case EventKind::offload_attached:
      return "an offload's peer attached";
    case EventKind::offload_detached:
      return "an offload's peer detached, and it pauses";
    case EventKind::mirror_attached:
      return "a mirror attached";
    case EventKind::mirror_detached:
      return "the mirror detached";
  }
  return {};
}

}  // namespace aortc
