#include "telemetry/event.hpp"

#include <arpa/inet.h>
#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "base/error.hpp"
#include "telemetry/causes.hpp"

namespace aortc {
namespace {

constexpr std::string_view kRejectionNames[kRejections] = {"malformed", "wrong_format", "wrong_size",
                                                           "partial"};
constexpr std::string_view kKindNames[] = {"state",
                                           "rejected",
                                           "camera_restart",
                                           "counters_paired",
                                           "mirror_attached",
                                           "mirror_detached",
                                           "offload_attached",
                                           "offload_detached",
                                           "neighbour_limit",
                                           "late",
                                           "position_unknown",
                                           "position_known",
                                           "peer_turned_away",
                                           "report_awaited",
                                           "bad_report",
                                           "diverging",
                                           "stale_frames",
                                           "no_link",
                                           "emptying_queue",
                                           "rank_late"};
constexpr std::string_view kReportFlawNames[] = {"malformed", "wrong_format", "unusable_value", "never_sent"};
constexpr std::string_view kRefusalNames[PeerRefusal::kCauses] = {"protocol",     "mechanism",  "socket_type",
                                                                  "too_large",    "too_many",   "not_allowed",
                                                                  "no_handshake", "peer_error", "no_address"};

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
        return "it was overwritten in its stream while the loop read it, or it lost packets";
      return "expected all its slices, in row order with no gap or overlap";
  }
  return {};
}

std::string report_flaw_text(const Event& event) {
  switch (event.report_flaw) {
    case ReportFlaw::malformed:
      return "expected one part: a 64-byte header that starts with AOR1, with rows 0 and nothing after it or "
             "with rows 1 and the shape";
    case ReportFlaw::wrong_format:
      return fmt::format("found {} in {} bytes, expected {}", format_text(event.found), event.found_bytes,
                         format_text(event.expected));
    case ReportFlaw::unusable_value:
      return "found a value that is not finite, or too far outside the limits to ramp from";
    case ReportFlaw::never_sent:
      return fmt::format("found sequence {}, which has not been sent", event.found.sequence);
  }
  return {};
}

std::string peer_text(const PeerRefusal& refusal) {
  if (refusal.process > 0) return fmt::format("process {}", refusal.process);
  if (refusal.address_bytes == 0) return "a peer";
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(refusal.address_bytes == sizeof(in_addr) ? AF_INET : AF_INET6, refusal.address.data(),
            text.data(), text.size());
  return text.data();
}

std::string refusal_text(const PeerRefusal& refusal) {
  using enum PeerRefusal::Cause;
  const std::string found = excerpt(refusal.found());
  const std::string refused = peer_text(refusal) + " was refused: ";
  switch (refusal.cause) {
    case protocol:
      return refused + fmt::format("found {}, expected {}", found, refusal.expected);
    case mechanism:
      return refused + fmt::format("found the mechanism {}, expected NULL on a link without curve", found);
    case socket_type:
      if (refusal.found().empty())
        return fmt::format("{} named no socket type, expected {}", peer_text(refusal), refusal.expected);
      return refused + fmt::format("found the socket type {}, expected {}", found, refusal.expected);
    case too_large:
      return refused +
             fmt::format("found a message of {} bytes, expected at most {}", refusal.size, refusal.limit);
    case too_many:
      return refused + fmt::format("found {} peers connected already, which is the most", refusal.limit);
    case not_allowed:
      return refused + "its address is not in allow";
    case no_handshake:
      return refused + fmt::format("it did not finish its handshake in {} s", refusal.limit);
    case peer_error:
      return fmt::format("{} refused the connection with the error {}", peer_text(refusal), found);
    case no_address:
      return fmt::format("found no address for {}, and will keep looking", found);
  }
  return {};
}

}  // namespace

std::string_view name_of(Rejection rejection) { return kRejectionNames[static_cast<size_t>(rejection)]; }
std::string_view name_of(EventKind kind) { return kKindNames[static_cast<size_t>(kind)]; }

std::string_view cause_of(const Event& event) {
  if (event.kind == EventKind::state) return name_of(event.cause);
  if (event.kind == EventKind::late) return event.stages.longest();
  if (event.kind == EventKind::bad_report) return kReportFlawNames[static_cast<size_t>(event.report_flaw)];
  if (event.kind == EventKind::no_link) return kRefusalNames[static_cast<size_t>(event.refusal.cause)];
  return event.kind == EventKind::rejected ? name_of(event.rejection) : name_of(event.kind);
}

std::string message_of(const Event& event) {
  switch (event.kind) {
    case EventKind::state:
      return fmt::format("{}: {}", name_of(event.state), explanation_of(event.cause));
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
    case EventKind::position_unknown:
      if (event.of_offload) {
        return "an offload's position is unknown, so it is suspended until its peer reports it, or until "
               "`aortc ctl CONFIG close OFFLOAD --from SHAPE` (a file, a number, park or last)";
      }
      return "the mirror's position is unknown, so it is sent nothing until its driver reports it, or until "
             "`aortc ctl CONFIG flatten --from SHAPE` (a file, a number, park or last)";
    case EventKind::position_known:
      return event.of_offload ? "an offload's position is known again"
                              : "the mirror's position is known again";
    case EventKind::emptying_queue:
      return "the exit waits for a driver that sends no reports to empty its queue";
    case EventKind::peer_turned_away:
      return "a second peer was turned away from a command endpoint; onlookers can subscribe to telemetry";
    case EventKind::report_awaited:
      return "a peer has connected, but is sent nothing until it reports its shape (sink.reports: required)";
    case EventKind::bad_report:
      return "a driver's report was ignored: " + report_flaw_text(event);
    case EventKind::stale_frames:
      return "frames have been stale for half a second, and are not integrated; if their time_ns is not real "
             "time, send 0 or set safety.stale_periods to none";
    case EventKind::no_link:
      return (event.of_sensor ? "source: " : "sink: ") + refusal_text(event.refusal);
    case EventKind::rank_late:
      return fmt::format("its part of frame {} did not come in time, so that frame was skipped",
                         event.found.frame);
    case EventKind::diverging:
      return "the loop may be diverging: the residual or the stroke in use has grown several times over; "
             "check the mirror's registration, the matrix and the gain";
  }
  return {};
}

}  // namespace aortc
