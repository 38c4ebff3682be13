#include "telemetry/publisher.hpp"

#include <pthread.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "telemetry/recent_events.hpp"

namespace aortc {
namespace {

constexpr auto kDrainEvery = std::chrono::milliseconds(10);
constexpr size_t kRecentEvents = 32;
constexpr std::string_view kLossKind = "telemetry_lost";

}  // namespace

Histogram Publisher::Tally::so_far() const {
  Histogram all = total;
  all.add(interval);
  return all;
}

nlohmann::json Publisher::Tally::close_interval() {
  total.add(interval);
  auto body = std::exchange(interval, {}).to_json();
  body["total"] = total.to_json();
  return body;
}

Publisher::Publisher(LoopReport& report, Profile profile, Outlet* outlet)
    : report_(report),
      outlet_(outlet),
      profile_(std::move(profile)),
      arrays_(report.arrays, profile_),
      measures_{{{"latency", &Timing::latency_ns}, {"jitter", &Timing::jitter_ns}, {"age", &Timing::age_ns}}},
      recent_(std::make_unique<nlohmann::json>(nlohmann::json::value_t::array)),
      thread_([this] { run(); }) {
  report_.stages_wanted = profile_.publishes_stages;
}

Publisher::~Publisher() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  stop_requested_.notify_one();
  thread_.join();
}

void Publisher::set_profile(Profile profile) {
  const std::lock_guard lock(mutex_);
  profile_ = std::move(profile);
  report_.stages_wanted = profile_.publishes_stages;
}

void Publisher::set_gpu_neighbours(std::optional<size_t> count) {
  const std::lock_guard lock(mutex_);
  gpu_neighbours_ = count;
}

void Publisher::set_unsaved_keys(std::vector<std::string> keys) {
  const std::lock_guard lock(mutex_);
  unsaved_keys_ = std::move(keys);
}

void Publisher::announce(Severity severity, std::string_view kind, std::string_view cause,
                         std::string message) {
  const std::lock_guard lock(mutex_);
  note_now(severity, kind, cause, std::move(message));
}

void Publisher::set_adapted(bool is_adapted) {
  const std::lock_guard lock(mutex_);
  is_adapted_ = is_adapted;
}

void Publisher::report_sky(nlohmann::json report) {
  report["time_ns"] = utc_ns();
  const std::lock_guard lock(mutex_);
  unpublished_sky_ = std::make_unique<nlohmann::json>(std::move(report));
}

void Publisher::announce_loss(Loss loss) {
  const std::lock_guard lock(mutex_);
  note_loss(loss);
}

nlohmann::json Publisher::status_with_events() {
  const std::lock_guard lock(mutex_);
  auto body = status();
  drain();
  if (last_fault_) body.update({{"faults", faults_}, {"last_fault", last_fault_->to_json()}});
  body["events"] = *recent_;
  return body;
}

Histogram Publisher::total_latency() {
  const std::lock_guard lock(mutex_);
  drain();
  return measures_[0].tally.so_far();
}

std::array<Histogram, kStageNames.size()> Publisher::total_stages() {
  const std::lock_guard lock(mutex_);
  drain();
  std::array<Histogram, kStageNames.size()> totals;
  std::ranges::transform(stages_, totals.begin(), &Tally::so_far);
  return totals;
}

std::vector<Histogram> Publisher::total_rank_latencies() {
  const std::lock_guard lock(mutex_);
  drain();
  return ranks_.totals();
}

void Publisher::copy_latencies_to(std::vector<int64_t>* latencies_ns) {
  const std::lock_guard lock(mutex_);
  drain();
  latencies_ns_ = latencies_ns;
}

