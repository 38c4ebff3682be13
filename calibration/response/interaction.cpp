// `aortc calibrate interaction`: measures the interaction matrix by poking actuators, patterns or modes.
#include <spdlog/fmt/fmt.h>

#include "base/error.hpp"
#include "calibration/common/step.hpp"
#include "calibration/matrix/array_file.hpp"
#include "calibration/response/columns.hpp"
#include "calibration/response/step_response.hpp"
#include "cli/flag_checks.hpp"
#include "pipeline/mirror/basis.hpp"

namespace aortc::calibration {
namespace {

using namespace response;

constexpr const char* kPseudoOpenLoopMatrix = "controller.pseudo_open_loop.interaction";
constexpr size_t kMostNamed = 40;
constexpr size_t kMostDeadCards = 9999;

struct InteractionArguments {
  LiveLoopArguments link;
  OutputArguments output{"interaction.fits"};
  std::string pattern, modes, mirror;
  AmplitudeArgument amplitude;
  FlatMirrorArgument flat;
  PushPullPlan plan;
  double delay_frames = 0;
};

struct MeasuredInteraction {
  Columns columns;  // numbered over all mirrors
  std::vector<MirrorParameters> mirrors;
  std::vector<Quality> qualities;  // of each mirror
  double delay_frames = 0;         // of the slowest
  int64_t wait_frames = 0;
  std::string basis_checksum;
};

void check_interaction_flags(InteractionArguments& arguments) {
  std::string& pattern = arguments.pattern;
  if (pattern.empty()) pattern = arguments.modes.empty() ? "hadamard" : "modes";
  if (pattern != "actuator" && pattern != "hadamard" && pattern != "modes")
    throw InputError("--pattern", "", "found " + excerpt(pattern) + ", expected actuator, hadamard or modes");
  if (pattern == "modes" && arguments.modes.empty())
    throw InputError("--modes", "", "found none, expected a file of (actuators, modes) for --pattern modes");
  if (pattern != "modes" && !arguments.modes.empty())
    throw InputError("--modes", "", "found it with --pattern " + pattern + ", expected --pattern modes");
  if (pattern == "modes" && !arguments.mirror.empty())
    throw InputError("--mirror", "", "found it with --modes, expected the modes to say which mirrors move");
  arguments.amplitude.check();
  check_count("--frames", arguments.plan.frames, 1, 10'000);
  check_count("--repeats", arguments.plan.repeats, 1, 10'000);
  check_range("--seconds", arguments.plan.seconds, 0, 1e6);
  check_range("--max-noise", arguments.plan.most_noise, 1e-4, 10);
  if (arguments.delay_frames != 0) check_range("--delay", arguments.delay_frames, 1, 1000);
  // One mirror's file lacks the others' columns, so it cannot take the place of the configured one.
  arguments.output.check(arguments.link, {arguments.modes},
                         arguments.mirror.empty() ? kPseudoOpenLoopMatrix : "");
}

void check_against_daemon(const InteractionArguments& arguments, const Settings& settings) {
  if (arguments.output.apply && !arguments.modes.empty() && settings.has(kPseudoOpenLoopMatrix))
    throw InputError("--apply", "", "found it with --modes, expected actuators for pseudo-open-loop control");
  for (const std::string& sensor : settings.names("sensors")) {
    if (arguments.delay_frames > 0 || !is_async(settings, sensor)) continue;
    throw InputError("--delay", "",
                     "found none, expected one that covers two exposures of the async sensor " + sensor);
  }
}

// Returns the mirrors to poke. With --modes, it also reads the modes into `basis`.
std::vector<MirrorParameters> chosen_mirrors(const InteractionArguments& arguments, const LiveLoop& loop,
                                             Array& basis) {
  auto mirrors = compile_mirrors(loop.settings());
  if (!arguments.mirror.empty()) {
    const std::string name = loop.one_of("mirrors", arguments.mirror, "--mirror");
    std::erase_if(mirrors, [&](const MirrorParameters& mirror) { return mirror.name != name; });
  }
  if (arguments.modes.empty()) return mirrors;
  basis = basis_from_file(arguments.modes, loop.settings());
  std::erase_if(mirrors, [&](const MirrorParameters& mirror) {
    const auto rows = basis.values.subspan(mirror.first * basis.shape[1], mirror.actuators * basis.shape[1]);
    return first_outside(rows, 0, 0) == rows.size();
  });
  if (mirrors.empty()) throw InputError(arguments.modes, "", "found only zeros, expected modes");
  return mirrors;
}

void add_columns(const Columns& part, Eigen::Index first, Columns& all) {
  all.values.middleRows(first, part.values.rows()) = part.values;
  for (const Eigen::Index at : part.dead) all.dead.push_back(first + at);
  for (const Eigen::Index at : part.left_out) all.left_out.push_back(first + at);
  all.poked += part.poked;
  all.reduced += part.reduced;
  all.signal_squares += part.signal_squares;
  all.noise_squares += part.noise_squares;
}

MeasuredInteraction measure_columns(const InteractionArguments& arguments, const LiveLoop& loop) {
  Array basis;
  MeasuredInteraction measured{.mirrors = chosen_mirrors(arguments, loop, basis),
                               .delay_frames = arguments.delay_frames,
                               .wait_frames = static_cast<int64_t>(std::ceil(arguments.delay_frames))};
  PokeDriver driver(loop, {"slopes"}, arguments.flat);
  const PokeHeadroom headroom(driver, arguments.amplitude);
  for (const MirrorParameters& mirror : measured.mirrors) {
    if (arguments.delay_frames > 0) break;
    const StepResponse response = measure_step_response(driver, headroom, mirror, {});
    measured.delay_frames = std::max(measured.delay_frames, response.delay_frames);
    measured.wait_frames = std::max(measured.wait_frames, response.settling_frames);
  }
  PushPullPlan plan = arguments.plan;
  plan.wait_frames = measured.wait_frames;
  plan.given_wait_frames = arguments.delay_frames > 0 ? plan.wait_frames : 0;
  if (!arguments.modes.empty()) {
    measured.basis_checksum = checksum_of(basis);
    measured.columns = measure_modes(driver, headroom, basis, plan);
    measured.qualities.assign(measured.mirrors.size(), measured.columns.quality);
    return measured;
  }
  for (const MirrorParameters& mirror : measured.mirrors) {
    const Columns part = measure_actuators(driver, headroom, mirror, arguments.pattern == "hadamard", plan);
    if (measured.columns.values.size() == 0)
      measured.columns.values.setZero(driver.rest().size(), driver.slopes());
    add_columns(part, static_cast<Eigen::Index>(mirror.first), measured.columns);
    measured.qualities.push_back(part.quality);
  }
  return measured;
}

void note_longer_wait(MeasuredInteraction& measured) {
  const int64_t wait_frames = std::ranges::max(measured.qualities, {}, &Quality::wait_frames).wait_frames;
  if (wait_frames == measured.wait_frames) return;
  fmt::print("--delay {:g} is too short for a poke to show whole, so it waited {} frames\n",
             measured.delay_frames, wait_frames);
  measured.wait_frames = wait_frames;
  measured.delay_frames = static_cast<double>(wait_frames);
}

Array transposed_array(const Rows& columns) {
  std::vector<float> values(static_cast<size_t>(columns.size()));
  Eigen::Map<Rows>(values.data(), columns.cols(), columns.rows()) = columns.transpose();
  return Array::from({static_cast<size_t>(columns.cols()), static_cast<size_t>(columns.rows())},
                     std::move(values));
}

// The rms noise as a fraction of the signal. It is NaN if the noise could not be estimated.
double relative_noise(const Columns& columns) {
  return columns.noise_squares > 0 ? std::sqrt(columns.noise_squares / columns.signal_squares) : NAN;
}

double amplitude_of(const InteractionArguments& arguments, const MeasuredInteraction& measured,
                    size_t mirror) {
  return arguments.amplitude.of(measured.mirrors[mirror]) * measured.qualities[mirror].scale;
}

FitsCards interaction_cards(const InteractionArguments& arguments, const MeasuredInteraction& measured) {
  const Columns& columns = measured.columns;
  FitsCards cards{
      {"PATTERN", arguments.pattern, "that was pushed and pulled"},
      {"FRAMES", arguments.plan.frames, "averaged in each push and pull"},
      {"REPEATS", std::ranges::min(measured.qualities, {}, &Quality::repeats).repeats,
       "of each pattern, at least"},
      {"DELAY", measured.delay_frames, arguments.delay_frames > 0 ? "frames, at most" : "frames, measured"},
      {"WAIT", measured.wait_frames, "frames before the slopes count"},
      {"NOISE", relative_noise(columns), "rms, as a fraction of the matrix"},
      {"NREDUCED", int64_t{columns.reduced}, "pokes that limits made smaller"},
      {"NLEFTOUT", int64_t{std::ssize(columns.left_out)}, "columns that were not poked"},
      {"NDEAD", int64_t{std::ssize(columns.dead)}, "columns that the slopes did not show"}};
  if (!arguments.modes.empty()) {
    cards.push_back({"BASIS", arguments.modes, "(actuators, modes)"});
    cards.push_back({"BASISSUM", measured.basis_checksum, "a checksum of its values"});
  }
  for (size_t at = 0; at < measured.mirrors.size(); ++at) {
    const MirrorParameters& mirror = measured.mirrors[at];
    cards.push_back({fmt::format("MIRROR{}", at + 1), mirror.name, "that was poked"});
    cards.push_back(
        {fmt::format("AMPLIT{}", at + 1), amplitude_of(arguments, measured, at), "in command units"});
    cards.push_back({fmt::format("NONLIN{}", at + 1), measured.qualities[at].nonlinearity,
                     "the error from nonlinearity, as a fraction"});
    cards.push_back({fmt::format("NOISE{}", at + 1), measured.qualities[at].noise, "as a fraction"});
    cards.push_back({fmt::format("FIRST{}", at + 1), static_cast<int64_t>(mirror.first),
                     "its first actuator, counted from 0"});
  }
  for (size_t at = 0; at < std::min(columns.dead.size(), kMostDeadCards); ++at)
    cards.push_back({fmt::format("DEAD{}", at + 1), int64_t{columns.dead[at]}, "a column, counted from 0"});
  return provenance("interaction", std::move(cards));
}

std::string counted_columns(std::span<const Eigen::Index> columns, std::string_view what) {
  if (columns.empty()) return fmt::format("0 {}", what);
  return fmt::format("{} {} ({}{})", columns.size(), what,
                     fmt::join(columns.first(std::min(columns.size(), kMostNamed)), " "),
                     columns.size() > kMostNamed ? " ..." : "");
}

void print_interaction(const InteractionArguments& arguments, const MeasuredInteraction& measured) {
  const Columns& columns = measured.columns;
  std::string line = fmt::format(
      "{}: {} slopes by {} {}, delay {:.2f} frames", printable(arguments.output.out), columns.values.cols(),
      columns.values.rows(), arguments.modes.empty() ? "actuators" : "modes", measured.delay_frames);
  if (const double noise = relative_noise(columns); std::isfinite(noise))
    line += fmt::format(", noise {:.2f}%", 100 * noise);
  line += ", " + counted_columns(columns.dead, "dead");
  if (!columns.left_out.empty()) line += ", " + counted_columns(columns.left_out, "not poked");
  if (columns.reduced > 0) line += fmt::format(", {} pokes reduced to fit the limits", columns.reduced);
  fmt::print("{}\n", line);
  for (size_t at = 0; at < measured.mirrors.size(); ++at) {
    const Quality& quality = measured.qualities[at];
    fmt::print("{}: amplitude {:.3g}, {}, {} repeats in {:.1f} s\n", measured.mirrors[at].name,
               amplitude_of(arguments, measured, at),
               std::isnan(quality.nonlinearity)
                   ? "too few drive counts to check the linearity"
                   : fmt::format("{:.1f}% from linear (at most {:.1f}%)", 100 * quality.nonlinearity,
                                 100 * quality.most_nonlinearity),
               quality.repeats, quality.seconds);
  }
}

// A mirror that was not poked keeps its columns.
void apply_interaction(const LiveLoop& loop, const MeasuredInteraction& measured) {
  if (!loop.settings().has(kPseudoOpenLoopMatrix)) {
    fmt::print(
        "Nothing was set: pseudo-open-loop control is not in use. Go on with `aortc calibrate matrix`\n");
    return;
  }
  const Rows& fresh = measured.columns.values;
  const Array old =
      loop.settings().matrix(kPseudoOpenLoopMatrix, fresh.cols(), fresh.rows(), "(slopes, actuators)");
  Rows merged = Eigen::Map<const Rows>(old.values.data(), fresh.cols(), fresh.rows()).transpose();
  for (const MirrorParameters& mirror : measured.mirrors)
    merged.middleRows(mirror.first, mirror.actuators) = fresh.middleRows(mirror.first, mirror.actuators);
  loop.set({{kPseudoOpenLoopMatrix, transposed_array(merged)}});
  fmt::print("Set {}\n", kPseudoOpenLoopMatrix);
}

int measure_interaction(InteractionArguments& arguments) {
  check_interaction_flags(arguments);
  const LiveLoop loop(arguments.link);
  check_against_daemon(arguments, loop.settings());
  MeasuredInteraction measured = measure_columns(arguments, loop);
  note_longer_wait(measured);
  if (measured.columns.dead.size() == measured.columns.poked)
    throw std::runtime_error(
        "the slopes show none of the pokes: check the light, and that the mirror is powered");
  write_fits(arguments.output.out, transposed_array(measured.columns.values),
             interaction_cards(arguments, measured));
  print_interaction(arguments, measured);
  if (arguments.output.apply) apply_interaction(loop, measured);
  return 0;
}

}  // namespace

void declare_interaction(Command& command) {
  auto arguments = std::make_shared<InteractionArguments>();
  declare_live_loop(command, arguments->link);
  arguments->output.declare(command, "the interaction matrix of pseudo-open-loop control");
  command.option("--pattern", arguments->pattern, "hadamard (the default), actuator or modes");
  command.option("--modes FILE", arguments->modes, "A file of (actuators, modes) to poke");
  command.option("--mirror", arguments->mirror, "Poke only this mirror, and leave the others' columns 0");
  arguments->amplitude.declare(command);
  arguments->flat.declare(command);
  command.option("--frames", arguments->plan.frames, "The frames to average in each push and each pull");
  command.option("--repeats", arguments->plan.repeats, "The fewest times to push and pull each pattern");
  command.option("--seconds", arguments->plan.seconds,
                 "How long to go on repeating a mirror's patterns while the noise is over 2%");
  command.option("--max-noise FRACTION", arguments->plan.most_noise,
                 "Fail if the noise is then over this fraction of the response");
  command.option("--delay FRAMES", arguments->delay_frames,
                 "The frames until a poke shows whole; 0 to measure them");
  command.action([arguments] { return measure_interaction(*arguments); });
}

}  // namespace aortc::calibration
