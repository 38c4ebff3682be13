// `aortc bench` measures the loop's latency on standard shapes, and verifies its commands.
#include <spdlog/fmt/fmt.h>

#include "base/error.hpp"
#include "bench/input_trial.hpp"
#include "bench/law.hpp"
#include "bench/node/running_loops.hpp"
#include "bench/plan.hpp"
#include "bench/rank_cameras.hpp"
#include "bench/rank_launch.hpp"
#include "cli/command_line.hpp"
#include "cli/flag_checks.hpp"
#include "config/choices.hpp"

namespace aortc {
namespace bench {
namespace {

// Runs the trials one after another, since a GPU engine takes the whole card. The trials of one shape share
// its arrays.
void measure(const std::vector<Trial>& trials, bool swap, std::vector<Row>& rows) {
  for (auto trial = trials.begin(); trial != trials.end();) {
    const Shape* shape = trial->shape;
    std::optional<Progress> progress(std::in_place, fmt::format("{}, making the arrays", shape->name));
    const Workload workload(*shape, swap ? 2 : 1);
    std::map<bool, Reference> references;  // by whether they are for float16
    const auto reference_for = [&](const Trial& one) -> const Reference* {
      if (one.floor) return nullptr;
      const double gain = one.settings.number("controller.gain"),
                   leak = one.settings.number("controller.leak");
      return &references.try_emplace(one.float16(), workload, gain, leak, one.float16()).first->second;
    };
    for (; trial != trials.end() && trial->shape == shape; ++trial) {
      progress.emplace(
          fmt::format("{}, case {} of {}", shape->name, trial - trials.begin() + 1, trials.size()));
      if (trial->inputs) {
        std::ranges::move(run_input_trial(*trial, workload, *progress), std::back_inserter(rows));
      } else {
        rows.push_back({&*trial, run_trial(*trial, workload, reference_for(*trial), *progress)});
      }
    }
  }
}

int run(const Arguments& arguments) {
  if (!arguments.aggressors.empty()) prepare_to_share_gpu();
  const auto trials = plan_trials(arguments);
  if (!arguments.aggressors.empty()) RunningLoopGuard("--against", arguments.force).check();
  const Machine machine(static_cast<int>(trials.at(0).settings.integer("gpu.device")));
  const auto print = arguments.json ? print_json : print_tables;
  std::vector<Row> rows;
  try {
    measure(trials, arguments.swap, rows);
  } catch (...) {
    if (!rows.empty()) print(machine, rows);
    throw;
  }
  print(machine, rows);

  uint64_t wrong = 0;
  for (const Row& row : rows) wrong += row.figures.wrong;
  if (wrong == 0) return 0;
  throw std::runtime_error(fmt::format(
      "found {} wrong command(s), expected all within {:g} of the float64 reference", wrong, kTolerance));
}

int run_alone_or_as_rank(Arguments arguments) {
  const auto wanted = arguments.rank_count.empty()
                          ? 0
                          : static_cast<size_t>(parse_count("--ranks", arguments.rank_count, kMaxRanks));
  RankGrabbers grabbers;
  return run_as_rank(
      [&](ranks::Group* group) {
        const size_t launched = group != nullptr ? group->size() : 1;
        if (launched > 1 && wanted != launched)
          throw InputError("--ranks", "",
                           fmt::format("expected {}, which is how many were launched", launched));
        if (wanted > launched) restart_as_ranks(wanted);
        arguments.ranks = group;
        return run(arguments);
      },
      &grabbers);
}

void offer_words(Command& command) {
  using Words = std::vector<std::string_view>;
  Words transports, aggressors{"all"};
  for (const Transport& transport : kTransports) transports.push_back(transport.name);
  for (const AggressorKind& kind : aggressor_kinds()) aggressors.push_back(kind.name);
  command.offer("--shape", shape_names());
  command.offer("--engine", choices_of("engine"));
  command.offer("--launch", choices_of("gpu.launch"));
  command.offer("--residency", Words{"on", "off"});
  command.offer("--law", law_case_names());
  command.offer("--precision", choices_of("reconstructor.precision"));
  command.offer("--transport", transports);
  command.offer("--method", choices_of(kMethodKey));
  command.offer("--boxes", Words{"equal", "mixed"});
  command.offer("--against", aggressors);
}

}  // namespace
}  // namespace bench

void declare_bench(Command& command) {
  auto arguments = std::make_shared<bench::Arguments>();
  command.option("--shape", arguments->shapes,
                 "small, xao, elt, pyramid, mcao, laser or classic, or several with commas; default: the "
                 "first four. Mcao's matrix takes 1 GB");
  command.option("--engine", arguments->engines,
                 alternatives_text(choices_of("engine")) + ", or several; default: auto");
  command.option("--launch", arguments->launches,
                 "For the graph: while, tail, host or stream, or several; default: while");
  command.option(
      "--residency", arguments->residencies,
      "For the resident engine, whether the matrix stays on the chip: on, off or on,off; default: on");
  command.option("--law", arguments->laws,
                 alternatives_text(bench::law_case_names()) + ", or several; default: integrator");
  command.option("--precision", arguments->precisions, "float32 or float16, or both; default: float32");
  command.option(
      "--transport", arguments->transports,
      "memory (as from a frame grabber); or, end to end with another process, zmq, direct, mixed (direct "
      "against libzmq peers), shm or gige; or several; default: memory");
  command.option("--slices N", arguments->slices,
                 "The slices of a frame, spread over half a period, or several counts; default: 1");
  command.option("--frames N", arguments->frames,
                 fmt::format("The frames for each row, after a warm-up of {}; default: {}, {} with --inputs, "
                             "or 10 s with --swap",
                             bench::kWarmUpFrames, bench::kDefaultFrames, bench::kDefaultFramesPerInput));
  command.option("--rate HZ", arguments->rate_hz, "Frames a second, in place of the shape's own rate");
  command.option("--set", arguments->assignments, "A value for every case, such as cpu.threads=4");
  command.flag("--swap", arguments->swap, "Run each case again, replacing the matrix once a second");
  command.option("--record DIR", arguments->record_in,
                 "Run each case again, while aortc record writes to a temporary folder in this one");
  command.flag("--floor", arguments->floor,
               "Also pass the same bytes over each transport with no arithmetic");
  command.flag("--inputs", arguments->inputs,
               "Time dark, saturated, noisy, half-lit, denormal, non-finite and clipping frames in turn");
  command.option("--method", arguments->methods,
                 fmt::format("With --inputs: {}, or several; default: all",
                             alternatives_text(choices_of(bench::kMethodKey))));
  command.option("--boxes SIZES", arguments->boxes,
                 "With --inputs: equal or mixed sizes, or both; default: equal");
  command.option("--against AGGRESSOR", arguments->aggressors,
                 fmt::format("Run each case again beside each of: {}; or all", bench::aggressor_names()));
  command.flag("--force", arguments->force,
               "Go on with --against beside a running loop, which may then miss frames");
  command.only_if(
      {"--force"}, [arguments] { return !arguments->aggressors.empty(); }, "with --against");
  command.option("--ranks N", arguments->rank_count,
                 "Share the loop among so many ranks of an MPI job, and also time bare MPI; default: 1");
  command.only_if(
      {"--transport", "--residency", "--record", "--floor", "--inputs", "--against"},
      [arguments] { return arguments->rank_count.empty() || arguments->rank_count == "1"; }, "with one rank");
  command.flag("--json", arguments->json, "Print a list of rows as JSON; a time that never came is null");
  auto disturbed = std::make_shared<std::string>();
  command.only_if(
      command.flags(), [disturbed] { return disturbed->empty(); }, "without --disturb-gpu");
  command.option("--disturb-gpu DEVICE", *disturbed,
                 "Do nothing but keep the GPU of this number busy, until a signal");
  bench::offer_words(command);
  command.action([arguments, disturbed] {
    if (disturbed->empty()) return bench::run_alone_or_as_rank(*arguments);
    Settings settings;
    settings.set("gpu.device", parse_assignment("gpu.device=" + *disturbed, "--disturb-gpu").at(0).second,
                 "--disturb-gpu");
    return bench::disturb_gpu(static_cast<int>(settings.integer("gpu.device")));
  });
}

}  // namespace aortc
