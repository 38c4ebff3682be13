// The link to one mirror's or offload's driver: its sink, its reports, and whether its position is known. It
// is for the loop thread: see "Where the mirror is" in docs/operating.md.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "daemon/loop/delivery_log.hpp"
#include "daemon/loop/driver_report.hpp"
#include "daemon/loop/exit_probe.hpp"
#include "daemon/loop/prefetch.hpp"
#include "daemon/position/journal.hpp"
#include "telemetry/loop_report.hpp"
#include "transport/common/source_and_sink.hpp"

namespace aortc {

struct ReportRules {
  bool required = false;
  uint64_t commands_ahead = 8;
};

// It allocates only when constructed. A known position is the last command or the one before it. Either is
// within a step of the last command, so each new peer is sent that again before anything moves.
class MirrorLink {
 public:
  struct Identity {
    bool of_offload = false;
    size_t place = 0;
    bool has_position = true;  // increments have none
  };
  enum class News {
    none,
    handled,  // nothing that the loop must act on
    attached,
    detached,
    awaits_position,  // no peer can come until show_position()
    shape             // the peer is not where it was taken to be
  };

  // A driver that is in good health takes a command within `command_ns`. The journal may be null.
  MirrorLink(std::unique_ptr<Sink> sink, WireFormat wire, Identity identity, ReportRules rules,
             int64_t command_ns, Journal* journal, LoopReport& report);

  const WireFormat& wire() const noexcept { return wire_; }
  int wake_fd() const noexcept { return sink_->wake_fd(); }
  Ending last_ending() const noexcept { return last_ending_; }

  bool connected() const noexcept { return phase_ != Phase::absent; }
  bool attached() const noexcept { return phase_ == Phase::attached; }
  // Whether a peer has just connected, and will soon count as attached whatever it does.
  bool is_about_to_attach(int64_t now_ns) const noexcept;
  bool known() const noexcept { return known_; }
  bool reporting() const noexcept { return reporting_; }
  bool takes_commands() const noexcept {
    return attached() && known_ && !(reporting_ && log_.unconfirmed() >= rules_.commands_ahead);
  }
  bool greeted() const noexcept { return log_.sent() > 0; }
  bool all_confirmed() const noexcept { return log_.unconfirmed() == 0; }
  // Whether the unconfirmed commands exceed commands_ahead or, for a peer that reports, three quarters of it.
  bool lagging() const noexcept;
  // Whether a command has stayed unreported for this long.
  bool overdue(int64_t timeout_ns, int64_t now_ns) noexcept;
  bool is_overdue() const noexcept { return overdue_since_ns_.has_value(); }

  // The last command, of this run or the last, as it was sent. Empty if there was none.
  std::span<const std::byte> last_command() const noexcept {
    return std::span(last_).first(has_last_ ? last_.size() : 0);
  }
  // After News::attached or News::shape, this is the position that the peer reported, or empty. The caller
  // answers with place() or refuse_shape().
  std::span<const std::byte> shape() const noexcept {
    return std::span(shape_).first(has_shape_ ? shape_.size() : 0);
  }

  // Prefetches what send() reads, which a large frame pushes out of the cache.
  void warm_cache() const noexcept { prefetch_bytes(this, sizeof *this - DeliveryLog::kEntryBytes); }
  News poll(int64_t now_ns) noexcept;
  // Records that the peer is at this position, which makes it known.
  void place(std::span<const float> position) noexcept;
  void show_position(std::span<const float> position) noexcept;
  void refuse_shape(int64_t now_ns) noexcept;
  // Call it at the start if no ramp could begin at the recorded command. The position becomes unknown.
  void forget_last_command() noexcept { known_ = has_last_ = false; }
  void tell_position_unknown() noexcept { tell({.kind = EventKind::position_unknown}); }

  // Call it only while takes_commands() is true. The values must stay as they are until note_sent(). `step`
  // is a mirror's limit for each value; an offload has none.
  [[nodiscard]] bool send(MessageHeader header, std::span<const float> values,
                          std::span<const float> step = {}) noexcept;
  // Does the bookkeeping for a send() that succeeded, outside the measured latency.
  void note_sent(int64_t now_ns) noexcept;
  void record(Ending ending) noexcept;

  // Call it after the last command, and nothing else afterwards. Returns nothing where no probe is needed or
  // none could succeed.
  std::optional<ExitProbe> begin_exit_probe(int64_t now_ns) noexcept;

 private:
  enum class Phase { absent, awaited, attached };

  int64_t silent_wait_ns() const noexcept;
  News on_connect(int64_t now_ns) noexcept;
  News attach() noexcept;
  News on_disconnect() noexcept;
  News take_report(int64_t now_ns) noexcept;
  News take_first_reports(const DriverReport& report, int64_t now_ns) noexcept;
  void confirm_if_drained() noexcept;
  void lose_position() noexcept;
  void keep_shape(std::span<const std::byte> shape) noexcept;
  void ignore(const DriverReport& report, int64_t now_ns) noexcept;
  // How many moves may be lost while the position stays known. An offload has none to spare, since its moves
  // are never sent again.
  uint64_t spare_moves() const noexcept { return identity_.of_offload ? 0 : 1; }
  bool has_unsafe_queue() const noexcept;
  bool is_in_doubt() const noexcept { return log_.unconfirmed_moves() > spare_moves() || has_unsafe_queue(); }
  void keep_sent_values() noexcept;
  bool may_skip_last(std::span<const float> values, std::span<const float> step) const noexcept;
  Knowledge knowledge() const noexcept;
  void record_knowledge() noexcept;
  void tell(Event event) noexcept;

  const std::unique_ptr<Sink> sink_;
  const WireFormat wire_;
  const Identity identity_;
  const ReportRules rules_;
  const int64_t command_ns_;
  const size_t hidden_commands_;
  const bool peer_mixes_connections_;
  Journal* const journal_;
  LoopReport& report_;

  Phase phase_ = Phase::absent;
  bool known_ = true, reporting_ = false;
  bool has_last_ = false, has_shape_ = false;
  bool expects_report_ = false;
  bool unknown_since_last_peer_ = false;
  Ending last_ending_ = Ending::clean;
  std::vector<std::byte> last_, shape_, encoded_;
  // This peer's commands before their encoding. They are empty unless the sink holds one command.
  std::vector<float> last_values_, values_before_last_;

  // These hold the command between send() and note_sent().
  MessageHeader sent_header_;
  std::span<const float> sent_values_;
  std::span<const std::byte> sent_bytes_;

  // These are used only in Phase::awaited.
  int64_t connected_ns_ = 0, attach_at_ns_ = 0, last_report_ns_ = 0, last_news_ns_ = 0;
  std::optional<MessageHeader> last_report_;
  bool told_of_waiting_ = false;

  std::optional<int64_t> overdue_since_ns_;
  int64_t next_turned_away_event_ns_ = 0, next_bad_report_event_ns_ = 0;
  DeliveryLog log_;  // last, since its entries are not needed for a send
};

}  // namespace aortc
