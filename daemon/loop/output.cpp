#include "daemon/loop/output.hpp"

#include <algorithm>
#include <thread>

#include "pipeline/mirror/ramp_period.hpp"

namespace aortc {
namespace {

constexpr std::chrono::microseconds kProbeTurn(100);

template <class T>
T entry_or_default(const std::vector<T>& list, size_t at) {
  return list.empty() ? T() : list[at];
}

// A driver must keep up with the loop and with its ramps. A loop with no rate may be a slow one.
int64_t longest_command_ns(int64_t period_ns) {
  return ramp_period_ns(period_ns > 0 ? period_ns : INT64_MAX);
}

void publish_flags(std::span<const std::unique_ptr<MirrorLink>> links, LinkFlags& flags) {
  const auto publish = [&](std::atomic<uint16_t>& bits, auto test) {
    unsigned found = 0;
    for (size_t at = 0; at < links.size(); ++at) found |= (links[at] && test(*links[at]) ? 1U : 0U) << at;
    bits.store(static_cast<uint16_t>(found), std::memory_order_relaxed);
  };
  publish(flags.absent, std::not_fn(&MirrorLink::attached));
  publish(flags.unknown, std::not_fn(&MirrorLink::known));
  publish(flags.reporting, std::mem_fn(&MirrorLink::reporting));
}

}  // namespace

Output::Output(OutputPorts& ports, const Parameters& parameters, LoopReport& report) : report_(report) {
  for (size_t at = 0; at < ports.sinks.size(); ++at) {
    mirrors_.push_back(std::make_unique<MirrorLink>(
        std::move(ports.sinks[at]), parameters.mirrors[at].wire, MirrorLink::Identity{.place = at},
        entry_or_default(ports.report_rules, at), longest_command_ns(parameters.period_ns),
        entry_or_default(ports.journals, at), report));
  }
  offloads_.resize(ports.offload_sinks.size());
  for (size_t at = 0; at < offloads_.size(); ++at) {
    if (!ports.offload_sinks[at]) continue;
    const OffloadParameters& offload = parameters.offloads[at];
    offloads_[at] = std::make_unique<MirrorLink>(
        std::move(ports.offload_sinks[at]), offload.wire(),
        MirrorLink::Identity{.of_offload = true, .place = at, .has_position = !offload.increments},
        ReportRules(), longest_command_ns(parameters.period_ns), entry_or_default(ports.offload_journals, at),
        report);
  }
}

bool Output::offloads_attached() const noexcept {
  return std::ranges::all_of(offloads_, [](const auto& link) { return !link || link->attached(); });
}

std::vector<int> Output::wake_fds() const {
  std::vector<int> descriptors;
  for (const auto& link : mirrors_) descriptors.push_back(link->wake_fd());
  for (const auto& link : offloads_) descriptors.push_back(link ? link->wake_fd() : -1);
  return descriptors;
}

void Output::follow_links() noexcept {
  unanswered_ &= mirrors_where(&MirrorLink::connected);
  publish_flags(mirrors_, report_.mirrors);
  publish_flags(offloads_, report_.offloads);
}

MirrorSet Output::send(MessageHeader& header, const Corrector& corrector,
                       const LoopStatus& loop_status) noexcept {
  report_.sequence.add();
  header.generation = report_.generation.get();
  header.sequence = report_.sequence.get();
  header.run = report_.run;
  header.state = loop_status.state;
  const bool own_clock = (header.flags & kFlagOwnClock) != 0;
  MirrorSet taken;
  for (size_t at = 0; at < mirrors_.size(); ++at) {
    MirrorLink& link = *mirrors_[at];
    if (!link.takes_commands()) {
      unanswered_[at] = (unanswered_[at] || !own_clock) && link.connected() && link.known();
      if (link.attached() && link.known()) report_.commands_dropped.add();
      continue;
    }
    MessageHeader own = header;
    own.state = loop_status.state_of(at);
    if (own_clock && unanswered_[at] && link.greeted()) {
      own.frame = last_frame_.frame;
      own.time_ns = last_frame_.time_ns;
      own.flags = 0;
    }
    taken[at] = link.send(own, corrector.command(at), corrector.step(at));
    if (own.flags == 0) unanswered_[at] = !taken[at];
    if (!taken[at]) report_.commands_dropped.add();
  }
  if (!own_clock) last_frame_ = header;
  return taken;
}

void Output::note_sent(MirrorSet taken, int64_t now_ns) noexcept {
  for (size_t at = 0; at < mirrors_.size(); ++at) {
    if (taken[at]) mirrors_[at]->note_sent(now_ns);
  }
}

bool Output::send_offload(size_t offload, const MessageHeader& header, std::span<const float> values,
                          int64_t now_ns) noexcept {
  MirrorLink& link = *offloads_[offload];
  if (!link.attached() || !link.known()) return false;
  const bool taken = link.takes_commands() && link.send(header, values);
  if (taken) link.note_sent(now_ns);
  if (!taken) report_.commands_dropped.add();
  return taken;
}

// Offloads are left out, since their peers may be too slow for so many repeats.
void Output::probe_silent_drivers() noexcept {
  std::array<std::optional<ExitProbe>, kMaxListEntries> probes;
  for (size_t at = 0; at < mirrors_.size(); ++at) {
    if (const auto probe = mirrors_[at]->begin_exit_probe(steady_ns())) probes[at].emplace(*probe);
  }
  while (std::ranges::any_of(probes, &std::optional<ExitProbe>::has_value)) {
    std::this_thread::sleep_for(kProbeTurn);
    report_.heartbeat.add();  // a slow driver may outlast systemd's timeouts
    for (size_t at = 0; at < mirrors_.size(); ++at) {
      std::optional<ExitProbe>& probe = probes[at];
      if (!probe) continue;
      const ExitProbe::Outcome outcome = probe->advance(steady_ns());
      if (outcome == ExitProbe::Outcome::failed) mirrors_[at]->tell_position_unknown();
      if (outcome != ExitProbe::Outcome::running) probe.reset();
    }
  }
}

}  // namespace aortc