void Publisher::run() {
  pthread_setname_np(pthread_self(), "aortc-telemetry");
  std::unique_lock lock(mutex_);
  int64_t interval_began_ns = steady_ns();
  for (bool last = false; !last;) {
    last = stop_requested_.wait_for(lock, kDrainEvery, [&] { return stopping_; });
    drain();
    rate_.sample(report_.sensors[0].processed.get(), profile_.rate_hz, steady_ns());
    const auto events = std::exchange(unpublished_, {});
    for (const auto& event : events) publish("event", event);
    if (const auto sky = std::move(unpublished_sky_)) publish("sky", std::move(*sky));

    const int64_t since_ns = steady_ns() - interval_began_ns;
    if (outlet_ != nullptr) count_overruns(arrays_.serve(*outlet_, since_ns >= profile_.interval_ns));
    if (last || since_ns >= profile_.interval_ns) {
      interval_began_ns += since_ns - since_ns % profile_.interval_ns;
      publish_interval();
    } else if (!events.empty()) {
      publish("status", status());  // so that no display shows the old state for an interval
    }

    const std::string log_prefix = profile_.log_prefix();
    const auto layout = layout_due();
    const auto fault = fault_shapes_due();
    lock.unlock();  // neither a large layout nor a stalled log may hold up the control socket
    const bool layout_overran = layout && !send_layout(*layout);
    const bool shapes_overran = fault && !send_fault_shapes(fault);
    for (const auto& event : events) {
      spdlog::log(spdlog::level::from_str(event.at("severity")), "{}{}{}", log_prefix,
                  event.at("message").get<std::string>(), shape_and_remedy(event));
    }
    lock.lock();
    if (layout_overran || shapes_overran) count_overruns(1);
  }
}

void Publisher::drain() {
  while (const auto timing = report_.timings.try_pop()) {
    if (latencies_ns_ != nullptr) latencies_ns_->push_back(timing->latency_ns);
    for (Measure& measure : measures_) {
      const int64_t duration_ns = (*timing).*measure.duration_ns;
      if (duration_ns == Timing::kUnknown) continue;
      if (duration_ns < 0) {
        ++ages_ahead_;  // only an age can be negative, when the camera's clock is ahead of ours
      } else {
        measure.tally.interval.record(duration_ns);
      }
    }
  }
  while (const auto applied_ns = report_.applied_ns.try_pop()) applied_.interval.record(*applied_ns);
  ranks_.drain(report_.ranks, profile_.ranks.size());
  while (const auto times = report_.stages.try_pop()) {
    for (size_t at = 0; at < stages_.size(); ++at) stages_[at].interval.record(times->durations_ns[at]);
  }
  while (const auto notice = report_.ranks.camera_notices.try_pop()) {
    note({stamp_now(), notice->is_problem ? Severity::warning : Severity::info, "camera",
          *camera_causes_.emplace(notice->cause.data()).first, notice->message.data()});
  }
  while (const auto event = report_.events.try_pop()) {
    Notice notice = notice_of(*event, profile_);
    if (event->kind == EventKind::state) follow_faults(notice);
    note(notice);
  }
}

void Publisher::follow_faults(Notice& notice) {
  const Event& event = notice.stamp;
  const bool was_in_fault = std::exchange(in_fault_, event.state == LoopState::fault);
  if (!in_fault_) return;
  notice.fault = std::make_shared<const FaultAccount>(event, report_.fault_shapes.take(event.shape_number),
                                                      profile_.layout);
  if (const auto names = notice.fault->culprits(); !names.empty())
    notice.message += fmt::format(" ({})", fmt::join(names, ", "));
  if (was_in_fault) return;
  last_fault_ = notice;
  ++faults_;
  next_fault_shapes_ns_ = 0;
}

void Publisher::note(const Notice& notice) {
  constexpr size_t kMostUnpublished = 4096;  // reached only while the log is stalled
  auto event = notice.to_json();
  add_recent_event(*recent_, event, kRecentEvents);
  if (unpublished_.size() < kMostUnpublished) {
    unpublished_.push_back(std::move(event));
  } else {
    ++overruns_;
  }
}

void Publisher::note_now(Severity severity, std::string_view kind, std::string_view cause,
                         std::string message) {
  drain();  // keeps the events in order
  note({stamp_now(), severity, kind, cause, std::move(message)});
}

Event Publisher::stamp_now() const {
  return {.state = report_.loop_status.load().state,
          .time_ns = utc_ns(),
          .generation = report_.generation.get(),
          .sequence = report_.sequence.get()};
}

