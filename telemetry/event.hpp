// The fixed-size events that the loop thread reports. Other threads turn them into names and messages.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/peer_refusal.hpp"
#include "base/stages.hpp"
#include "formats/message.hpp"

namespace aortc {

// Why the loop is in its state.
enum class Cause : uint8_t {
  start,
  request,
  resumed,
  exit,
  frame_timeout,
  low_light,
  saturation,
  non_finite,
  mirror_lost,
  mirror_stalled,
  engine_failure,
  unclean_exit,
  earlier_fault,
  frozen,
  unstable,
  mirror_moved,
  position_unknown,
};
inline constexpr Cause kLastCause = Cause::position_unknown;

// Why a frame was not used.
enum class Rejection : uint8_t { malformed, wrong_format, wrong_size, partial };
inline constexpr size_t kRejections = 4;

enum class EventKind : uint8_t {
  state,
  rejected,
  camera_restart,
  counters_paired,
  mirror_attached,
  mirror_detached,
  offload_attached,
  offload_detached,
  neighbour_limit,
  late,
  position_unknown,
  position_known,
  peer_turned_away,
  report_awaited,
  bad_report,
  diverging,
  stale_frames,
  no_link,
  emptying_queue,
  rank_late
};

// Why a driver's report was ignored.
enum class ReportFlaw : uint8_t { malformed, wrong_format, unusable_value, never_sent };

struct Event {
  EventKind kind = EventKind::state;
  LoopState state = LoopState::open;
  Cause cause = Cause::start;
  int64_t time_ns = 0;  // UTC
  uint64_t generation = 0;
  uint64_t sequence = 0;

  uint16_t engaged = 0, paused = 0;  // as in LoopStatus
  size_t source = 0;                 // which sensor, mirror, offload or rank, where the kind has one
  bool of_offload = false;           // for a kind that mirrors and offloads share
  bool of_sensor = false;            // for one that sensors share with them
  ReportFlaw report_flaw = ReportFlaw::malformed;
  PeerRefusal refusal;

  // These are set only for a fault. The first two have a bit for each mirror.
  uint16_t culprits = 0, unknown_positions = 0;
  uint64_t shape_number = 0;  // in FaultShapes

  // These are set only for an event about a frame or a driver's report.
  Rejection rejection = Rejection::malformed;
  MessageHeader found, expected;
  uint64_t found_bytes = 0;
  StageTimes stages;
};

// What a camera's keeper on another rank has to say. The texts end in a zero.
struct CameraNotice {
  bool is_problem = false;
  std::array<char, 32> cause{};
  std::array<char, 480> message{};
};

std::string_view name_of(Cause cause);
std::string_view name_of(Rejection rejection);
std::string_view name_of(EventKind kind);

// The name of what brought the event about, and a sentence for an operator.
std::string_view cause_of(const Event& event);
std::string message_of(const Event& event);

}  // namespace aortc
