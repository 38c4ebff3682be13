#include "telemetry/publisher.hpp"

#include <pthread.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

namespace aortc {
namespace {

constexpr auto kDrainEvery = std::chrono::milliseconds(10);
constexpr size_t kRecentEvents = 32;

Severity severity_of(const Event& event) {
  if (event.kind == EventKind::mirror_attached || event.kind == EventKind::offload_attached)
    return Severity::info;
  if (event.kind != EventKind::state || event.state == LoopState::hold) return Severity::warning;
  return event.state == LoopState::fault ? Severity::error : Severity::info;
}

}  // namespace

nlohmann::json Publisher::Notice::to_json() const {
  constexpr std::string_view kSeverityNames[] = {"info", "warning", "error"};
  return {{"kind", kind},
          {"cause", cause},
          {"message", message},
          {"source", source},
          {"severity", kSeverityNames[static_cast<size_t>(severity)]},
          {"state", name_of(stamp.state)},
          {"time_ns", stamp.time_ns},
          {"generation", stamp.generation},
          {"sequence", stamp.sequence}};
}

Publisher::Publisher(LoopReport& report, Profile profile, Outlet* outlet)
    : report_(report),
      outlet_(outlet),
      profile_(std::move(profile)),
      arrays_(report.arrays, profile_),
      measures_{{{"latency", &Timing::latency_ns}, {"jitter", &Timing::jitter_ns}, {"age", &Timing::age_ns}}},
      thread_([this] { run(); }) {}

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
}

void Publisher::announce(Severity severity, std::string_view kind, std::string_view cause,
                         std::string message) {
  const std::lock_guard lock(mutex_);
  drain();  // keeps the events in order
  note({{.state = report_.posture.load().state,
         .time_ns = utc_ns(),
         .generation = report_.generation.get(),
         .sequence = report_.sequence.get()},
        severity,
        kind,
        cause,
        std::move(message)});
}

nlohmann::json Publisher::status_with_events() {
  const std::lock_guard lock(mutex_);
  auto body = status();
  drain();
  body["events"] = nlohmann::json::array();
  for (const Notice& notice : recent_) body["events"].push_back(notice.to_json());
  return body;
}

Histogram Publisher::total_latency() {
  const std::lock_guard lock(mutex_);
  drain();
  Histogram total = measures_[0].total;
  total.add(measures_[0].interval);
  return total;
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
    const auto notices = std::exchange(unpublished_, {});
    for (const Notice& notice : notices) publish("event", notice.to_json());

    const int64_t since_ns = steady_ns() - interval_began_ns;
    if (outlet_ != nullptr) overruns_ += arrays_.serve(*outlet_, since_ns >= profile_.interval_ns);
    if (last || since_ns >= profile_.interval_ns) {
      interval_began_ns += since_ns - since_ns % profile_.interval_ns;
      publish_interval();
    } else if (!notices.empty()) {
      publish("status", status());  // so that no display shows the old state for an interval
    }

    lock.unlock();  // a stalled log must not hold up the control socket
    for (const Notice& notice : notices) {
      constexpr spdlog::level::level_enum kLevels[] = {spdlog::level::info, spdlog::level::warn,
                                                       spdlog::level::err};
      spdlog::log(kLevels[static_cast<size_t>(notice.severity)], "{}", notice.message);
    }
    lock.lock();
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
        measure.interval.record(duration_ns);
      }
    }
  }
  while (const auto event = report_.events.try_pop()) {
    Notice notice{*event, severity_of(*event), name_of(event->kind), cause_of(*event), message_of(*event)};
    if (const auto* names = profile_.sources_of(event->kind)) {
      notice.source = names->at(event->source);
      if (names->size() > 1) notice.message = notice.source + ": " + notice.message;
    }
    note(std::move(notice));
  }
}

void Publisher::note(Notice notice) {
  constexpr size_t kMostUnpublished = 4096;  // reached only while the log is stalled
  if (unpublished_.size() < kMostUnpublished) {
    unpublished_.push_back(notice);
  } else {
    ++overruns_;
  }
  recent_.push_back(std::move(notice));
  if (recent_.size() > kRecentEvents) recent_.pop_front();
}

void Publisher::publish(std::string_view topic, nlohmann::json body) {
  if (outlet_ == nullptr) return;
  body["run"] = report_.run;
  if (!outlet_->publish(topic, body.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)))
    ++overruns_;
}

void Publisher::publish_interval() {
  for (Measure& measure : measures_) {
    measure.total.add(measure.interval);
    auto body = measure.interval.to_json();
    body["total"] = measure.total.to_json();
    body["time_ns"] = utc_ns();
    publish(measure.topic, std::move(body));
    measure.interval = {};
  }
  publish("status", status());
}

nlohmann::json Publisher::status() const {
  auto body = status_of(report_, profile_);
  body.update({{"uptime_s", static_cast<double>(steady_ns() - started_ns_) / 1e9},
               {"frames_from_future", ages_ahead_},
               {"telemetry", {{"records_lost", report_.records_lost.get()}, {"overruns", overruns_}}}});
  return body;
}

}  // namespace aortc
