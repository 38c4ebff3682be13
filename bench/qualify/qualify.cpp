// `aortc qualify` times a configuration on this node, quiet and beside aggressors, against its deadline.
#include <spdlog/fmt/fmt.h>

#include <cfloat>

#include "base/disk_array.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "bench/aggressor.hpp"
#include "bench/node/running_loops.hpp"
#include "bench/qualify/page.hpp"
#include "bench/qualify/remedies.hpp"
#include "cli/key_use.hpp"
#include "cli/output_rule.hpp"
#include "daemon/host/log.hpp"
#include "pipeline/parameters/load_configuration.hpp"

namespace aortc {
namespace qualify {
namespace {

// The matrix is scaled by these. Made-up frames do not respond to the mirror, so the real matrix would soon
// drive it to its limits.
constexpr double kQuietFactor = 1e-9, kClippingFactor = 1e6;
constexpr std::string_view kClipped = "clipped";

struct Arguments {
  ConfigArguments config;
  std::string out;
  std::vector<std::string> against, required;
  double seconds = 60, miss_rate = 0;
  bool beside_running_loop = false;
  OutputRule rule;
};

struct Condition {
  std::string name, meaning;
  const bench::AggressorKind* aggressor = nullptr;
  bool required = false;
};

void check_arguments(const Arguments& arguments) {
  if (!(arguments.seconds > 0 && arguments.seconds <= kMostSeconds))
    throw InputError(
        "--seconds", "",
        fmt::format("found {:g}, expected a number above 0, up to {:g}", arguments.seconds, kMostSeconds));
  if (!(arguments.miss_rate >= 0 && arguments.miss_rate < 1))
    throw InputError("--miss-rate", "",
                     fmt::format("found {:g}, expected a fraction from 0 to under 1", arguments.miss_rate));
  arguments.rule.check({{.path = arguments.out}}, {.client = {.config = arguments.config}});
}

// A second loop takes as much memory again, so it runs only where it is named.
std::vector<std::string> usual_conditions(const EngineChoice& engine) {
  std::vector<std::string> names{std::string(kClipped)};
  for (const bench::AggressorKind& kind : bench::aggressor_kinds()) {
    if (kind.name != "loop" && (!kind.needs_gpu || engine.kind != EngineChoice::Kind::cpu))
      names.emplace_back(kind.name);
  }
  return names;
}

std::vector<Condition> conditions_for(const Arguments& arguments, const EngineChoice& engine) {
  std::vector<Condition> conditions{{"quiet", "the node as it is", nullptr, true}};
  const auto add = [&](const char* flag, const std::string& name) -> Condition& {
    if (const auto known = std::ranges::find(conditions, name, &Condition::name); known != conditions.end())
      return *known;
    if (name == kClipped)
      return conditions.emplace_back(Condition{name, "a matrix a million times larger, to clip the mirror"});
    const bench::AggressorKind& kind = bench::aggressor_named(flag, name);
    if (const auto why = kind.obstacle(engine))
      throw std::runtime_error(fmt::format("{}: found {}, which cannot run here: {}", flag, name, *why));
    return conditions.emplace_back(Condition{name, std::string(kind.meaning), &kind});
  };
  const auto expanded = [&](std::vector<std::string> names) {
    std::erase(names, "none");
    if (std::erase(names, "all") > 0) std::ranges::copy(usual_conditions(engine), std::back_inserter(names));
    return names;
  };
  for (const auto& name : expanded(names_in(arguments.against, {"all"}))) add("--against", name);
  for (const auto& name : expanded(names_in(arguments.required))) add("--require", name).required = true;
  return conditions;
}

// The matrix is scaled rather than the gain, since another gain could make the law unstable.
Settings with_matrix_times(Settings settings, double factor) {
  const Array matrix = settings.array("reconstructor.matrix");
  std::optional<DiskArrayWriter> on_disk;
  if (!matrix.disk_folder.empty()) on_disk.emplace(matrix.disk_folder, matrix.shape);
  std::vector<float> values;
  values.reserve(on_disk ? 0 : matrix.values.size());
  for_each_piece(matrix, [&](size_t, std::span<const float> piece) {
    for (const float value : piece)
      values.push_back(static_cast<float>(std::clamp<double>(value * factor, -FLT_MAX, FLT_MAX)));
    if (on_disk) on_disk->append(std::exchange(values, {}));
  });
  settings.set("reconstructor.matrix",
               on_disk ? on_disk->finish() : Array::from(matrix.shape, std::move(values)));
  return settings;
}

// Appends the aggressor's round count to `condition.meaning`, since a loop that fills the GPU can starve it.
bench::DryRun run_under(Condition& condition, const Settings& given, const EngineChoice& engine,
                        uint64_t frames, ranks::Group* ranks, std::string label) {
  Progress progress(std::move(label));
  const Settings settings =
      with_matrix_times(given, condition.name == kClipped ? kClippingFactor : kQuietFactor);
  const auto cores = allowed_cores();
  const KeepOffCores keep_off(engine.realtime.cores);
  std::unique_ptr<bench::Aggressor> aggressor;
  const auto loop =
      std::make_unique<bench::DryLoop>(settings, engine, frames, /*may_sleep=*/!engine.realtime.spin, ranks);
  if (condition.aggressor != nullptr)
    aggressor = condition.aggressor->make({settings, engine, loop->telemetry_endpoint(), cores, frames});
  loop->launch();
  if (aggressor) aggressor->start();
  loop->start();
  bench::DryRun run = loop->finish(&progress);
  if (aggressor) {
    const uint64_t rounds = aggressor->stop();
    condition.meaning += rounds > 0 ? fmt::format("; {} rounds of work", rounds)
                                    : "; it got no work done, and so tested nothing";
  }
  return run;
}

Finding finding_of(const Condition& condition, bench::DryRun run, double share_of_time) {
  bench::InputTrace all{};
  for (const bench::InputTrace& trace : run.inputs) {
    std::ranges::copy(trace.latencies_ns, std::back_inserter(all.latencies_ns));
    std::ranges::copy(trace.delays_ns, std::back_inserter(all.delays_ns));
    all.skipped += trace.skipped;
    all.other_slopes += trace.other_slopes;
  }
  const bench::Figures figures(all, run.deadline_ns);
  return {condition.name, condition.meaning, condition.required, std::move(run),
          std::move(all), figures,           share_of_time};
}

void print_finding(const Findings& findings, const Finding& finding) {
  const bench::Spread& spread = finding.figures.scheduled;
  const auto text_of = [](double time_us) {
    return std::isfinite(time_us) ? fmt::format("{:.1f}", time_us) : "skipped";
  };
  fmt::print("{:<14}{:>9}{:>10}{:>10}{:>14}{:>8}{:>9}  {}{}\n", finding.name, spread.count,
             text_of(spread.p50_us), text_of(spread.p99_us),
             text_of(bench::Spread(finding.all.delays_ns).max_us), finding.figures.misses,
             finding.figures.skipped, findings.judgement(finding), finding.required ? "" : ", not required");
  std::fflush(stdout);
}

void print_remedies(const Findings& findings) {
  for (const Remedy& remedy : remedies_for(findings)) {
    fmt::print("\n{}\n", printable(remedy.cause));
    for (const std::string& step : remedy.steps) fmt::print("  - {}\n", printable(step));
  }
}

int run(const Arguments& arguments, ranks::Group* ranks) {
  check_arguments(arguments);
  prepare_to_share_gpu();
  Settings settings = load_configuration(arguments.config, ranks != nullptr);
  const double rate_hz = settings.number("rate_hz");
  if (!compile_loading_plugin(settings).can_close())
    settings.fail("reconstructor.matrix", "missing, expected the matrix whose product is to be timed");
  if (rate_hz * arguments.seconds > kMostFrames)
    throw InputError("--seconds", "",
                     fmt::format("found {:g}, expected at most {:.0f} at this rate", arguments.seconds,
                                 std::floor(kMostFrames / rate_hz)));
  settings.set("telemetry.stages", true);
  const EngineChoice engine(settings_of_rank_zero(settings, ranks));
  auto conditions = conditions_for(arguments, engine);
  RunningLoopGuard courtesy("qualifying", arguments.beside_running_loop);
  courtesy.check();

  Findings findings{.name = settings.text("name"),
                    .file = arguments.config.file,
                    .engine = engine.name(),
                    .rate_hz = rate_hz,
                    .realtime = engine.realtime,
                    .threads = engine.threads(),
                    .is_on_cpu = engine.kind == EngineKind::cpu,
                    .is_float16 = settings.text("reconstructor.precision") == "float16",
                    .machine = bench::Machine(engine.place().device),
                    .allowed_miss_rate = arguments.miss_rate};
  fmt::print("{:<14}{:>9}{:>10}{:>10}{:>14}{:>8}{:>9}  deadline\n", "condition", "frames", "p50 us", "p99 us",
             "observed max", "misses", "skipped");
  const auto others = static_cast<double>(conditions.size() - 1);
  std::filesystem::remove(arguments.out);  // or an earlier pass would outlive a run that breaks off
  for (Condition& condition : conditions) {
    const double share = others == 0 ? 1 : findings.conditions.empty() ? 0.5 : 0.5 / others;
    const auto frames =
        std::max<uint64_t>(bench::kInputKinds, std::llround(share * arguments.seconds * rate_hz));
    try {
      courtesy.check();
      const std::string label = fmt::format("{}, condition {} of {}", condition.name,
                                            findings.conditions.size() + 1, conditions.size());
      bench::DryRun dry_run = run_under(condition, settings, engine, frames, ranks, label);
      print_finding(findings,
                    findings.conditions.emplace_back(finding_of(condition, std::move(dry_run), share)));
    } catch (const std::runtime_error& error) {
      if (findings.conditions.empty()) throw;
      findings.trouble = fmt::format("under {}: {}", condition.name, error.what());
      log_fatal(*findings.trouble);
      break;
    }
  }
  replace_text_file(arguments.out, page_of(findings));
  print_remedies(findings);
  fmt::print("{}: see {}\n", findings.passed() ? "PASS" : "FAIL", printable(arguments.out));
  return findings.passed() ? 0 : 1;
}

}  // namespace
}  // namespace qualify

void declare_qualify(Command& command) {
  auto arguments = std::make_shared<qualify::Arguments>();
  declare_config(command, arguments->config);
  command.required("--out", arguments->out, "The HTML report to write");
  command.option("--seconds", arguments->seconds, "The time to measure; half of it is on the quiet node");
  command.option("--against CONDITION", arguments->against,
                 "clipped, or aggressors as in bench, with commas; or none; default: all that suit the "
                 "engine, but loop");
  command.option("--require CONDITION", arguments->required,
                 "Those of them under which the deadline must be met too");
  std::vector<std::string_view> conditions{qualify::kClipped, "all", "none"};
  for (const bench::AggressorKind& kind : bench::aggressor_kinds()) conditions.push_back(kind.name);
  command.offer("--against", conditions);
  command.offer("--require", conditions);
  command.option("--miss-rate FRACTION", arguments->miss_rate,
                 "The miss rate that the run must exclude; by default no frame may miss");
  arguments->rule.declare_replace(command);
  command.flag("--force", arguments->beside_running_loop,
               "Go on beside a running loop, which may then miss frames");
  restrict_keys(command, arguments->config,
                offline_key_use({"*.*.sync", "*.*.reuse", "*.*.max_age_s", "*.*.park"}));
  command.action([arguments] {
    bench::RankGrabbers grabbers;
    return run_as_rank(std::bind_front(qualify::run, std::cref(*arguments)), &grabbers);
  });
}

}  // namespace aortc
