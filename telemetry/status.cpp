#include "telemetry/status.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "telemetry/causes.hpp"

namespace aortc {
namespace {

nlohmann::json counts_of(const SensorReport& sensor) {
  uint64_t rejected = 0;
  nlohmann::json rejected_by_cause;
  for (size_t cause = 0; cause < kRejections; ++cause) {
    const uint64_t count = sensor.rejected[cause].get();
    rejected_by_cause[std::string(name_of(static_cast<Rejection>(cause)))] = count;
    rejected += count;
  }
  return {{"frames",
           {{"processed", sensor.processed.get()},
            {"skipped", sensor.skipped.get()},
            {"lost", sensor.lost.get()},
            {"rejected", rejected}}},
          {"rejected", std::move(rejected_by_cause)},
          {"camera_restarts", sensor.restarts.get()}};
}

nlohmann::json link_of(const LinkFlags& flags, size_t at) {
  const auto has = [&](const std::atomic<uint16_t>& bits) { return (bits.load() >> at & 1U) != 0; };
  return {{"attached", !has(flags.absent)},
          {"position", has(flags.unknown) ? "unknown" : "known"},
          {"reports", has(flags.reporting)}};
}

nlohmann::json realtime_of(const Placement& placement) {
  nlohmann::json threads = nlohmann::json::array();
  for (const ThreadPlacement& thread : placement.threads)
    threads.push_back({{"name", thread.name}, {"cores", thread.cores}, {"priority", thread.priority}});
  return {{"threads", std::move(threads)},
          {"memory_locked", placement.memory_locked},
          {"refused", placement.all_refusals()}};
}

}  // namespace

std::vector<std::string> Placement::all_refusals() const {
  std::vector<std::string> all = refusals;
  for (const ThreadPlacement& thread : threads) {
    for (const std::string& refusal : thread.refusals) {
      if (std::ranges::count(all, refusal) == 0) all.push_back(refusal);
    }
  }
  return all;
}

const std::vector<std::string>* Profile::sources_of(const Event& event) const {
  using enum EventKind;
  const EventKind kind = event.kind;
  if (kind == state || kind == neighbour_limit || kind == late || kind == diverging || kind == stale_frames ||
      kind == rank_late)
    return nullptr;
  if (kind == rejected || kind == camera_restart || kind == counters_paired || event.of_sensor)
    return &sensors;
  return event.of_offload ? &offloads : &mirrors;
}

nlohmann::json status_of(const LoopReport& report, const Profile& profile) {
  const uint64_t generation = report.generation.get();  // read first, so the status is at least as new
  const LoopStatus loop_status = report.loop_status.load();
  nlohmann::json status{{"name", profile.name},
                        {"state", name_of(loop_status.state)},
                        {"cause", name_of(loop_status.cause)},
                        {"explanation", explanation_of(loop_status.cause)},
                        {"remedy", remedy_for(loop_status.state, loop_status.cause)},
                        {"settled", bool{loop_status.settled}},
                        {"attached", bool{loop_status.attached}},
                        {"diverging", bool{loop_status.diverging}},
                        {"engine", profile.engine},
                        {"run", report.run},
                        {"generation", generation},
                        {"sequence", report.sequence.get()},
                        {"time_ns", utc_ns()},
                        {"rate_hz", profile.rate_hz},
                        {"deadline_us", static_cast<double>(profile.deadline_ns) / 1e3},
                        {"interval_s", static_cast<double>(profile.interval_ns) / 1e9},
                        {"non_finite_products", report.non_finite.get()},
                        {"commands_dropped", report.commands_dropped.get()},
                        {"neighbour_limited", report.neighbour_limited.get()},
                        {"stale_frames", report.stale_frames.get()},
                        {"bad_reports", report.bad_reports.get()},
                        {"realtime", realtime_of(profile.placement)},
                        {"mirrors", nlohmann::json::object()},
                        {"offloads", nlohmann::json::object()}};
  status.update(counts_of(report.sensors[0]));
  status["frames"]["late"] = report.late.get();
  for (size_t at = 0; at < profile.sensors.size(); ++at)
    status["sensors"][profile.sensors[at]] = counts_of(report.sensors[at]);
  for (size_t at = 0; at < profile.mirrors.size(); ++at) {
    auto& mirror = status["mirrors"][profile.mirrors[at]] = link_of(report.mirrors, at);
    mirror["state"] = name_of(loop_status.state_of(at));
  }
  for (size_t at = 0; at < profile.offloads.size(); ++at)
    status["offloads"][profile.offloads[at]] = link_of(report.offloads, at);
  return status;
}

}  // namespace aortc
