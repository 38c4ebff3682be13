#include "calibration/response/step_traces.hpp"

#include <cmath>

namespace aortc::calibration::response {
namespace {

constexpr double kSignificantErrors = 4;
constexpr double kSettledWithin = 0.005;
constexpr int kLeastTraces = 4;

// Sums for one lag, over the traces in which that frame was not lost.
struct LagSums {
  double shown = 0, plateau = 0;
  int traces = 0;

  double ratio() const { return shown / plateau; }
};

std::vector<LagSums> sums_of(const std::vector<StepTrace>& traces) {
  std::vector<LagSums> sums(traces[0].shown.size());
  for (const StepTrace& trace : traces) {
    for (size_t lag = 0; lag < sums.size(); ++lag) {
      if (std::isnan(trace.shown[lag])) continue;
      sums[lag].shown += trace.shown[lag];
      sums[lag].plateau += trace.plateau;
      ++sums[lag].traces;
    }
  }
  return sums;
}

// The standard error of the sum of the ratios from `first` to `last`. Each whole trace counts as one sample,
// because turbulence and drift are correlated between successive frames.
double error_of_sum(const std::vector<StepTrace>& traces, const std::vector<LagSums>& sums, size_t first,
                    size_t last) {
  double squares = 0;
  for (const StepTrace& trace : traces) {
    double pull = 0;
    for (size_t lag = first; lag <= last; ++lag) {
      if (std::isnan(trace.shown[lag])) continue;
      pull += (trace.shown[lag] - sums[lag].ratio() * trace.plateau) / sums[lag].plateau;
    }
    squares += pull * pull;
  }
  return std::sqrt(squares * static_cast<double>(traces.size()) / static_cast<double>(traces.size() - 1));
}

// Rising and falling steps differ in size if the slopes after a step really show an earlier step.
bool rises_match_falls(const std::vector<StepTrace>& traces) {
  const auto rises = static_cast<double>(std::ranges::count(traces, true, &StepTrace::rising));
  const double falls = static_cast<double>(traces.size()) - rises;
  double rise = 0, fall = 0;
  for (const StepTrace& trace : traces)
    (trace.rising ? rise : fall) += trace.plateau / (trace.rising ? rises : falls);
  return std::min(rise, fall) > std::max(rise, fall) / 2;
}

}  // namespace

bool steps_are_seen(const std::vector<StepTrace>& traces) {
  if (traces.size() < kLeastTraces) return false;
  const auto count = static_cast<double>(traces.size());
  double mean = 0, squares = 0;
  for (const StepTrace& trace : traces) mean += trace.plateau / count;
  for (const StepTrace& trace : traces) squares += (trace.plateau - mean) * (trace.plateau - mean);
  return mean > kSignificantErrors * std::sqrt(squares / (count - 1) / count);
}

std::optional<StepResponse> combine_traces(const std::vector<StepTrace>& traces) {
  if (!steps_are_seen(traces) || !rises_match_falls(traces)) return std::nullopt;
  const std::vector<LagSums> sums = sums_of(traces);
  StepResponse response{.steps = static_cast<int64_t>(traces.size())};
  for (const LagSums& sum : sums) {
    if (sum.traces < kLeastTraces || !(sum.plateau > 0)) return std::nullopt;
    response.shown.push_back(sum.ratio());
  }
  const std::vector<double>& shown = response.shown;
  std::vector<double> errors(shown.size());
  double mean_error = 0;  // a floor for the errors, since traces can agree by chance at one lag
  for (size_t lag = 0; lag < shown.size(); ++lag) {
    errors[lag] = error_of_sum(traces, sums, lag, lag);
    mean_error += errors[lag] / static_cast<double>(shown.size());
  }
  const auto differs = [&](size_t lag, double level) {
    return std::abs(shown[lag] - level) >
           std::max(kSettledWithin, kSignificantErrors * std::max(errors[lag], mean_error));
  };

  // Frames outside the rise would add only noise. The first frame shows nothing, and the last ones all.
  const auto half_way = static_cast<size_t>(
      std::ranges::find_if(shown, [](double part) { return part >= 0.5; }) - shown.begin());
  size_t first = half_way - 1, settled = half_way;
  while (first > 0 && differs(first, 0)) --first;
  for (size_t lag = half_way; lag < shown.size(); ++lag) {
    if (differs(lag, 1)) settled = lag + 1;
  }
  if (settled > shown.size() / 2) return std::nullopt;

  response.delay_frames = static_cast<double>(first);
  for (size_t lag = first; lag <= settled; ++lag) response.delay_frames += 1 - shown[lag];
  response.error_frames = error_of_sum(traces, sums, first, settled);
  response.settling_frames =
      std::max<int64_t>(static_cast<int64_t>(settled), std::ceil(response.delay_frames - kSettledWithin));
  return response;
}

}  // namespace aortc::calibration::response
