#include "adapt/sky/spectra.hpp"

#include <bit>
#include <complex>
#include <numbers>
#include <unsupported/Eigen/FFT>

#include "adapt/sky/series.hpp"
#include "base/quantile.hpp"

namespace aortc::adapt {
namespace {

constexpr size_t kShortestSegment = 32, kLongestSegment = 4096;
constexpr double kNoiseBandShare = 0.35;
constexpr double kLineOverNoise = 10;  // times the band's median

}  // namespace

std::optional<Segments> Segments::within(std::span<const Run> runs) {
  size_t total = 0;
  for (const Run& run : runs) total += run.frames;
  // The allowance keeps a block of 2,048 frames at segments of 1,024 although it has lost its lead.
  const size_t longest = std::min(std::bit_floor(total * 9 / 16), kLongestSegment);
  for (size_t frames = longest; frames >= kShortestSegment; frames /= 2) {
    Segments segments{.frames = frames};
    size_t covered = 0;
    for (const Run& run : runs) {
      if (run.frames < frames) continue;
      covered += run.frames;
      const size_t spare = run.frames - frames;
      const size_t steps = (2 * spare + frames / 2) / frames;
      for (size_t step = 0; step <= steps; ++step)
        segments.firsts.push_back(run.first + (steps > 0 ? spare * step / steps : spare / 2));
    }
    if (segments.firsts.size() >= 3 && 2 * covered >= total) return segments;
  }
  return std::nullopt;
}

Eigen::MatrixXf power_spectra(const Eigen::MatrixXf& series, const Segments& segments) {
  const auto frames = static_cast<Eigen::Index>(segments.frames);
  const Eigen::ArrayXf hann =
      (Eigen::ArrayXf::LinSpaced(frames, 0, frames - 1) * (std::numbers::pi_v<float> / frames))
          .sin()
          .square();
  Eigen::FFT<float> fft;
  fft.SetFlag(Eigen::FFT<float>::HalfSpectrum);
  Eigen::ArrayXf windowed(frames);
  Eigen::ArrayXcf transform(frames / 2 + 1);
  Eigen::MatrixXf spectra = Eigen::MatrixXf::Zero(transform.size(), series.cols());
  for (Eigen::Index column = 0; column < series.cols(); ++column) {
    for (const size_t first : segments.firsts) {
      const auto values = series.col(column).segment(first, frames).array();
      windowed = (values - values.mean()) * hann;
      fft.fwd(transform.data(), windowed.data(), frames);
      spectra.col(column).array() += transform.abs2();
    }
  }
  spectra *= 2 / (hann.square().sum() * static_cast<float>(segments.frames * segments.firsts.size()));
  spectra.row(0) /= 2;
  spectra.row(frames / 2) /= 2;
  return spectra;
}

double white_noise_of(const Eigen::Ref<const Eigen::VectorXf>& spectrum) {
  const Eigen::Index bins = spectrum.size() - 1;
  const auto width = static_cast<Eigen::Index>(kNoiseBandShare * static_cast<double>(bins));
  const auto band = spectrum.segment(bins - width, width);
  const double highest = kLineOverNoise * median(band);
  double sum = 0, count = 0;
  for (const double variance : band) {
    if (variance > highest) continue;
    sum += variance;
    ++count;
  }
  return sum / count * static_cast<double>(bins);
}

}  // namespace aortc::adapt
