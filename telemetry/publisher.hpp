// The telemetry thread, which drains the loop's SPSC queues into histograms, the log and published messages.
#pragma once

#include <condition_variable>
#include <mutex>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "telemetry/array_feed.hpp"
#include "telemetry/notice.hpp"
#include "telemetry/rank_tally.hpp"
#include "telemetry/rate_meter.hpp"

namespace aortc {

// Why telemetry was lost.
enum class Loss { slow_subscriber, slow_recording };

class Publisher {
 public:
  // The outlet may be null.
  Publisher(LoopReport& report, Profile profile, Outlet* outlet);
  // Publishes what is left.
  ~Publisher();
  Publisher(const Publisher&) = delete;
  Publisher& operator=(const Publisher&) = delete;

  // These are for any thread but the loop's.
  void set_profile(Profile profile);
  // Logs and publishes an event that did not come from the loop. `kind` and `cause` are literals.
  void announce(Severity severity, std::string_view kind, std::string_view cause, std::string message);
  // Announces lost telemetry, at most once a minute for each cause.
  void announce_loss(Loss loss);
  // Whether `aortc adapt` has a hold on the law.
  void set_adapted(bool is_adapted);
  // Publishes a report of `aortc adapt` on the topic `sky`.
  void report_sky(nlohmann::json report);
  // How many other processes are at work on the loop's GPU, if that is known.
  void set_gpu_neighbours(std::optional<size_t> count);
  // Sets the keys whose live values are not in the configuration file.
  void set_unsaved_keys(std::vector<std::string> keys);
  // As on the `status` topic, with the recent events under "events".
  nlohmann::json status_with_events();
  Histogram total_latency();
  std::array<Histogram, kStageNames.size()> total_stages();
  // As RankTally::totals().
  std::vector<Histogram> total_rank_latencies();
  // Appends each later frame's latency to the list. The caller must leave the list alone until it has called
  // this again with null.
  void copy_latencies_to(std::vector<int64_t>* latencies_ns);

 private:
  struct Tally {
    Histogram interval, total;

    Histogram so_far() const;
    // Returns the histograms in their published form, and begins the next interval.
    nlohmann::json close_interval();
  };
  struct Measure {
    std::string_view topic;
    int64_t Timing::*duration_ns;
    Tally tally;
  };

  void run();
  void drain();
  void follow_faults(Notice& notice);
  void note(const Notice& notice);
  void note_now(Severity severity, std::string_view kind, std::string_view cause, std::string message);
  Event stamp_now() const;
  void note_loss(Loss loss);
  void count_overruns(uint64_t count);
  void publish(std::string_view topic, nlohmann::json body);
  void publish_interval();
  std::shared_ptr<const Layout> layout_due();
  std::shared_ptr<const FaultAccount> fault_shapes_due();
  nlohmann::json status() const;
  // These three need an outlet and no lock. They return whether every subscriber got it.
  bool send(std::string_view topic, nlohmann::json body) const;
  bool send_layout(const Layout& layout) const;
  bool send_fault_shapes(const std::shared_ptr<const FaultAccount>& fault);

  LoopReport& report_;
  Outlet* const outlet_;
  const int64_t started_ns_ = steady_ns();
  // Only the telemetry thread uses these. The message is repeated all night, so its text is made only once.
  std::shared_ptr<const FaultAccount> sent_fault_;
  std::string sent_fault_text_;

  std::mutex mutex_;  // guards all below, and the reading ends of the rings
  std::condition_variable stop_requested_;
  bool stopping_ = false;
  Profile profile_;
  ArrayFeed arrays_;
  std::array<Measure, 3> measures_;
  Tally applied_;
  RankTally ranks_;
  std::set<std::string> camera_causes_;  // that other ranks have named, for notices to refer to
  std::array<Tally, kStageNames.size()> stages_;
  std::optional<size_t> gpu_neighbours_;
  std::vector<std::string> unsaved_keys_;
  bool is_adapted_ = false;
  std::vector<int64_t>* latencies_ns_ = nullptr;
  RateMeter rate_;
  std::unique_ptr<nlohmann::json> recent_;
  std::optional<Notice> last_fault_;  // the event that began the last fault
  bool in_fault_ = false;
  uint64_t faults_ = 0;
  int64_t next_layout_ns_ = 0, next_fault_shapes_ns_ = 0;
  std::vector<nlohmann::json> unpublished_;
  std::unique_ptr<nlohmann::json> unpublished_sky_;
  uint64_t ages_ahead_ = 0;
  uint64_t overruns_ = 0;
  std::array<int64_t, 2> next_loss_notice_ns_{};  // by cause
  std::thread thread_;
};

}  // namespace aortc
