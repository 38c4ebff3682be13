#include "bench/qualify/page.hpp"

#include <spdlog/fmt/chrono.h>
#include <spdlog/fmt/fmt.h>

#include "base/error.hpp"
#include "base/version.hpp"
#include "bench/qualify/remedies.hpp"
#include "bench/qualify/tail_plot.hpp"
#include "cli/signature.hpp"

namespace aortc::qualify {
namespace {

constexpr std::string_view kStyle = R"(
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 64rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem } h2 { font-size: 1.15rem; margin-top: 2.2rem }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .5rem; border-bottom: 1px solid #ddd; text-align: right; vertical-align: top }
th:first-child, td:first-child, .facts td { text-align: left } small { color: #666; display: block }
.verdict { padding: .8rem 1rem; border-left: .4rem solid; font-size: 1.05rem }
.pass { color: #00633f; background: #e6f5ee } .fail { color: #a4200e; background: #fdecea }
svg { width: 100%; margin-top: 1rem } svg text { font-size: 13px; fill: #333 }
.grid { stroke: #ddd } .deadline { stroke: #a4200e; stroke-width: 2; stroke-dasharray: 2 3 } .tail { fill: none; stroke-width: 1.8 }
)";

constexpr std::string_view kLimits = R"(<h2>What this does and does not show</h2>
<ul>
<li>Every figure is observed, over the number of frames beside it. A longer run may show longer times.</li>
<li>A frame is timed from when it was due to when its command left. A miss is a frame past the deadline, or one that the loop skipped. A skipped frame has no time, so the maximum leaves it out.</li>
<li>The excluded rate is the 95% upper confidence limit on the miss rate, if misses are independent. Stalls come in bursts, which makes it optimistic.</li>
<li>Frames were made up and already in memory, and commands went nowhere. The time that a camera's or a mirror's link takes comes on top.</li>
<li>The matrix was scaled down so that the mirror stayed within its limits, and up for <i>clipped</i>. That changes none of the engine's work.</li>
</ul>
)";

std::string escaped(std::string_view text) {
  std::string html;
  for (const char letter : printable(text))
    html += std::string_view("&<>\"'").find(letter) == std::string_view::npos
                ? std::string(1, letter)
                : fmt::format("&#{};", int{letter});
  return html;
}

std::string time_cell(double time_us) {
  return std::isfinite(time_us) ? fmt::format("<td>{:.1f}</td>", time_us) : "<td>skipped</td>";
}

constexpr std::string_view kFigureHeads =
    "<th>Frames</th><th>p50, us</th><th>p99, us</th><th>p99.9, us</th><th>Observed maximum, "
    "us</th><th>Misses</th><th>Of them skipped</th><th>Miss rate excluded above</th>";

std::string figure_cells(const bench::InputTrace& trace, const bench::Figures& figures) {
  const bench::Spread& spread = figures.scheduled;
  return fmt::format("<td>{}</td>{}{}{}{}<td>{}</td><td>{}</td><td>{:.1e}</td>", spread.count,
                     time_cell(spread.p50_us), time_cell(spread.p99_us), time_cell(spread.p999_us),
                     time_cell(bench::Spread(trace.delays_ns).max_us), figures.misses, figures.skipped,
                     excluded_miss_rate(figures.misses, spread.count));
}

std::string verdict(const Findings& findings) {
  uint64_t frames = 0, misses = 0;
  double excluded = 0;
  std::vector<std::string_view> names;
  for (const Finding& finding : findings.conditions) {
    if (!finding.required) continue;
    frames += finding.figures.scheduled.count;
    misses += finding.figures.misses;
    excluded = std::max(excluded, finding.excluded_rate());
    names.push_back(finding.name);
  }
  std::string html = fmt::format(
      R"(<p class="verdict {}"><b>{}</b>: {} of {} frames were observed to miss the deadline of {:g} us under the required conditions ({}). In each, that excludes a miss rate above {:.1e}; the allowed rate is {:g}.)",
      findings.passed() ? "pass" : "fail", findings.passed() ? "PASS" : "FAIL", misses, frames,
      static_cast<double>(findings.conditions[0].run.deadline_ns) / 1e3, fmt::join(names, ", "), excluded,
      findings.allowed_miss_rate);
  if (findings.trouble) html += fmt::format(" <b>The run ended early, {}.</b>", escaped(*findings.trouble));
  if (findings.unrepeated() > 0)
    html += fmt::format(" <b>{} frames gave other slopes than the same pixels had before.</b>",
                        findings.unrepeated());
  return html + "</p>\n";
}

std::string remedies(const Findings& findings) {
  std::string html;
  for (const Remedy& remedy : remedies_for(findings)) {
    html += fmt::format("<p>{}</p>\n<ul>\n", escaped(remedy.cause));
    for (const std::string& step : remedy.steps) html += fmt::format("<li>{}</li>\n", escaped(step));
    html += "</ul>\n";
  }
  return html.empty() ? html : "<h2>What to do</h2>\n" + html;
}

std::string facts(const Findings& findings) {
  const bench::DryRun& quiet = findings.conditions[0].run;
  std::string html = R"(<table class="facts">)";
  const auto add = [&](std::string_view what, const std::string& text) {
    html += fmt::format("<tr><th>{}</th><td>{}</td></tr>\n", what, escaped(text));
  };
  add("Configuration", fmt::format("{}, at {:g} Hz; the loop {} between frames", findings.file,
                                   findings.rate_hz, findings.realtime.spin ? "spins" : "sleeps"));
  add("Engine", fmt::format("{} ({})", findings.engine, quiet.engine_description));
  add("Node", fmt::format("{}, {} cores, {}", findings.machine.cpu, findings.machine.cores,
                          findings.machine.gpu.value_or("no GPU")));
  if (quiet.gpu_neighbours) add("Other processes on the GPU", std::to_string(*quiet.gpu_neighbours));
  for (const std::string& refusal : quiet.refusals) add("Refused by the system", refusal);
  add("Made", fmt::format("{:%F %R} UTC, by aortc {}", fmt::gmtime(std::time(nullptr)), program_version()));
  return html + "</table>\n";
}

std::string conditions(const Findings& findings) {
  std::string html = fmt::format(
      "<h2>Conditions</h2>\n<table><tr><th>Condition</th>{}<th>Deadline</th></tr>\n", kFigureHeads);
  std::vector<Tail> tails;
  for (const Finding& finding : findings.conditions) {
    const bool met = findings.meets_deadline(finding);
    html += fmt::format(R"(<tr><td>{}<small>{}</small></td>{}<td class="{}">{}<small>{}</small></td></tr>)"
                        "\n",
                        finding.name, escaped(finding.meaning), figure_cells(finding.all, finding.figures),
                        met ? "pass" : "fail", findings.judgement(finding),
                        finding.required ? "required" : "not&nbsp;required");
    tails.push_back({finding.name, &finding.all});
  }
  return html + "</table>\n" + tail_plot(tails, findings.conditions[0].run.deadline_ns);
}

std::string inputs(const bench::DryRun& quiet) {
  std::string html =
      fmt::format("<h2>Inputs, on the quiet node</h2>\n<table><tr><th>Input</th>{}</tr>\n", kFigureHeads);
  std::vector<Tail> tails;
  for (const bench::InputTrace& trace : quiet.inputs) {
    html += fmt::format("<tr><td>{}</td>{}</tr>\n", name_of(trace.input),
                        figure_cells(trace, {trace, quiet.deadline_ns}));
    tails.push_back({name_of(trace.input), &trace});
  }
  return html + "</table>\n" + tail_plot(tails, quiet.deadline_ns);
}

std::string stages(const Findings& findings) {
  std::string html = fmt::format(
      "<h2>Stages of the loop's own latency</h2>\n<p>The median and the observed maximum, in us, the warm-up "
      "included.</p>\n"
      "<table><tr><th>Condition</th><th>Frames</th><th>{}</th></tr>\n",
      fmt::join(kStageNames, "</th><th>"));
  for (const Finding& finding : findings.conditions) {
    html += fmt::format("<tr><td>{}</td><td>{}</td>", finding.name, finding.run.stages[0].count());
    for (const Histogram& stage : finding.run.stages)
      html += fmt::format("<td>{:.1f} / {:.1f}</td>", static_cast<double>(stage.percentile_ns(0.5)) / 1e3,
                          static_cast<double>(stage.max_ns()) / 1e3);
    html += "</tr>\n";
  }
  return html + "</table>\n";
}

}  // namespace

std::string page_of(const Findings& findings) {
  return fmt::format(
      R"({0}<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">)"
      R"(<link rel="icon" href="data:,"><title>Timing of {1}</title><style>{2}</style></head>)"
      "\n<body><h1>Timing of {1}</h1>\n{3}{4}{5}{6}{7}{8}</body></html>\n",
      "<!DOCTYPE html>\n" + signature_text("qualify") + "\n", escaped(findings.name), kStyle,
      verdict(findings), facts(findings) + remedies(findings), conditions(findings),
      inputs(findings.conditions[0].run), stages(findings), kLimits);
}

}  // namespace aortc::qualify
