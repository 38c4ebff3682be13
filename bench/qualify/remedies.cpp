#include "bench/qualify/remedies.hpp"

#include <spdlog/fmt/fmt.h>

#include <cmath>

namespace aortc::qualify {
namespace {

double deadline_us(const Finding& finding) { return static_cast<double>(finding.run.deadline_ns) / 1e3; }

// Whether the loop's own work on a usual frame is too long, so that no calm of the node would help.
bool is_too_slow(const Findings& findings, const Finding& finding) {
  return finding.figures.latency.p50_us > std::min(deadline_us(finding), 1e6 / findings.rate_hz);
}

void add_gpu_neighbours(const Finding& finding, Remedy& remedy) {
  if (finding.run.gpu_neighbours.value_or(0) > 0)
    remedy.steps.emplace_back("Stop the other processes on the GPU, which nvidia-smi lists.");
}

Remedy for_slow_loop(const Findings& findings, const Finding& finding) {
  const auto& stages = finding.run.stages;
  const auto longest =
      std::ranges::max_element(stages, {}, [](const Histogram& stage) { return stage.percentile_ns(0.5); });
  const std::string_view stage = kStageNames.at(longest - stages.begin());
  const double median_us = finding.figures.latency.p50_us, period_us = 1e6 / findings.rate_hz;
  const bool is_past_deadline = median_us > deadline_us(finding);
  Remedy remedy{
      fmt::format("The loop is too slow: it works {:.1f} us on the median frame, and the {} is {:g} us. Its "
                  "longest stage is '{}'.",
                  median_us, is_past_deadline ? "deadline" : "period",
                  is_past_deadline ? deadline_us(finding) : period_us, stage)};
  add_gpu_neighbours(finding, remedy);
  if (findings.is_on_cpu && (stage == "product" || stage == "slopes")) {
    if (findings.machine.gpu) remedy.steps.emplace_back("Use the GPU, with engine: graph or resident.");
    if (findings.threads < findings.machine.cores)
      remedy.steps.push_back(fmt::format("Raise cpu.threads, which is {} on a node of {} cores.",
                                         findings.threads, findings.machine.cores));
  }
  if (stage == "product" && !findings.is_float16)
    remedy.steps.emplace_back("Halve the matrix's size with reconstructor.precision: float16.");
  remedy.steps.push_back(
      fmt::format("Run aortc tune on {}, and name its result as the key tuning.", findings.file));
  if (is_past_deadline)
    remedy.steps.emplace_back("Raise deadline_us, if the control law can bear the delay.");
  if (median_us > period_us)
    remedy.steps.emplace_back("Run the camera more slowly, and lower rate_hz to match.");
  return remedy;
}

// The steps that keep other work off the loop's core.
void add_isolation(const Findings& findings, const Finding& finding, Remedy& remedy) {
  for (const std::string& refusal : finding.run.refusals)
    remedy.steps.push_back(fmt::format("Mend what the system refused: {}.", refusal));
  remedy.steps.emplace_back(
      findings.realtime.cores.empty()
          ? "Isolate a core with the kernel's isolcpus, and name it in realtime.cores."
          : "See that the cores in realtime.cores are isolated with the kernel's isolcpus.");
  if (findings.realtime.priority == 0)
    remedy.steps.emplace_back("Set realtime.priority, so that other threads cannot preempt the loop.");
}

Remedy for_stalls(const Findings& findings, const Finding& finding) {
  Remedy remedy{fmt::format(
      "The loop is fast enough, working {:.1f} us on the median frame, but {} of {} frames were held up "
      "on the quiet node.",
      finding.figures.latency.p50_us, finding.figures.misses, finding.figures.scheduled.count)};
  add_gpu_neighbours(finding, remedy);
  add_isolation(findings, finding, remedy);
  if (!findings.realtime.spin)
    remedy.steps.emplace_back("Set realtime.spin: true, so that the loop need not wake up for each frame.");
  if (!findings.realtime.lock_memory)
    remedy.steps.emplace_back("Set realtime.lock_memory: true, so that no frame waits for a page.");
  remedy.steps.push_back(
      fmt::format("Run aortc doctor on {}, which measures the node's own stalls and checks its "
                  "settings.",
                  findings.file));
  return remedy;
}

Remedy for_condition(const Findings& findings, const Finding& finding) {
  constexpr std::pair<std::string_view, std::string_view> kSteps[] = {
      {"clipped", "Raise deadline_us to cover the frames in which the mirror is at its limits."},
      {"memory", "Move work that copies much memory, such as data reduction, to another node."},
      {"subscribers", "Run dashboards and other subscribers on another node."},
      {"pcie", "Keep bulk copies off the loop's GPU and its PCIe link."},
      {"gpu-memory", "Give the loop a GPU of its own, since a partition does not protect the card's memory."},
      {"gpu-process", "Let no other process use the loop's GPU, since no setting protects against one."},
      {"long-kernels", "Give the loop a partition with gpu.sms, or a GPU of its own."},
      {"short-kernels", "Give the loop a partition with gpu.sms, or a GPU of its own."},
      {"loop", "Give each loop its own realtime.cores and, on a GPU, its own partition with gpu.sms."},
  };
  Remedy remedy{
      fmt::format("The quiet node does well enough, but {} of {} frames missed the deadline under '{}'.",
                  finding.figures.misses, finding.figures.scheduled.count, finding.name)};
  for (const auto& [name, step] : kSteps) {
    if (name == finding.name) remedy.steps.emplace_back(step);
  }
  if (finding.name.starts_with("cpu") || finding.name == "subscribers")
    add_isolation(findings, finding, remedy);
  remedy.steps.push_back(
      fmt::format("If '{}' cannot arise on this node, leave it out of --require.", finding.name));
  return remedy;
}

// The time that the whole run needs to exclude the allowed rate, if frames go on missing as often as they
// did.
double seconds_needed(const Findings& findings, const Finding& finding) {
  const auto frames = static_cast<double>(finding.figures.scheduled.count);
  const double share_missed = static_cast<double>(finding.figures.misses) / frames;
  auto needed = finding.figures.scheduled.count;
  const auto suffices = [&] {
    const auto misses = static_cast<uint64_t>(std::ceil(share_missed * static_cast<double>(needed)));
    return excluded_miss_rate(misses, needed) <= findings.allowed_miss_rate;
  };
  while (static_cast<double>(needed) <= kMostFrames && !suffices()) needed += needed / 20 + 1;
  return std::ceil(static_cast<double>(needed) / findings.rate_hz / finding.share_of_time);
}

Remedy for_short_run(const Findings& findings, double seconds) {
  const bool is_possible = seconds <= std::min(kMostSeconds, kMostFrames / findings.rate_hz);
  return {
      fmt::format("The run had too few frames to exclude a miss rate of {:g}.", findings.allowed_miss_rate),
      {is_possible
           ? fmt::format("Run it again with --seconds {:.0f} or more.", seconds)
           : "No run can be that long. Allow a higher --miss-rate, or name fewer conditions in --against."}};
}

}  // namespace

std::vector<Remedy> remedies_for(const Findings& findings) {
  std::vector<Remedy> remedies;
  if (findings.trouble) {
    remedies.push_back({fmt::format("The run ended early, {}.", *findings.trouble),
                        {"Mend that and run it again, or name the other conditions in --against."}});
  }
  if (findings.unrepeated() > 0) {
    remedies.push_back(
        {"The same pixels gave different slopes, so the engine or the hardware is at fault.",
         {"Do not close a loop on this node until that is explained.",
          findings.is_on_cpu ? "Test the node's memory, and repeat the run on another node."
                             : "Look for memory errors with nvidia-smi -q -d ECC, and repeat the run "
                               "with --engine cpu."}});
  }
  // A loop that misses on the quiet node misses under the other conditions for the same reason.
  const Finding& quiet = findings.conditions.at(0);
  if (findings.misses_too_often(quiet)) {
    remedies.push_back(is_too_slow(findings, quiet) ? for_slow_loop(findings, quiet)
                                                    : for_stalls(findings, quiet));
    return remedies;
  }
  double seconds = 0;
  for (const Finding& finding : findings.conditions) {
    if (!finding.required || findings.meets_deadline(finding)) continue;
    if (findings.misses_too_often(finding)) {
      remedies.push_back(for_condition(findings, finding));
    } else {
      seconds = std::max(seconds, seconds_needed(findings, finding));
    }
  }
  if (seconds > 0) remedies.push_back(for_short_run(findings, seconds));
  return remedies;
}

}  // namespace aortc::qualify
