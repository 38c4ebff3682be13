#include "calibration/geometry/boxes.hpp"

#include <spdlog/fmt/fmt.h>

#include <cmath>
#include <numbers>

#include "calibration/common/step.hpp"
#include "cli/progress.hpp"
#include "formats/box_table.hpp"

namespace aortc::calibration {
namespace {

constexpr double kFinestSigmaPx = 0.7;

struct Candidate {
  Lattice lattice;
  Spots spots;
  double score = 0;  // the spots, marked down for peaks that are off the lattice
};

Candidate candidate_at(const Image& image, double sigma_px) {
  const auto peaks = strong_peaks(find_peaks(image, sigma_px));
  const auto lattice = find_lattice(peaks);
  if (!lattice) return {};
  Candidate candidate{*lattice, spots_on(*lattice, peaks)};
  const auto count = static_cast<double>(candidate.spots.size());
  candidate.score = count * count / static_cast<double>(peaks.size());
  return candidate;
}

// The size of the spots is unknown, so every size is tried.
Candidate best_candidate(const Image& image) {
  std::vector<double> sigmas_px{kFinestSigmaPx};
  while (sigmas_px.back() * 24 < std::min(image.width, image.height))
    sigmas_px.push_back(sigmas_px.back() * std::numbers::sqrt2);
  Progress progress("spots", sigmas_px.size());
  Candidate best;
  for (const double sigma_px : sigmas_px) {
    if (Candidate next = candidate_at(image, sigma_px); next.score > best.score) best = std::move(next);
    progress.advance();
  }
  return best;
}

// A spot's flux above the local background, which is the median of a ring half way to the next spots.
double flux_at(const Image& image, Point centre, double pitch_px) {
  const double inner_px = std::max(1.5, 0.35 * pitch_px);
  const double outer_px = std::max(inner_px + 1, 0.55 * pitch_px);
  const int reach = static_cast<int>(outer_px) + 1;
  const int middle_x = static_cast<int>(std::lround(centre.real()));
  const int middle_y = static_cast<int>(std::lround(centre.imag()));
  double sum = 0, count = 0;
  std::vector<float> ring;
  for (int y = middle_y - reach; y <= middle_y + reach; ++y) {
    for (int x = middle_x - reach; x <= middle_x + reach; ++x) {
      const double square = std::norm(Point(x, y) - centre);
      if (!image.holds(x, y) || square > outer_px * outer_px) continue;
      if (square > inner_px * inner_px) {
        ring.push_back(image.at(x, y));
      } else {
        sum += image.at(x, y);
        ++count;
      }
    }
  }
  return sum - count * median(ring);
}

// A height that noise peaks almost never reach, estimated from the peaks between the spots.
double noise_ceiling(const std::vector<Peak>& peaks, const Lattice& lattice, const Spots& spots) {
  constexpr size_t kFewestNoisePeaks = 30;
  std::vector<double> heights;
  for (const Peak& peak : peaks) {
    const auto spot = spots.find(lattice.nearest(peak.at));
    if (spot == spots.end() || spot->second.at != peak.at) heights.push_back(peak.height);
  }
  return heights.size() < kFewestNoisePeaks ? 0 : 4 * median(heights);
}

bool has_neighbour(const Spots& spots, Node node) {
  for (const int row : {node.row - 1, node.row, node.row + 1}) {
    for (const int column : {node.column - 1, node.column, node.column + 1}) {
      if (Node{row, column} != node && spots.contains({row, column})) return true;
    }
  }
  return false;
}

// Checks every lattice node for a spot, since the lattice search used only the strong ones.
Spots lit_spots(const Image& image, const Candidate& candidate, double min_light,
                std::vector<Point>& left_out) {
  const double pitch_px = candidate.lattice.pitch_px();
  const std::vector<Peak> peaks = find_peaks(image, std::max(kFinestSigmaPx, pitch_px / 10));
  const Spots spots = spots_on(candidate.lattice, peaks);
  std::vector<double> fluxes, heights;
  for (const auto& [node, peak] : spots) {
    if (!candidate.spots.contains(node)) continue;
    fluxes.push_back(flux_at(image, peak.at, pitch_px));
    heights.push_back(peak.height);
  }
  const double least_flux = min_light * median(fluxes);
  const double usual_height = median(heights);
  // A streak of diffracted light has flux, but hardly a peak.
  const double least_height = std::clamp(noise_ceiling(peaks, candidate.lattice, spots),
                                         min_light / 3 * usual_height, usual_height / 2);
  Spots bright, lit;
  for (const auto& [node, peak] : spots) {
    if (peak.height >= least_height && flux_at(image, peak.at, pitch_px) >= least_flux) bright[node] = peak;
  }
  for (const auto& [node, peak] : spots) {
    // A peak with no bright neighbour is a blemish that happens to lie near a node.
    if (peak.height < least_height || !has_neighbour(bright, node)) continue;
    if (bright.contains(node)) {
      lit[node] = peak;
    } else {
      left_out.push_back(peak.at);
    }
  }
  // A lenslet whose spot is bright but out of reach gets no box either, and the user must hear of it.
  Spots strays;
  for (const Peak& peak : peaks) {
    const Node node = candidate.lattice.nearest(peak.at);
    const auto own = spots.find(node);
    const bool is_counted = own != spots.end() && own->second.height >= least_height;
    if (is_counted || peak.height < usual_height / 2 || !has_neighbour(bright, node)) continue;
    if (strays.try_emplace(node, peak).second) left_out.push_back(peak.at);
  }
  return lit;
}

// The spots of partly lit lenslets lie off their nodes, and should not bend the lattice.
Lattice refit_without_outliers(const Lattice& lattice, Spots spots) {
  std::vector<double> distances_px;
  for (const auto& [node, peak] : spots) distances_px.push_back(std::abs(peak.at - lattice.position(node)));
  const double farthest_px = 2.5 * median(distances_px);
  std::erase_if(spots, [&](const auto& spot) {
    return std::abs(spot.second.at - lattice.position(spot.first)) > farthest_px;
  });
  return fit_lattice(spots, lattice.hexagonal).value_or(lattice);
}

// The largest side at which boxes do not overlap. The margin allows for a pitch of whole pixels that was
// measured a little short.
int box_side_px(const Lattice& lattice) {
  const auto apart = [](Point step) { return std::max(std::abs(step.real()), std::abs(step.imag())); };
  return static_cast<int>(
      std::min({apart(lattice.across), apart(lattice.down), apart(lattice.down - lattice.across)}) + 0.05);
}

// A box that overhangs the frame by one pixel is moved in. One that overhangs by more is trimmed equally on
// both sides, so that it stays centred.
void fit_into_frame(int& start, int& length, int frame_length) {
  const int excess = std::max({0, -start, start + length - frame_length});
  if (excess == 1 && length <= frame_length) {
    start = std::clamp(start, 0, frame_length - length);
  } else {
    start += excess;
    length -= 2 * excess;
  }
}

void place_boxes(const Image& image, const Spots& spots, FoundBoxes& found) {
  const int side = found.side_px;
  std::vector<double> lefts, tops;
  for (const auto& [node, peak] : spots) {
    lefts.push_back(found.lattice.position(node).real() - (side - 1) / 2.0);
    tops.push_back(found.lattice.position(node).imag() - (side - 1) / 2.0);
  }
  constexpr double kWholePitch = 0.7;
  const std::vector<int> x0 = rounded_alike(lefts, kWholePitch);
  const std::vector<int> y0 = rounded_alike(tops, kWholePitch);
  size_t at = 0;
  for (const auto& [node, peak] : spots) {
    Window box{x0[at], y0[at], side, side};
    ++at;
    fit_into_frame(box.x0, box.width, image.width);
    fit_into_frame(box.y0, box.height, image.height);
    const int shorter = std::min(box.width, box.height);
    if (shorter < side && shorter < std::max(4, side / 3)) {
      found.left_out.push_back(peak.at);
      continue;
    }
    found.trimmed += shorter < side ? 1 : 0;
    found.boxes.push_back(box);
  }
}

// The fraction of the spots whose brightest pixel was taken for a hot one.
double fraction_lowered(const Spots& spots, const Image& image, const Image& cleaned) {
  const auto is_lowered = [&](const auto& spot) {
    const int x = static_cast<int>(std::lround(spot.second.at.real()));
    const int y = static_cast<int>(std::lround(spot.second.at.imag()));
    return image.holds(x, y) && cleaned.at(x, y) < image.at(x, y);
  };
  return static_cast<double>(std::ranges::count_if(spots, is_lowered)) / static_cast<double>(spots.size());
}

}  // namespace

FoundBoxes find_boxes(const Image& image, double min_light) {
  const Image cleaned = without_hot_pixels(image);
  Candidate best = best_candidate(cleaned);
  // Spots of about one pixel look like hot pixels, except that they lie on a lattice.
  Candidate sharp = candidate_at(image, kFinestSigmaPx);
  const bool spots_are_sharp =
      sharp.score > 1.05 * best.score ||
      (sharp.score > best.score && fraction_lowered(sharp.spots, image, cleaned) > 0.2);
  if (spots_are_sharp) best = std::move(sharp);
  if (best.spots.empty()) throw NoPattern("no lattice of spots");

  FoundBoxes found;
  const Spots spots = lit_spots(spots_are_sharp ? image : cleaned, best, min_light, found.left_out);
  found.lattice = refit_without_outliers(best.lattice, spots);
  found.scatter_px = scatter_px(found.lattice, spots);
  found.side_px = box_side_px(found.lattice);
  place_boxes(image, spots, found);
  if (found.boxes.empty()) throw NoPattern("no whole spot that is bright enough");
  if (found.boxes.size() > kMaxBoxes)
    throw NoPattern(fmt::format("{} spots, over the limit of {}", found.boxes.size(), kMaxBoxes));
  return found;
}

}  // namespace aortc::calibration
