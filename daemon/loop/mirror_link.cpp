#include "daemon/loop/mirror_link.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/array.hpp"
#include "pipeline/mirror/rounding.hpp"

namespace aortc {
namespace {

constexpr int64_t kReportWaitNs = 250 * kMillisecondNs;
constexpr int64_t kShortestOldQueueWaitNs = 2 * kSecondNs;
// Half the time between an idle driver's reports.
constexpr int64_t kReportGapNs = 50 * kMillisecondNs;
// A driver that repeats the same report faster than kReportGapNs is believed after this long.
constexpr int64_t kLongestBurstNs = kSecondNs;
// An overdue report gets this much longer, since it may be waiting unread if this process was suspended.
constexpr int64_t kOverdueGraceNs = 50 * kMillisecondNs;
// A peer that was turned away tries again ten times a second.
constexpr int64_t kTurnedAwayEventEveryNs = 10 * kSecondNs;

bool same_bytes(std::span<const std::byte> one, std::span<const std::byte> other) {
  return one.size() == other.size() && std::memcmp(one.data(), other.data(), one.size()) == 0;
}

}  // namespace

MirrorLink::MirrorLink(std::unique_ptr<Sink> sink, WireFormat wire, Identity identity, ReportRules rules,
                       int64_t command_ns, Journal* journal, LoopReport& report)
    : sink_(std::move(sink)),
      wire_(std::move(wire)),
      identity_(identity),
      rules_(rules),
      command_ns_(command_ns),
      hidden_commands_(sink_->hidden_commands()),
      peer_mixes_connections_(sink_->peer_mixes_connections()),
      journal_(journal),
      report_(report),
      last_(wire_.bytes()),
      shape_(wire_.bytes()),
      encoded_(wire_.bytes()),
      last_values_(sink_->holds_one_command() ? wire_.actuators() : 0),
      values_before_last_(last_values_.size()) {
  if (journal_ == nullptr) return;
  const PositionRecord record = journal_->read();
  known_ = record.head.knowledge != Knowledge::unknown;
  unknown_since_last_peer_ = !known_;
  last_ending_ = record.head.ending;
  has_last_ = !record.command.empty();
  copy_values(record.command, last_.data());
}

// How long a new peer that sends no report is sent nothing.
int64_t MirrorLink::silent_wait_ns() const noexcept {
  // Such a peer may still be applying a whole queue from an earlier connection, whatever an operator has
  // said.
  if (unknown_since_last_peer_ && peer_mixes_connections_) {
    return std::max(kShortestOldQueueWaitNs,
                    static_cast<int64_t>(sink_->commands_in_peer_process()) * command_ns_);
  }
  return sink_->carries_reports() ? kReportWaitNs : 0;
}

bool MirrorLink::is_about_to_attach(int64_t now_ns) const noexcept {
  return phase_ == Phase::awaited && !rules_.required &&
         now_ns - connected_ns_ < std::min(silent_wait_ns(), kShortestOldQueueWaitNs) + kReportWaitNs;
}

bool MirrorLink::lagging() const noexcept {
  return reporting_ ? 4 * log_.unconfirmed() > 3 * rules_.commands_ahead
                    : log_.unconfirmed() > rules_.commands_ahead;
}

bool MirrorLink::overdue(int64_t timeout_ns, int64_t now_ns) noexcept {
  if (!reporting_ || all_confirmed() || now_ns - log_.oldest_sent_ns() < timeout_ns) {
    overdue_since_ns_.reset();
    return false;
  }
  if (!overdue_since_ns_) overdue_since_ns_ = now_ns;
  return now_ns - *overdue_since_ns_ >= kOverdueGraceNs;
}

MirrorLink::News MirrorLink::poll(int64_t now_ns) noexcept {
  // Polling the socket just after a command delays no frame. Later it is worth the delay only if the next
  // command may have to wait for the report.
  if (reporting_ && (std::exchange(expects_report_, false) || lagging())) sink_->expect_report();
  switch (sink_->poll_peer()) {
    case PeerChange::attached:
      return on_connect(now_ns);
    case PeerChange::detached:
      return on_disconnect();
    case PeerChange::reported:
      return take_report(now_ns);
    case PeerChange::turned_away:
      if (now_ns >= next_turned_away_event_ns_) {
        next_turned_away_event_ns_ = now_ns + kTurnedAwayEventEveryNs;
        tell({.kind = EventKind::peer_turned_away});
      }
      return News::handled;
    case PeerChange::none:
      break;
  }
  while (const PeerRefusal* refusal = sink_->take_refusal())
    tell({.kind = EventKind::no_link, .refusal = *refusal});
  if (phase_ == Phase::absent && known_ && sink_->awaits_first_values()) return News::awaits_position;
  if (phase_ == Phase::awaited && now_ns >= attach_at_ns_) {
    if (has_shape_ || !rules_.required) return attach();
    if (!std::exchange(told_of_waiting_, true)) tell({.kind = EventKind::report_awaited});
  }
  confirm_if_drained();
  return News::none;
}

void MirrorLink::confirm_if_drained() noexcept {
  if (reporting_ || all_confirmed() || !sink_->drained()) return;
  log_.confirm_all();
  record_knowledge();
}

MirrorLink::News MirrorLink::on_connect(int64_t now_ns) noexcept {
  phase_ = Phase::awaited;
  has_shape_ = told_of_waiting_ = false;
  last_report_.reset();
  connected_ns_ = now_ns;
  attach_at_ns_ = now_ns + silent_wait_ns();
  if (!identity_.has_position) return attach();
  if (attach_at_ns_ > now_ns) return News::handled;
  keep_shape(sink_->held_values());
  return attach();
}

MirrorLink::News MirrorLink::attach() noexcept {
  phase_ = Phase::attached;
  unknown_since_last_peer_ = false;
  tell({.kind = identity_.of_offload ? EventKind::offload_attached : EventKind::mirror_attached});
  return News::attached;
}

// A silent driver that has hung looks alive until its queue is full, so its last move counts as applied only
// once more repeats have followed it than that queue holds. One that mixes connections would go back to an
// old repeat in the middle of new moves.
bool MirrorLink::has_unsafe_queue() const noexcept {
  if (reporting_) return false;
  if (peer_mixes_connections_) return log_.sent() > spare_moves();
  return log_.moves() > spare_moves() && log_.confirmed_still_commands() < hidden_commands_;
}

MirrorLink::News MirrorLink::on_disconnect() noexcept {
  const bool in_doubt = is_in_doubt();
  const bool was_attached = std::exchange(phase_, Phase::absent) == Phase::attached;
  reporting_ = false;
  log_.clear();
  if (!was_attached) return News::handled;
  tell({.kind = identity_.of_offload ? EventKind::offload_detached : EventKind::mirror_detached});
  if (in_doubt) lose_position();
  return News::detached;
}

MirrorLink::News MirrorLink::take_report(int64_t now_ns) noexcept {
  DriverReport report = DriverReport::parse(sink_->report(), wire_);
  const MessageHeader& header = report.header;
  const bool of_this_run = header.run == report_.run;
  if (!report.flaw && of_this_run && header.sequence > report_.sequence.get())
    report.flaw = ReportFlaw::never_sent;
  if (report.flaw) {
    ignore(report, now_ns);
    return News::handled;
  }
  if (!std::exchange(reporting_, true)) log_.confirm_none();
  if (phase_ == Phase::awaited) return take_first_reports(report, now_ns);

  if (const auto exposed_ns = of_this_run ? log_.confirm(header.sequence) : std::nullopt;
      exposed_ns > 0 && header.time_ns >= exposed_ns && !identity_.of_offload) {
    if (!report_.applied_ns.try_push(header.time_ns - *exposed_ns)) report_.records_lost.add();
  }
  record_knowledge();
  // A shape says where the mirror is only if no command is on its way.
  const bool current = log_.sent() == 0 || (of_this_run && header.sequence >= log_.last_sequence());
  if (report.shape.empty() || !current || !identity_.has_position) return News::handled;
  if (known_ && same_bytes(report.shape, last_command())) return News::handled;
  keep_shape(report.shape);
  return News::shape;
}

MirrorLink::News MirrorLink::take_first_reports(const DriverReport& report, int64_t now_ns) noexcept {
  const MessageHeader& header = report.header;
  const bool has_moved_on =
      !last_report_ || last_report_->run != header.run || last_report_->sequence != header.sequence;
  const bool in_burst = last_report_ && now_ns - last_report_ns_ < kReportGapNs;
  if (has_moved_on || (!report.shape.empty() && !same_bytes(report.shape, shape()))) last_news_ns_ = now_ns;
  if (has_moved_on || !report.shape.empty()) keep_shape(report.shape);
  last_report_ = header;
  last_report_ns_ = now_ns;
  // Reports that were queued while no daemon ran come in a burst, and a driver may have old commands left to
  // apply. Only a report with a pause on either side is sure to be current.
  const bool is_applying = has_moved_on && header.run != 0;
  if (in_burst || (is_applying && !has_shape_)) {
    attach_at_ns_ = std::min(now_ns + kReportWaitNs, last_news_ns_ + kLongestBurstNs);
  } else if (has_shape_ || !rules_.required) {
    attach_at_ns_ = now_ns + (is_applying ? 2 : 1) * kReportGapNs;
  }
  return News::handled;
}

void MirrorLink::keep_shape(std::span<const std::byte> shape) noexcept {
  has_shape_ = shape.size() == shape_.size();
  if (has_shape_) copy_values(shape, shape_.data());
}

void MirrorLink::ignore(const DriverReport& report, int64_t now_ns) noexcept {
  report_.bad_reports.add();
  if (now_ns < next_bad_report_event_ns_) return;
  next_bad_report_event_ns_ = now_ns + kSecondNs;
  tell({.kind = EventKind::bad_report,
        .report_flaw = report.flaw.value_or(ReportFlaw::malformed),
        .found = report.header,
        .expected = whole_array_header(wire_.dtype, wire_.width, wire_.height),
        .found_bytes = report.shape.size()});
}

void MirrorLink::place(std::span<const float> position) noexcept {
  copy_values(wire_.encode(position, encoded_), last_.data());
  has_last_ = true;
  if (!std::exchange(known_, true)) tell({.kind = EventKind::position_known});
  if (journal_ != nullptr) journal_->record(last_, knowledge());
}

// Increments have no position, so their peer is shown a move of 0.
void MirrorLink::show_position(std::span<const float> position) noexcept {
  std::ranges::fill(encoded_, std::byte{0});
  sink_->show_first_values(identity_.has_position ? wire_.encode(position, encoded_) : encoded_);
}

void MirrorLink::refuse_shape(int64_t now_ns) noexcept {
  ignore({.flaw = ReportFlaw::unusable_value}, now_ns);
  if (log_.sent() == 0) lose_position();
}

void MirrorLink::lose_position() noexcept {
  if (!identity_.has_position) return;
  unknown_since_last_peer_ = true;
  if (std::exchange(known_, false)) tell_position_unknown();
  record_knowledge();
}

// Whether a peer that missed the last command could go straight from the one before it to these values.
bool MirrorLink::may_skip_last(std::span<const float> values, std::span<const float> step) const noexcept {
  if (spare_moves() == 0) return false;
  if (!greeted()) return true;
  // A new peer may be a step short of its first command, in any direction.
  if (log_.sent() == 1) return std::ranges::equal(values, last_values_);
  unsigned far_values = 0;
  for (size_t at = 0; at < values.size(); ++at)
    far_values += further_apart(values[at], values_before_last_[at], step[at]) ? 1U : 0U;
  return far_values == 0;
}

bool MirrorLink::send(MessageHeader header, std::span<const float> values,
                      std::span<const float> step) noexcept {
  if (sink_->may_overwrite_unread() && !may_skip_last(values, step) &&
      !sink_->confirm_read(identity_.has_position))
    return false;
  // A loop with no idle time last checked the link just after its previous command, before any peer could
  // have read that, so it checks again here.
  confirm_if_drained();
  header.dtype = wire_.dtype;
  header.width = wire_.width;
  header.height = header.rows = wire_.height;
  sent_header_ = header;
  sent_values_ = values;
  sent_bytes_ = wire_.encode(values, encoded_);
  return sink_->send(header, sent_bytes_);
}

void MirrorLink::keep_sent_values() noexcept {
  values_before_last_.swap(last_values_);
  copy_values(sent_values_, last_values_.data());
}

// A peer's first command counts as a move, since the peer may be at the one before it.
void MirrorLink::note_sent(int64_t now_ns) noexcept {
  if (!last_values_.empty()) keep_sent_values();
  const bool differs = !same_bytes(sent_bytes_, last_command());
  log_.note_sent(sent_header_, differs || log_.sent() == 0, now_ns);
  expects_report_ = true;
  if (!differs) return record_knowledge();
  copy_values(sent_bytes_, last_.data());
  has_last_ = true;
  if (journal_ != nullptr) journal_->record(last_, knowledge());
}

void MirrorLink::record(Ending ending) noexcept {
  if (journal_ != nullptr) journal_->record(ending);
}

std::optional<ExitProbe> MirrorLink::begin_exit_probe(int64_t now_ns) noexcept {
  if (journal_ == nullptr || !attached() || !known_ || !has_unsafe_queue()) return std::nullopt;
  // A second peer that keeps dialling could answer in the driver's place.
  const bool has_rival = now_ns < next_turned_away_event_ns_ + kSecondNs;
  if (!all_confirmed() || has_rival) {
    tell_position_unknown();
    return std::nullopt;
  }
  tell({.kind = EventKind::emptying_queue});
  return ExitProbe(*sink_, *journal_, report_, {.bytes = last_command(), .header = sent_header_}, command_ns_,
                   now_ns);
}

// What the next run could rely on, if this one ended now. Moves that may wait in a silent driver's queue are
// lost with its socket, and the next run cannot tell a new socket from the old.
Knowledge MirrorLink::knowledge() const noexcept {
  if (!known_ || is_in_doubt()) return Knowledge::unknown;
  return has_last_ ? Knowledge::known : Knowledge::assumed;
}

void MirrorLink::record_knowledge() noexcept {
  if (journal_ != nullptr) journal_->record(knowledge());
}

void MirrorLink::tell(Event event) noexcept {
  event.source = identity_.place;
  event.of_offload = identity_.of_offload;
  report_.tell(event);
}

}  // namespace aortc
