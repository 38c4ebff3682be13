#include "ranks/plan/share_settings.hpp"

#include <spdlog/fmt/fmt.h>

#include <cmath>

#include "config/keys.hpp"

namespace aortc::ranks {
namespace {

constexpr std::string_view kSharedKeys[] = {"name",
                                            "rate_hz",
                                            "engine",
                                            "gpu",
                                            "cpu",
                                            "realtime",
                                            "reconstructor.precision",
                                            "safety.frame_timeout_s"};

bool is_within(std::string_view key, std::string_view section) {
  return key == section || is_below(key, section);
}

}  // namespace

Settings placed_on(Settings settings, size_t rank, std::span<const std::string> hosts) {
  std::vector<std::string> engines(hosts.size(), settings.text("engine"));
  if (settings.has("ranks.engines")) engines = settings.texts("ranks.engines");
  size_t ranks_before = 0, gpus_before = 0;
  for (size_t earlier = 0; earlier < rank; ++earlier) {
    if (hosts[earlier] != hosts[rank]) continue;
    ++ranks_before;
    gpus_before += engines.at(earlier) != "cpu" ? 1 : 0;
  }
  const std::string origin = fmt::format("rank {}", rank);
  settings.set("engine", engines.at(rank), origin);
  settings.set("gpu.device", settings.number("gpu.device") + static_cast<double>(gpus_before), origin);

  const std::vector<double> cores = settings.numbers("realtime.cores");
  if (cores.empty()) return settings;
  const auto threads = static_cast<size_t>(settings.integer("cpu.threads"));
  if (const auto neighbours = static_cast<size_t>(std::ranges::count(hosts, hosts[rank]));
      cores.size() < neighbours * threads) {
    settings.fail("realtime.cores",
                  fmt::format("found {} cores, expected {} for each of the {} ranks on a node", cores.size(),
                              threads, neighbours));
  }
  const double* own = &cores[ranks_before * threads];
  settings.set("realtime.cores", std::vector(own, own + threads), origin);
  return settings;
}

Settings with_only_sensors(const Settings& settings, std::span<const size_t> sensors) {
  const std::vector<std::string> names = settings.names("sensors");
  Settings reduced(settings.file());
  std::vector<std::string> sections(std::begin(kSharedKeys), std::end(kSharedKeys));
  for (const size_t at : sensors) {
    reduced.add_entry("sensors", names[at]);
    sections.push_back("sensors." + names[at]);
  }
  for (const auto& [key, setting] : settings.given()) {
    if (std::ranges::any_of(sections, [&](const std::string& section) { return is_within(key, section); }))
      reduced.set(key, setting.value, setting.origin);
  }
  // A rank's first sensor paces it.
  if (!sensors.empty()) reduced.erase("sensors." + names[sensors[0]] + ".sync");
  return reduced;
}

Parameters share_parameters(const Settings& settings, Array block, Precision precision,
                            const Parameters* previous) {
  if (!settings.has("sensors")) return {.compiled_from = std::make_shared<const Settings>(settings)};
  Parameters parameters = compile(settings, previous);
  if (block.values.empty()) return parameters;
  const size_t rows = block.shape[0];
  parameters.mirrors.push_back({.actuators = rows});
  parameters.control.matrix = std::move(block);
  parameters.control.precision = precision;
  parameters.control.gain.assign(rows, -1);
  parameters.control.limit.assign(rows, INFINITY);
  return parameters;
}

}  // namespace aortc::ranks