void Publisher::note_loss(Loss loss) {
  constexpr int64_t kQuietNs = 60 * kSecondNs;
  constexpr struct {
    std::string_view cause, message;
  } kLosses[] = {{"slow_subscriber", "a subscriber to telemetry is too slow, and misses messages"},
                 {"slow_recording", "the disk or link of a recording is too slow, and it has a gap"}};
  const auto at = static_cast<size_t>(loss);
  if (steady_ns() < next_loss_notice_ns_.at(at)) return;
  next_loss_notice_ns_[at] = steady_ns() + kQuietNs;
  note_now(Severity::warning, kLossKind, kLosses[at].cause, std::string(kLosses[at].message));
}

void Publisher::count_overruns(uint64_t count) {
  overruns_ += count;
  if (count > 0) note_loss(Loss::slow_subscriber);
}

bool Publisher::send(std::string_view topic, nlohmann::json body) const {
  body["run"] = report_.run;
  return outlet_->publish(topic, body.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

void Publisher::publish(std::string_view topic, nlohmann::json body) {
  if (outlet_ != nullptr && !send(topic, std::move(body))) count_overruns(1);
}

// The layout may be large, so it is sent only while somebody subscribes to it by its full name.
std::shared_ptr<const Layout> Publisher::layout_due() {
  if (outlet_ == nullptr || !outlet_->subscriptions().contains("layout") || steady_ns() < next_layout_ns_)
    return nullptr;
  next_layout_ns_ = steady_ns() + kSecondNs;
  return profile_.layout;
}

bool Publisher::send_layout(const Layout& layout) const {
  auto body = layout.to_json();
  body["time_ns"] = utc_ns();
  return send("layout", std::move(body));
}

// The shapes are repeated like the layout, so that a display that starts after the fault can draw them.
std::shared_ptr<const FaultAccount> Publisher::fault_shapes_due() {
  if (!last_fault_ || outlet_ == nullptr || !outlet_->subscriptions().contains("fault_shapes") ||
      steady_ns() < next_fault_shapes_ns_)
    return nullptr;
  next_fault_shapes_ns_ = steady_ns() + kSecondNs;
  return last_fault_->fault;
}

bool Publisher::send_fault_shapes(const std::shared_ptr<const FaultAccount>& fault) {
  if (std::exchange(sent_fault_, fault) != fault) {
    auto body = fault->to_json();
    body["run"] = report_.run;
    sent_fault_text_ = body.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }
  return outlet_->publish("fault_shapes", sent_fault_text_);
}

void Publisher::publish_interval() {
  const auto publish_tally = [&](std::string_view topic, Tally& tally) {
    auto body = tally.close_interval();
    body["time_ns"] = utc_ns();
    publish(topic, std::move(body));
  };
  for (Measure& measure : measures_) publish_tally(measure.topic, measure.tally);
  publish_tally("applied", applied_);
  ranks_.close_interval(report_.ranks);
  if (profile_.publishes_stages) {
    nlohmann::json body{{"time_ns", utc_ns()}};
    for (size_t at = 0; at < stages_.size(); ++at)
      body[std::string(kStageNames[at])] = stages_[at].close_interval();
    publish("stages", std::move(body));
  }
  publish("status", status());
}

nlohmann::json Publisher::status() const {
  auto body = status_of(report_, profile_);
  body.update({{"uptime_s", static_cast<double>(steady_ns() - started_ns_) / 1e9},
               {"gpu_neighbours", gpu_neighbours_ ? nlohmann::json(*gpu_neighbours_) : nlohmann::json()},
               {"measured_rate_hz", rate_.rate_hz() ? nlohmann::json(*rate_.rate_hz()) : nlohmann::json()},
               {"rate_off_nominal", rate_.is_off_nominal()},
               {"unsaved", unsaved_keys_},
               {"adapted", is_adapted_},
               {"faults", faults_},
               {"last_fault", last_fault_ ? last_fault_->to_json() : nlohmann::json()},
               {"frames_from_future", ages_ahead_},
               {"telemetry", {{"records_lost", report_.records_lost.get()}, {"overruns", overruns_}}}});
  ranks_.add_to(body, report_.ranks, profile_.ranks);
  return body;
}

}  // namespace aortc
