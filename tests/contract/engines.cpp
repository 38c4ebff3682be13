#include "tests/contract/engines.hpp"

#include <hwy/targets.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "gpu/gpu.hpp"
#include "pipeline/cpu/cpu_engine.hpp"
#include "pipeline/cpu/cpu_kernels.hpp"
#include "tests/contract/on_ranks.hpp"

namespace aortc::test {
namespace {

constexpr int kSkipped = 77;  // as tests/CMakeLists.txt tells ctest

std::string environment(const char* name, const char* fallback) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : fallback;
}

[[noreturn]] void stop(int status, const std::string& why) {
  std::printf("%s: %s\n", status == kSkipped ? "skipped" : "failed", why.c_str());
  std::exit(status);
}

// Targets of 0 leave the choice to Highway.
EngineChoice cpu_choice(int64_t targets, size_t threads, bool in_place = false) {
  hwy::SetSupportedTargetsForTest(targets);
  const std::string tuning = std::string(instruction_set()) + (in_place ? ", in place" : "");
  CpuOptions options{.threads = threads};
  if (in_place) options.most_packed_bytes = 0;
  return {.label = "cpu, " + tuning + ", " + std::to_string(threads) + " thread(s)",
          .tuning = tuning,
          .has_float16 = true,
          .make = [=](const Parameters& parameters) {
            hwy::SetSupportedTargetsForTest(targets);
            return make_cpu_engine(parameters, options);
          }};
}

std::vector<EngineChoice> cpu_choices() {
  std::vector<EngineChoice> choices{cpu_choice(0, 1, true), cpu_choice(0, 1), cpu_choice(0, 3)};
  // The lowest bit is the best target. Dropping it each time reaches every one that was compiled.
  for (int64_t targets = hwy::SupportedTargets(); targets != 0; targets &= targets - 1) {
    EngineChoice choice = cpu_choice(targets, 1);
    if (choice.tuning != choices.back().tuning) choices.push_back(std::move(choice));
  }
  return choices;
}

void require_no(const std::optional<std::string>& obstacle) {
  if (obstacle) stop(environment("AORTC_REQUIRE_GPU", "0") == "1" ? EXIT_FAILURE : kSkipped, *obstacle);
}

// Where a tile lies changes no bit, and nor does the order of the boxes.
EngineChoice resident_choice(bool residency) {
  return {residency ? "resident" : "resident, residency and groups off", "resident", true, true,
          [=](const Parameters& parameters) {
            return make_resident_engine(parameters, {.group_boxes = residency, .residency = residency});
          }};
}

// Both kinds of persistent kernel, on few multiprocessors.
std::vector<EngineChoice> partitioned_choices() {
  const ResidentOptions resident{.place = {.first_sm = 2, .sms = 14}};
  const GraphOptions graph{
      .place = {.first_sm = 16, .sms = kFewestSms}, .group_boxes = false, .band_bytes = 1000};
  require_no(resident_obstacle(resident));
  require_no(graph_obstacle(graph));
  return {{"resident on a partition", "resident", true, true,
           [=](const Parameters& parameters) { return make_resident_engine(parameters, resident); }},
          {"graph on a partition, groups off", "graph", true, false,
           [=](const Parameters& parameters) { return make_graph_engine(parameters, graph); }}};
}

std::vector<EngineChoice> chosen_engines() {
  const std::string name = environment("AORTC_ENGINE", "cpu");
  if (name == "cpu") return cpu_choices();
  if (name == "partition") return partitioned_choices();
  if (name == "resident") {
    require_no(resident_obstacle({}));
    return {resident_choice(true), resident_choice(false)};
  }
  constexpr std::string_view kPrefix = "graph.";
  const auto launch = name.starts_with(kPrefix) ? launch_named(name.substr(kPrefix.size())) : std::nullopt;
  if (!launch)
    stop(EXIT_FAILURE, "AORTC_ENGINE: found " + name + ", expected cpu, resident, graph.LAUNCH or partition");
  const GraphOptions options{.launch = *launch};
  require_no(graph_obstacle(options));
  return {
      {name, name, true, false,
       [=](const Parameters& parameters) { return make_graph_engine(parameters, options); }},
      {name + " in small bands", name + " in small bands", true, false, [=](const Parameters& parameters) {
         return make_graph_engine(parameters, {.launch = *launch, .band_bytes = 1});
       }}};
}

}  // namespace

const std::vector<EngineChoice>& engines() {
  static const auto choices = [] {
    const std::string split = environment("AORTC_SPLIT", "");
    return split.empty() ? chosen_engines() : std::vector{on_ranks(split, chosen_engines()[0])};
  }();
  return choices;
}

}  // namespace aortc::test
