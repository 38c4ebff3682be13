#include "telemetry/causes.hpp"

#include <iterator>

namespace aortc {
namespace {

struct CauseText {
  std::string_view name, explanation, remedy;
};

// In the order of Cause. Only `request` and those with a remedy can be the cause of a hold or a fault.
constexpr CauseText kCauses[] = {
    {"start", "as configured for the start", ""},
    {"request", "on request", ""},
    {"resumed", "the frames are good again", ""},
    {"exit", "the daemon is stopping", ""},
    {"frame_timeout", "no fresh frames are arriving, or not from every sensor",
     "Check each camera, its trigger and its link."},
    {"low_light", "too few subapertures are lit, or the flux has collapsed",
     "Check the WFS image for cloud, a closed shutter or a lost star."},
    {"saturation", "too many actuators were at their limits for a second",
     "Centre the star, take out focus or lower the gain. If it happens again, check the gain's sign, the "
     "mirror's registration and the control matrix."},
    {"non_finite", "the products were not finite for a second",
     "Check the frames for NaN, and the flat field and the control matrix for huge values."},
    {"mirror_lost", "the mirror's driver went away", "Start the mirror's driver again."},
    {"mirror_stalled", "the mirror's driver has stopped taking commands, or is slower than the frames",
     "Restart the mirror's driver if it hangs, or lower the frame rate if it is too slow."},
    {"engine_failure", "the engine failed or hung",
     "The daemon exits. Look for the reason in its log, run `aortc doctor`, and see that it starts again."},
    {"unclean_exit", "the last run did not end cleanly",
     "Look in the log for why it ended, and wait for the mirrors to finish their ramps."},
    {"earlier_fault", "the last run ended in a fault",
     "Look up that fault in the log, and remove its cause."},
    {"frozen",
     "the slopes repeat exactly although the mirror has moved, as from a frozen or saturated camera",
     "Restart the camera if its image stands still, or shorten the exposure if it is saturated."},
    {"unstable", "too many actuators swung at their step limit for a second",
     "Lower the gain. If it happens again, check the mirror's registration and the control matrix."},
    {"mirror_moved", "the driver reports a shape that is over a step from the last command",
     "Stop whatever else moves the mirror, and check whether its electronics were reset."},
    {"position_unknown", "it is not known where a mirror is",
     "Connect a driver that reports the shape, or state it with `aortc ctl CONFIG flatten --from SHAPE`."},
};
static_assert(std::size(kCauses) == static_cast<size_t>(kLastCause) + 1);

const CauseText& text_of(Cause cause) { return kCauses[static_cast<size_t>(cause)]; }

}  // namespace

std::string_view name_of(Cause cause) { return text_of(cause).name; }
std::string_view explanation_of(Cause cause) { return text_of(cause).explanation; }

std::string remedy_for(LoopState state, Cause cause) {
  const std::string remedy(text_of(cause).remedy);
  if (state == LoopState::fault) return remedy + " Then close the loop.";
  if (state != LoopState::hold) return {};
  if (cause == Cause::request) return "The loop stays paused until you resume, close or open it.";
  return remedy + " The loop resumes by itself on good frames, or faults after safety.hold_s.";
}

}  // namespace aortc
