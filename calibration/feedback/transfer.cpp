// `aortc calibrate transfer`: measures the rejection of the closed loop, and compares it with theory.
#include <spdlog/fmt/fmt.h>
#include <spdlog/spdlog.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <numbers>

#include "base/error.hpp"
#include "calibration/common/step.hpp"
#include "calibration/feedback/closed_stream.hpp"
#include "calibration/feedback/rejection.hpp"
#include "cli/curve_text.hpp"
#include "pipeline/control/control_law.hpp"

namespace aortc::calibration::feedback {
namespace {

struct TransferArguments {
  LiveLoopArguments link;
  ProbePlan plan;
  OutputArguments output{"transfer.fits"};
  std::string shape_file;
  int64_t mode = -1;
  double delay_frames = 0;
};

// The model to compare with: the configured law and the fitted or given delay, at an optical gain of 1.
struct Theory {
  Law law;
  PlantFit fit;

  Plant plant() const { return {.delay_frames = fit.plant.delay_frames}; }
};

double decibels(Complex value) { return 20 * std::log10(std::abs(value)); }
double degrees(Complex value) { return std::arg(value) * 180 / std::numbers::pi; }
double error_db(const Rejection& point) { return decibels(1 + point.error / std::abs(point.value)); }

Array curve_table(std::span<const Rejection> curve, const std::optional<Theory>& theory, double rate_hz) {
  std::vector<double> cells;
  for (const Rejection& direct : curve) {
    const auto sensed = theory ? seen_by_sensor(direct, theory->law, theory->fit) : std::nullopt;
    const Rejection point = sensed.value_or(direct);
    cells.insert(cells.end(),
                 {point.frequency * rate_hz, decibels(point.value), degrees(point.value), error_db(point)});
    if (!theory) continue;
    const Complex expected = rejection_in_theory(theory->law, theory->plant(), point.frequency);
    cells.insert(cells.end(), {decibels(expected), degrees(expected), sensed ? 1.0 : 0.0});
  }
  return Array::from({curve.size(), cells.size() / curve.size()}, {cells.begin(), cells.end()});
}

FitsCards measurement_cards(const TransferArguments& arguments, const Probe& probe,
                            const MeasuredRejection& measured, const Margins& margins, double rate_hz) {
  const std::string zonal_shape = arguments.shape_file.empty() ? "equal slopes" : arguments.shape_file;
  return {probe.mode ? FitsCard{"MODE", static_cast<int64_t>(*probe.mode), "that was probed, from 0"}
                     : FitsCard{"SHAPE", zonal_shape, "that was probed"},
          {"AMPLITUD", measured.amplitude, "the probe's peak, in command units"},
          {"PERIOD", arguments.plan.period_frames, "of the probe, in frames"},
          {"FRAMES", arguments.plan.frames, "that were used"},
          {"MISSED", static_cast<int64_t>(measured.missed_frames), "frames"},
          {"LIMITED", static_cast<int64_t>(measured.limited_frames), "frames in which a limit acted"},
          {"RATE", rate_hz, "Hz"},
          {"BANDWID", margins.bandwidth * rate_hz, "Hz, where rejection reaches 0 dB"},
          {"GMARGIN", margins.gain_db, "gain margin, dB"},
          {"PMARGIN", margins.phase_deg, "phase margin, degrees"},
          {"COLUMN0", "frequency", "Hz"},
          {"COLUMN1", "measured rejection", "dB"},
          {"COLUMN2", "measured phase", "degrees"},
          {"COLUMN3", "error of the measured rejection", "dB"}};
}

FitsCards theory_cards(const Theory& theory, const Margins& margins, bool delay_given, double rate_hz) {
  return {{"COLUMN4", "rejection in theory", "dB"},
          {"COLUMN5", "phase in theory", "degrees"},
          {"COLUMN6", "from the sensor", "1 where the measurement rests on the fit"},
          {"DELAY", theory.fit.plant.delay_frames, delay_given ? "frames, as given" : "frames, as fitted"},
          {"OPTGAIN", theory.fit.plant.optical_gain, "as fitted; theory takes 1"},
          {"TBANDWID", margins.bandwidth * rate_hz, "Hz, in theory"},
          {"TGMARGIN", margins.gain_db, "dB, in theory"},
          {"TPMARGIN", margins.phase_deg, "degrees, in theory"}};
}

std::string margins_text(const Margins& measured, const std::optional<Margins>& expected, double rate_hz) {
  const auto pair = [&](double Margins::*figure, double scale, std::string_view unit) {
    const auto text = [&](const Margins& margins) {
      return std::isnan(margins.*figure) ? "none" : fmt::format("{:.1f} {}", margins.*figure * scale, unit);
    };
    return expected ? fmt::format("{} (theory {})", text(measured), text(*expected)) : text(measured);
  };
  return fmt::format("bandwidth {}, gain margin {}, phase margin {}",
                     pair(&Margins::bandwidth, rate_hz, "Hz"), pair(&Margins::gain_db, 1, "dB"),
                     pair(&Margins::phase_deg, 1, "deg"));
}

void warn_of_noise(const Array& table) {
  constexpr size_t kErrorColumn = 3;
  size_t noisy = 0;
  for (size_t at = kErrorColumn; at < table.values.size(); at += table.shape[1])
    noisy += table.values[at] > 1 ? 1 : 0;
  if (noisy > 0)
    spdlog::warn("{} of {} tones are uncertain by over 1 dB: try more --amplitude or --frames", noisy,
                 table.shape[0]);
}

// Only a terminal gets the picture, so that a script reads one line.
void draw_rejection(const Array& table, bool has_theory) {
  constexpr int kMostColumns = 100;
  constexpr int kMostRows = 24;
  constexpr int kRowsBelow = 3;  // for the summary, which may wrap, and the prompt
  if (isatty(STDOUT_FILENO) == 0) return;
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row == 0) size = {.ws_row = 24, .ws_col = 80};
  const auto column = [&](size_t first) {
    std::vector<double> values;
    for (size_t at = first; at < table.values.size(); at += table.shape[1])
      values.push_back(table.values[at]);
    return values;
  };
  std::vector<DecibelCurve> curves;
  if (has_theory) curves.push_back({.name = "theory", .mark = '.', .is_joined = true, .decibels = column(4)});
  curves.push_back({.name = "measured", .mark = '#', .is_joined = false, .decibels = column(1)});
  for (const std::string& line : draw_curves(column(0), curves, std::min<int>(size.ws_col, kMostColumns),
                                             std::min(size.ws_row - kRowsBelow, kMostRows)))
    fmt::print("{}\n", line);
}

int run_transfer(const TransferArguments& arguments) {
  arguments.plan.check();
  check_delay_flag(arguments.delay_frames);
  if (arguments.mode < -1)
    throw InputError("--mode", "", fmt::format("found {}, expected 0 or more", arguments.mode));
  arguments.output.check(arguments.link, {arguments.shape_file});
  const LiveLoop loop(arguments.link);
  if (configured_control_law(loop.settings()).is_plugin)
    throw InputError("", "controller.type",
                     "found plugin in the daemon, expected a law that is known to be linear");
  require_closed(loop);
  const double rate_hz = loop.settings().number("rate_hz");
  const Probe probe(loop.settings(),
                    arguments.mode < 0 ? std::nullopt : std::optional(static_cast<size_t>(arguments.mode)),
                    arguments.shape_file);

  const MeasuredRejection measured = measure_rejection(loop, probe, arguments.plan);
  const Margins margins = margins_of(measured.curve);
  FitsCards cards = measurement_cards(arguments, probe, measured, margins, rate_hz);
  cards.push_back({"LAW", loop.settings().text("controller.type"), "controller.type"});
  std::optional<Theory> theory;
  std::optional<Margins> expected;
  std::string plant_text = "no theory for this law";
  if (const auto law = configured_law(loop.settings(), probe.output, probe.outputs)) {
    const bool delay_given = arguments.delay_frames > 0;
    const PlantFit fit = fit_plant(measured.curve, *law, arguments.delay_frames);
    theory = Theory{*law, fit};
    expected = margins_of(curve_in_theory(*law, theory->plant()));
    std::ranges::move(theory_cards(*theory, *expected, delay_given, rate_hz), std::back_inserter(cards));
    plant_text = fmt::format("delay {:.2f}{} frames, optical gain {:.2f}", fit.plant.delay_frames,
                             delay_given ? "" : fmt::format(" +- {:.2f}", fit.delay_error_frames),
                             fit.plant.optical_gain);
  }
  const Array table = curve_table(measured.curve, theory, rate_hz);
  write_fits(arguments.output.out, table, provenance("transfer", std::move(cards)));
  draw_rejection(table, theory.has_value());
  warn_of_noise(table);
  fmt::print("{}: {}; {}; {} frames missed\n", printable(arguments.output.out),
             margins_text(margins, expected, rate_hz), plant_text, measured.missed_frames);
  return 0;
}

}  // namespace
}  // namespace aortc::calibration::feedback

namespace aortc::calibration {

void declare_transfer(Command& command) {
  const auto arguments = std::make_shared<feedback::TransferArguments>();
  declare_live_loop(command, arguments->link);
  arguments->output.declare(command);
  command.option("--mode", arguments->mode, "The mode to probe, from 0; -1 is the first that has a gain");
  command.option("--shape FILE", arguments->shape_file, "Without a basis: a file of the shape to probe");
  command.option("--amplitude", arguments->plan.amplitude,
                 "The probe's peak in command units; default: 2.5% of the stroke, if that fits");
  command.option("--period FRAMES", arguments->plan.period_frames,
                 "The probe's period in frames, a power of two");
  command.option("--frames", arguments->plan.frames, "The frames to measure over");
  command.option("--delay FRAMES", arguments->delay_frames,
                 "The delay in frames, for the theory; default: fitted");
  command.action([arguments] { return feedback::run_transfer(*arguments); });
}

}  // namespace aortc::calibration
