#include "bench/tune/space.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "bench/tune/isolated.hpp"
#include "daemon/engines/engine_choice.hpp"
#include "daemon/tuning/tuned_settings.hpp"

namespace aortc::tune {
namespace {

bool can_run(Settings settings, const Knobs& knobs) {
  for (const auto& [key, value] : knobs) settings.set(key, value);
  try {
    EngineChoice{settings};
  } catch (const std::runtime_error&) {
    return false;
  }
  return true;
}

std::string survey_in_child(const Settings& settings, const Parameters& parameters) {
  const EngineChoice choice(settings);
  const TuningTarget target = TuningTarget::here(settings, parameters);
  const auto info =
      configured_engine(settings) == EngineKind::cpu ? std::nullopt : gpu_info(choice.place().device);
  const int sms = choice.place().sms > 0 ? static_cast<int>(choice.place().sms)
                                         : info.value_or(GpuInfo()).multiprocessors;
  std::vector<std::string> launches;
  for (const std::string_view launch : kLaunchNames) {
    if (info &&
        can_run(settings, {{"engine", engine_name(EngineKind::graph)}, {"gpu.launch", std::string(launch)}}))
      launches.emplace_back(launch);
  }
  return nlohmann::json{
      target.cpu,    target.gpu,
      target.shape,  target.spin,
      choice.name(), info && can_run(settings, {{"engine", engine_name(EngineKind::resident)}}),
      launches,      sms}
      .dump();
}

// Returns the counts without `start`, and without the zeros and duplicates that arise on a small machine.
std::vector<Value> counts_among(std::initializer_list<size_t> counts, size_t start) {
  std::vector<Value> values;
  for (const size_t count : counts) {
    const Value value = static_cast<double>(count);
    if (count > 0 && count != start && std::ranges::count(values, value) == 0) values.push_back(value);
  }
  return values;
}

EngineSearchSpace resident_family(const MachineCapabilities& survey) {
  const auto all = static_cast<size_t>(survey.multiprocessors);
  // More sensor blocks can only mean taller product blocks, so they are settled first.
  return {{{"engine", engine_name(EngineKind::resident)}},
          {{"gpu.sensor_blocks", counts_among({all / 2, all / 4, all / 8, all / 16, all / 32}, 0)},
           {"gpu.block_rows", {32.0, 48.0, 64.0, 96.0, 192.0}},
           {"gpu.l2_percent", {20.0, 60.0, 80.0}},
           {"gpu.residency", {false}}}};
}

EngineSearchSpace graph_family(const Settings& settings, const MachineCapabilities& survey) {
  const std::string first = settings.has("gpu.launch") ? settings.text("gpu.launch") : survey.launches.at(0);
  Axis launches{"gpu.launch"};
  for (const std::string& launch : survey.launches) {
    if (launch != first) launches.values.emplace_back(launch);
  }
  return {{{"engine", engine_name(EngineKind::graph)}, {"gpu.launch", first}}, {launches}};
}

EngineSearchSpace cpu_family(const MachineCapabilities& survey) {
  const size_t most = std::min(survey.cores, static_cast<size_t>(find_key("cpu.threads")->max));
  return {{{"engine", engine_name(EngineKind::cpu)}},
          {{"cpu.threads",
            counts_among({most, most * 3 / 4, most / 2, most / 4, std::min<size_t>(most, 2)}, 1)}}};
}

}  // namespace

MachineCapabilities MachineCapabilities::take(const Settings& settings, const Parameters& parameters,
                                              int64_t deadline_ns) {
  const auto fields =
      nlohmann::json::parse(run_isolated([&] { return survey_in_child(settings, parameters); }, deadline_ns));
  // Threads that spin wherever they like must leave a core to the daemon's others.
  const bool roams = settings.flag("realtime.spin") && settings.numbers("realtime.cores").empty();
  return {{fields.at(0), fields.at(1), fields.at(2), fields.at(3)},
          fields.at(4),
          fields.at(5),
          fields.at(6),
          fields.at(7),
          std::max<size_t>(1, cores_for_loop(settings) - (roams ? 1 : 0))};
}

std::vector<EngineSearchSpace> families_for(const Settings& settings, const MachineCapabilities& survey) {
  const bool graph_runs = settings.has("gpu.launch")
                              ? std::ranges::count(survey.launches, settings.text("gpu.launch")) > 0
                              : !survey.launches.empty();
  std::vector<EngineSearchSpace> families;
  if (survey.resident_runs) families.push_back(resident_family(survey));
  if (graph_runs) families.push_back(graph_family(settings, survey));
  families.push_back(cpu_family(survey));

  const auto is_default = [&](const EngineSearchSpace& family) {
    return family.start.at("engine") == Value(survey.default_engine);
  };
  const auto others = std::stable_partition(families.begin(), families.end(), is_default);
  if (!leaves_engine_open(settings)) families.erase(others, families.end());
  for (EngineSearchSpace& family : families) {
    for (Axis& axis : family.axes) {
      if (!settings.has(axis.key)) continue;
      family.start[axis.key] = settings.value(axis.key);
      axis.values.clear();
    }
  }
  return families;
}

}  // namespace aortc::tune
