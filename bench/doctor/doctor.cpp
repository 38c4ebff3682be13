// `aortc doctor` checks whether this machine suits a loop, and says what to change.
#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cstdio>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "bench/doctor/stalls.hpp"
#include "cli/command_line.hpp"
#include "cli/flag_checks.hpp"
#include "cli/key_use.hpp"
#include "daemon/engines/engine_choice.hpp"
#include "transport/link_kinds.hpp"

namespace aortc {
namespace doctor {
namespace {

struct Arguments {
  ConfigArguments config;
  double seconds = 2;
  std::string root = "/";
};

Settings settings_of(const ConfigArguments& config) {
  if (!config.file.empty()) return config.load(Files::skip);
  Settings settings;
  for (const std::string& assignment : config.overrides()) {
    for (auto& [key, value] : parse_assignment(assignment, "--set"))
      settings.set(key, std::move(value), "--set");
  }
  return settings;
}

Needs needs_of(const Settings& settings) {
  Needs needs{.engine = configured_engine(settings),
              .graph = {.place = EngineChoice::place_of(settings),
                        .launch = launch_named(settings.text("gpu.launch")).value()},
              .spin = settings.flag("realtime.spin")};
  needs.has_setup_fault = needs.engine != EngineKind::cpu && gpu_setup_fault(needs.graph.place.device);
  for (const double core : settings.numbers("realtime.cores")) needs.cores.insert(static_cast<int>(core));
  if (settings.has("rate_hz")) needs.deadline_ns = seconds_to_ns(1 / settings.number("rate_hz"));
  if (settings.has("deadline_us")) needs.deadline_ns = seconds_to_ns(settings.number("deadline_us") / 1e6);
  return needs;
}

std::optional<std::string> obstacle_for(const Settings& settings, const Needs& needs) {
  if (needs.engine == EngineKind::resident) return resident_obstacle({.place = needs.graph.place});
  if (!needs.engine && !EngineChoice::against_resident(settings)) return std::nullopt;
  return graph_obstacle(needs.graph);
}

void print(const Finding& finding) {
  constexpr std::string_view kLevels[] = {"ok", "note", "WARN", "FAIL"};
  fmt::print("{:<4}  {:<13}  {}\n", kLevels[static_cast<size_t>(finding.level)], finding.topic,
             printable(finding.found));
  if (!finding.advice.empty()) fmt::print("{:21}-> {}\n", "", printable(finding.advice));
  std::fflush(stdout);
}

int run(const Arguments& arguments) {
  check_range("--seconds", arguments.seconds, 0, 86'400);
  if (std::error_code ignored; !std::filesystem::is_directory(arguments.root + "/sys", ignored)) {
    throw InputError("--root", "",
                     fmt::format("found {}, expected a folder that holds sys", excerpt(arguments.root)));
  }
  const Settings settings = settings_of(arguments.config);
  const Needs needs = needs_of(settings);
  const Node node(arguments.root);

  std::vector<Finding> findings;
  if (needs.engine != EngineKind::cpu) {
    findings = check_gpu(node, needs, gpu_info(needs.graph.place.device), obstacle_for(settings, needs));
  }
  std::ranges::move(check_host(node, needs), std::back_inserter(findings));
  for (const std::string& sensor : settings.names("sensors")) {
    const std::string source = "sensors." + sensor + ".source";
    // Other links are not read, since that opens key files which only the service may be allowed to.
    if (!settings.has(source + ".genicam")) continue;
    if (const auto datagrams = read_link({settings, source})->datagram_needs())
      std::ranges::move(check_camera_network(node, sensor, *datagrams), std::back_inserter(findings));
  }
  std::ranges::for_each(findings, print);
  if (arguments.seconds > 0) {
    const auto cores = settings.numbers("realtime.cores");
    const auto loop_core = cores.empty() ? std::nullopt : std::optional(static_cast<int>(cores[0]));
    print(check_stalls(node, needs, loop_core, seconds_to_ns(arguments.seconds)));
  }
  return std::ranges::count(findings, Level::fail, &Finding::level) > 0 ? 1 : 0;
}

}  // namespace
}  // namespace doctor

void declare_doctor(Command& command) {
  auto arguments = std::make_shared<doctor::Arguments>();
  command.option("CONFIG", arguments->config.file,
                 "The configuration whose engine, cores and deadline to check for");
  declare_overrides(command, arguments->config);
  command.option("--seconds", arguments->seconds, "How long to measure the host's stalls; 0 leaves that out");
  command.option("--root DIR", arguments->root, "The folder that holds proc and sys");
  restrict_keys(command, arguments->config,
                {.loads_whole_file = true,
                 .used = {"engine", "gpu.device", "gpu.launch", "gpu.sms", "realtime.cores", "realtime.spin",
                          "rate_hz", "deadline_us", "sensors.*.source.genicam"},
                 .unused = {"*"},
                 .advice = "one of the engine, the cores or the deadline; leave it out"});
  command.action([arguments] { return doctor::run(*arguments); });
}

}  // namespace aortc
