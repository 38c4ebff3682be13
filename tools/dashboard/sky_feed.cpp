#include "tools/dashboard/sky_feed.hpp"

namespace aortc::dashboard {
namespace {

constexpr double kSkyHistorySeconds = 1800;
constexpr size_t kMostSkyPoints = 1000;

nlohmann::json history_point(const SkyReport& report, double time_s) {
  nlohmann::json point{{"time_s", time_s}};
  for (const std::string field :
       {"residual_rms", "strehl", "seeing_arcsec", "coherence_time_s", "optical_gain", "delay_frames"}) {
    if (const auto value = report.number("/" + field)) point[field] = *value;
  }
  for (const std::string field : {"flux", "stroke_used"}) point[field] = report.numbers_by_name("/" + field);
  return point;
}

}  // namespace

void SkyFeed::take(nlohmann::json body) {
  const SkyReport& report = report_.emplace(std::move(body));
  ++revision_;
  const auto time_ns = report.number("/time_ns");
  if (!time_ns) return;
  const double time_s = *time_ns / 1e9;
  if (!history_.empty() && history_.back().at("time_s") > time_s) history_.clear();  // the clock was set back
  history_.push_back(history_point(report, time_s));
  while (history_.size() > kMostSkyPoints || history_.front().at("time_s") < time_s - kSkyHistorySeconds)
    history_.pop_front();
}

const SkyReport* SkyFeed::current(const nlohmann::json& status) const {
  return report_ && !report_->is_stale(status) ? &*report_ : nullptr;
}

nlohmann::json SkyFeed::overview(const nlohmann::json& status) const {
  if (!report_) return nullptr;
  return {{"revision", revision_},
          {"age_s", static_cast<double>(report_->age_ns()) / kSecondNs},
          {"stale", report_->is_stale(status)},
          {"of_another_run", report_->is_of_another_run(status)}};
}

nlohmann::json SkyFeed::detail() const {
  return {{"report", report_ ? report_->body() : nullptr}, {"history", history_}};
}

}  // namespace aortc::dashboard
