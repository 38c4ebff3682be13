#include "tools/dashboard/metrics.hpp"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <numbers>
#include <set>

#include "base/stages.hpp"

namespace aortc::dashboard {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricType;
using Labels = std::vector<ClientMetric::Label>;

struct SkyGauge {
  const char *name, *pointer;
  double to_base_unit;
  const char* help;
};

constexpr std::array kSkyGauges{
    SkyGauge{"sky_residual_rms", "/residual_rms", 1, "The sensed residual, in the units of the basis"},
    SkyGauge{"sky_strehl_ratio", "/strehl", 1, "The estimated Strehl ratio"},
    SkyGauge{"sky_wavelength_meters", "/wavelength_m", 1, "The wavelength of the Strehl ratio"},
    SkyGauge{"sky_r0_meters", "/r0_m", 1, "The Fried parameter at 500 nm"},
    SkyGauge{"sky_seeing_radians", "/seeing_arcsec", std::numbers::pi / 180 / 3600, "The seeing at 500 nm"},
    SkyGauge{"sky_coherence_time_seconds", "/coherence_time_s", 1, "The coherence time at 500 nm"},
    SkyGauge{"sky_optical_gain_ratio", "/optical_gain", 1, "The mean optical gain"},
    SkyGauge{"sky_line_hertz", "/lines/0/hz", 1, "The frequency of the strongest vibration line"},
    SkyGauge{"sky_line_mode", "/lines/0/mode", 1, "The mode that has most of that line"},
    SkyGauge{"sky_line_open_rms", "/lines/0/open_rms", 1, "That line without the correction"},
    SkyGauge{"sky_line_closed_rms", "/lines/0/closed_rms", 1, "That line with the correction"},
    SkyGauge{"adapt_improvement_ratio", "/adapt/improvement", 1,
             "The best single gain's variance over that of the laws in use"},
    SkyGauge{"adapt_ncpa_held_ratio", "/adapt/ncpa_share", 1, "The part of the NCPA shape that is held"},
};

// The daemon's bins are 1% wide. One that straddles an edge counts above it.
ClientMetric::Histogram buckets_of(const Json& total, double deadline_us) {
  std::set<double> edges_us{deadline_us, 1e7};
  for (int64_t decade = 1; decade < 10'000'000; decade *= 10) {
    for (const int64_t factor : {1, 2, 5}) edges_us.insert(static_cast<double>(decade * factor));
  }
  ClientMetric::Histogram histogram{total.at("count"), total.at("sum_us").get<double>() / 1e6};
  const Json& bins = total.at("bins");
  size_t bin = 0;
  uint64_t count = 0;
  for (const double edge_us : edges_us) {
    for (; bin < bins.size() && bins[bin].at(0) <= edge_us; ++bin) count += bins[bin].at(1).get<uint64_t>();
    histogram.bucket.push_back({count, edge_us / 1e6});
  }
  histogram.bucket.push_back({histogram.sample_count, INFINITY});
  return histogram;
}

class Metrics {
 public:
  // A stale loop exports only `up`, so that no old figure passes for a current one.
  void add_loop(const Feed& feed) {
    loop_ = feed.label();
    bool up = !feed.stale();
    if (up) {
      auto before = families_;
      try {
        add_figures(feed);
      } catch (const Json::exception&) {  // one daemon's malformed report must not hide the others
        families_ = std::move(before);
        up = false;
      }
    }
    gauge("up", "Whether the daemon's telemetry is arriving", up ? 1 : 0);
  }

  std::string text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  void add_figures(const Feed& feed) {
    const Json& status = feed.latest("status");
    add_state(status);
    add_safety(status);
    add_counters(status);
    add_ranks(status);
    if (const SkyReport* report = feed.sky().current(status)) {
      add_sky(*report, status);
      add_adapt(*report);
    }
    const double deadline_us = status.at("deadline_us");
    const auto histogram = [&](const char* name, const char* help, const Json& body, Labels labels = {}) {
      if (!body.is_null())
        add(name, help, MetricType::Histogram, std::move(labels)).histogram =
            buckets_of(body.at("total"), deadline_us);
    };
    histogram("latency_seconds", "From seeing a frame to handing over its command", feed.latest("latency"));
    histogram("jitter_seconds", "How far the time between two commands is from the period",
              feed.latest("jitter"));
    histogram("age_seconds", "From a frame's time stamp to its command", feed.latest("age"));
    histogram("applied_seconds", "From a frame's time stamp until a driver has applied its command",
              feed.latest("applied"));
    if (const Json& stages = feed.latest("stages"); !stages.is_null()) {
      for (const std::string_view name : kStageNames)
        histogram("stage_seconds", "A stage of the latency", stages.at(std::string(name)),
                  {{"stage", std::string(name)}});
    }
  }

