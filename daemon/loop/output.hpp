// Numbers and sends each mirror's command and each offload's move, and tracks which peers are attached. It is
// for the loop thread.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "daemon/loop/mirror_link.hpp"
#include "pipeline/command/corrector.hpp"

namespace aortc {

// Where a loop's commands go. Each list is empty, or has an entry for every mirror or offload.
struct OutputPorts {
  std::vector<std::unique_ptr<Sink>> sinks;
  std::vector<std::unique_ptr<Sink>> offload_sinks;  // null where it goes to a mirror
  std::vector<Journal*> journals, offload_journals;  // null where no position is kept
  std::vector<ReportRules> report_rules;
};

class Output {
 public:
  // Takes the sinks out of the ports.
  Output(OutputPorts& ports, const Parameters& parameters, LoopReport& report);

  // Both lists are empty in a replay. The link of an offload to a mirror is null.
  std::span<const std::unique_ptr<MirrorLink>> mirrors() const noexcept { return mirrors_; }
  std::span<const std::unique_ptr<MirrorLink>> offloads() const noexcept { return offloads_; }
  // The mirrors for which a member of their link, such as &MirrorLink::attached, is true.
  template <class Test>
  MirrorSet mirrors_where(Test test) const noexcept {
    MirrorSet found;
    for (size_t at = 0; at < mirrors_.size(); ++at) found[at] = std::invoke(test, *mirrors_[at]);
    return found;
  }
  MirrorSet unknown() const noexcept { return mirrors_where(std::not_fn(&MirrorLink::known)); }
  bool offloads_attached() const noexcept;
  std::vector<int> wake_fds() const;
  // Publishes the links' states. Call it after any link has changed.
  void follow_links() noexcept;

  // `header` brings the frame, time and flags; this adds the generation, sequence, run and state. Returns the
  // mirrors that took their command. note_sent() must follow.
  MirrorSet send(MessageHeader& header, const Corrector& corrector, const LoopStatus& loop_status) noexcept;
  void note_sent(MirrorSet taken, int64_t now_ns) noexcept;
  // The mirrors that took no command for the last frame, though their peer was there. Their next command on
  // the daemon's own clock answers that frame, so that a simulator is not left waiting.
  MirrorSet unanswered() const noexcept { return unanswered_; }
  // Sends an offload's move, with the header of the mirror command that was just sent.
  [[nodiscard]] bool send_offload(size_t offload, const MessageHeader& header, std::span<const float> values,
                                  int64_t now_ns) noexcept;
  // Call it at the exit: see ExitProbe.
  void probe_silent_drivers() noexcept;

 private:
  std::vector<std::unique_ptr<MirrorLink>> mirrors_, offloads_;
  LoopReport& report_;
  MirrorSet unanswered_;
  MessageHeader last_frame_;
};

}  // namespace aortc