  void add_state(const Json& status) {
    for (const char* state : {"open", "closed", "hold", "fault"}) {
      gauge("state", "1 for the state that the loop is in", status.at("state") == state ? 1 : 0,
            {{"state", state}});
      for (const auto& [name, mirror] : status.at("mirrors").items())
        gauge("mirror_state", "1 for the state that a mirror is in", mirror.at("state") == state ? 1 : 0,
              {{"mirror", name}, {"state", state}});
    }
    gauge("info", "The engine, and the cause of the state", 1,
          {{"engine", status.at("engine")}, {"cause", status.at("cause")}});
    for (const auto& [name, mirror] : status.at("mirrors").items())
      gauge("mirror_attached", "Whether the mirror's driver is connected", mirror.at("attached") ? 1 : 0,
            {{"mirror", name}});
    gauge("deadline_seconds", "The latency beyond which a frame is late",
          status.at("deadline_us").get<double>() / 1e6);
    gauge("period_seconds", "The camera's nominal period", 1 / status.at("rate_hz").get<double>());
    if (const Json rate_hz = status.value("measured_rate_hz", Json()); !rate_hz.is_null())
      gauge("frame_rate_hertz", "The measured rate of processed frames", rate_hz);
    gauge("frame_rate_off_nominal", "Whether that rate is far from rate_hz",
          status.value("rate_off_nominal", false) ? 1 : 0);
    gauge("uptime_seconds", "The time since the daemon started", status.at("uptime_s"));
    gauge("generation", "The number of the parameters in use", status.at("generation"));
    if (const Json count = status.value("gpu_neighbours", Json()); !count.is_null())
      gauge("gpu_neighbours", "Other processes on the loop's GPU", count);
  }

  void add_safety(const Json& status) {
    for (const auto& [name, mirror] : status.at("mirrors").items()) {
      gauge("mirror_position_known", "Whether the daemon knows where the mirror is",
            mirror.at("position") == "known" ? 1 : 0, {{"mirror", name}});
      gauge("mirror_reports", "Whether the mirror's driver reports what it applies",
            mirror.at("reports") ? 1 : 0, {{"mirror", name}});
    }
    for (const auto& [name, offload] : status.at("offloads").items())
      gauge("offload_position_known", "Whether the daemon knows where the offload is",
            offload.at("position") == "known" ? 1 : 0, {{"offload", name}});
    gauge("diverging", "Whether the residual or the stroke in use has grown several times over",
          status.at("diverging") ? 1 : 0);
    counter("stale_frames_total", "Frames that were too old to integrate", status.at("stale_frames"));
    counter("bad_reports_total", "Reports of drivers that were refused", status.at("bad_reports"));
  }

  void add_counters(const Json& status) {
    for (const auto& [name, sensor] : status.at("sensors").items()) {
      for (const auto& [outcome, count] : sensor.at("frames").items())
        counter("frames_total", "Frames, by what became of them", count,
                {{"sensor", name}, {"outcome", outcome}});
      counter("camera_restarts_total", "Jumps of the camera's counter", sensor.at("camera_restarts"),
              {{"sensor", name}});
    }
    counter("faults_total", "Times that the loop has gone into fault", status.value("faults", 0.0));
    counter("late_frames_total", "Processed frames whose latency was over the deadline",
            status.at("frames").at("late"));
    counter("non_finite_products_total", "Frames that were ignored for a non-finite product",
            status.at("non_finite_products"));
    counter("commands_dropped_total", "Commands that a peer had no room for", status.at("commands_dropped"));
    counter("neighbour_limited_total", "Frames on which a neighbour limit acted",
            status.at("neighbour_limited"));
    counter("telemetry_records_lost_total", "Records that the telemetry thread was too slow for",
            status.at("telemetry").at("records_lost"));
  }

  void add_ranks(const Json& status) {
    for (size_t at = 0; const Json& rank : status.value("ranks", Json::array())) {
      const Labels labels{{"rank", std::to_string(at)}, {"host", rank.at("host")}};
      gauge("rank_late", "1 for the rank that was late most often in the last interval",
            status.at("late_rank") == at++ ? 1 : 0, labels);
      counter("rank_late_frames_total", "Frames whose part this rank had ready late, or never",
              rank.at("late"), labels);
      const Json& latency = rank.at("latency");
      if (latency.at("count") == 0) continue;
      for (const auto& [statistic, key] :
           {std::pair{"p50", "p50_us"}, {"p99", "p99_us"}, {"max", "max_us"}}) {
        Labels own = labels;
        own.push_back({"statistic", statistic});
        gauge("rank_latency_seconds",
              "From a rank's seeing a frame until its part is ready, in the last interval",
              latency.at(key).get<double>() / 1e6, own);
      }
    }
  }

  void add_sky(const SkyReport& report, const Json& status) {
    for (const auto& [name, pointer, to_base_unit, help] : kSkyGauges) {
      if (const auto value = report.number(pointer)) gauge(name, help, *value * to_base_unit);
    }
    if (const auto frames = report.number("/delay_frames"))
      gauge("sky_delay_seconds", "The loop's measured delay", *frames / status.at("rate_hz").get<double>());
    for (const auto& [sensor, counts] : report.numbers_by_name("/flux"))
      gauge("sky_flux_counts", "The mean counts in a frame", counts, {{"sensor", sensor}});
    for (const auto& [mirror, share] : report.numbers_by_name("/stroke_used"))
      gauge("sky_stroke_used_ratio", "The largest part of any actuator's range that is in use", share,
            {{"mirror", mirror}});
    for (const auto& [term, error_nm] : report.numbers_by_name("/error_nm"))
      gauge("sky_error_meters", "The rms wavefront error", error_nm / 1e9, {{"term", term}});

    const Json& silent = report.at("/silent_actuators");
    if (!silent.is_array()) return;
    for (const auto& mirror : status.at("mirrors").items()) {
      const auto count = std::count_if(silent.begin(), silent.end(), [&](const Json& one) {
        return one.contains("mirror") && one.at("mirror") == mirror.key();
      });
      gauge("silent_actuators", "Actuators that no longer respond", static_cast<double>(count),
            {{"mirror", mirror.key()}});
    }
  }

  void add_adapt(const SkyReport& report) {
    if (const auto present = report.text("/adapt/state")) {
      for (const char* state : {"measuring", "adapting", "fallen_back", "operator"})
        gauge("adapt_state", "1 for the state that adapt is in", *present == state ? 1 : 0,
              {{"state", state}});
    }
    if (const auto count = report.number("/adapt/fallbacks"))
      counter("adapt_fallbacks_total", "Times that adapt has fallen back", *count);
  }

  void gauge(const char* name, const char* help, double value, Labels labels = {}) {
    add(name, help, MetricType::Gauge, std::move(labels)).gauge.value = value;
  }
  void counter(const char* name, const char* help, double value, Labels labels = {}) {
    add(name, help, MetricType::Counter, std::move(labels)).counter.value = value;
  }

  ClientMetric& add(const std::string& name, const char* help, MetricType type, Labels labels) {
    auto family = std::ranges::find(families_, "aortc_" + name, &prometheus::MetricFamily::name);
    if (family == families_.end()) family = families_.insert(family, {"aortc_" + name, help, type});
    labels.insert(labels.begin(), {"loop", loop_});
    return family->metric.emplace_back(ClientMetric{std::move(labels)});
  }

  std::string loop_;
  std::vector<prometheus::MetricFamily> families_;
};

}  // namespace

std::string metrics_of(const std::list<Feed>& feeds) {
  Metrics metrics;
  for (const Feed& feed : feeds) metrics.add_loop(feed);
  return metrics.text();
}

}  // namespace aortc::dashboard
