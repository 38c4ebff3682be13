#include "ranks/plan/rank_plan.hpp"

#include <spdlog/fmt/fmt.h>

#include <cmath>
#include <numeric>

#include "base/disk_array.hpp"
#include "base/error.hpp"
#include "config/choices.hpp"

namespace aortc::ranks {
namespace {

constexpr const char* kSharesKey = "ranks.shares";

std::vector<size_t> sensors_that_are(const Settings& settings, bool async) {
  std::vector<size_t> places;
  for (size_t at = 0; const std::string& name : settings.names("sensors")) {
    if ((settings.text("sensors." + name + ".sync") == "async") == async) places.push_back(at);
    ++at;
  }
  return places;
}

Split split_of(const Settings& settings, size_t ranks) {
  const std::string split = settings.text("ranks.split");
  const bool suits_sensors = sensors_that_are(settings, /*async=*/false).size() >= ranks;
  return split == "sensors" || (split == "auto" && suits_sensors) ? Split::sensors : Split::rows;
}

// Cuts so many items into a range for each rank, by the shares. Each gets one while they last.
std::vector<Range> dealt(const Settings& settings, size_t items, size_t ranks) {
  std::vector<double> shares =
      settings.has(kSharesKey) ? settings.numbers(kSharesKey) : std::vector<double>();
  shares.resize(ranks, 1);
  const double total = std::reduce(shares.begin(), shares.end());
  std::vector<Range> ranges;
  double so_far = 0;
  for (size_t rank = 0, first = 0; rank < ranks; ++rank) {
    so_far += shares[rank];
    const auto fair_end = static_cast<size_t>(std::lround(so_far / total * static_cast<double>(items)));
    const size_t latest_end = items - std::min(items, ranks - 1 - rank);
    const size_t end = std::min(std::max(std::min(fair_end, latest_end), first + 1), items);
    ranges.push_back({first, end - first});
    first = end;
  }
  return ranges;
}

std::vector<std::vector<size_t>> deal_cameras(const Settings& settings, Split split, size_t ranks) {
  if (split == Split::rows) {
    std::vector<size_t> all(settings.names("sensors").size());
    std::iota(all.begin(), all.end(), 0);
    return std::vector(ranks, all);
  }
  const std::vector<size_t> paced = sensors_that_are(settings, /*async=*/false);
  std::vector<std::vector<size_t>> cameras;
  for (const auto [first, count] : dealt(settings, paced.size(), ranks))
    cameras.emplace_back(paced.data() + first, paced.data() + first + count);
  // An async sensor joins whichever frame comes next, and only rank 0 knows which that is.
  std::ranges::copy(sensors_that_are(settings, /*async=*/true), std::back_inserter(cameras[0]));
  std::ranges::sort(cameras[0]);
  return cameras;
}

void require_one_for_each_rank(const Settings& settings, const char* key, size_t found, size_t ranks) {
  if (found != ranks)
    settings.fail(key, fmt::format("found {} entries, expected one for each of the {} ranks", found, ranks));
}

}  // namespace

size_t Share::column_count() const {
  size_t count = 0;
  for (const Range& range : columns) count += range.count;
  return count;
}

RankPlan::RankPlan(const Settings& settings, const Parameters& parameters, size_t ranks)
    : split(split_of(settings, ranks)), cameras(deal_cameras(settings, split, ranks)) {
  const size_t rows = parameters.control.rows();
  const size_t feedback = parameters.can_close() ? parameters.control.columns() - parameters.slopes() : 0;
  const std::vector<Range> bands = dealt(settings, rows, ranks);
  for (size_t rank = 0; rank < ranks; ++rank) {
    Share share{.sensors = cameras[rank], .rows = split == Split::rows ? bands[rank] : Range{0, rows}};
    if (split == Split::rows && rank > 0 && share.rows.count == 0) share.sensors.clear();
    for (const size_t at : share.sensors)
      share.columns.push_back({parameters.sensors[at].layout.first_x, parameters.sensors[at].slopes()});
    if (!share.sensors.empty() && (split == Split::rows || rank == 0)) share.feedback = feedback;
    share.columns.push_back({parameters.slopes(), share.feedback});
    if (share.block_values() == 0) share = {.sensors = share.sensors};
    shares.push_back(std::move(share));
  }
}

void check_ranks(const Settings& settings, size_t ranks) {
  if (ranks > kMaxRanks)
    throw InputError("", "", fmt::format("found {} ranks, expected at most {}", ranks, kMaxRanks));
  if (settings.has(kSharesKey))
    require_one_for_each_rank(settings, kSharesKey, settings.numbers(kSharesKey).size(), ranks);
  if (settings.has("ranks.engines")) {
    const auto engines = settings.texts("ranks.engines");
    require_one_for_each_rank(settings, "ranks.engines", engines.size(), ranks);
    for (const std::string& engine : engines) {
      if (std::ranges::count(choices_of("engine"), engine) > 0) continue;
      settings.fail("ranks.engines", fmt::format("found {}, expected {}", excerpt(engine),
                                                 alternatives_text(choices_of("engine"))));
    }
  }
  settings.refuse_if_given("tuning", "one rank, since it is for the whole matrix");
  const size_t paced = sensors_that_are(settings, /*async=*/false).size();
  const std::vector<size_t> async = sensors_that_are(settings, /*async=*/true);
  if (split_of(settings, ranks) == Split::sensors) {
    if (paced >= ranks) return;
    settings.fail("ranks.split",
                  fmt::format("found sensors with {} ranks, expected rows, or no more ranks than "
                              "the {} sensor(s) that are not async",
                              ranks, paced));
  }
  if (!async.empty()) {
    settings.fail("sensors." + settings.names("sensors")[async[0]] + ".sync",
                  "found async, expected it only with ranks.split: sensors, since ranks that share the rows "
                  "could take different frames of it");
  }
}

void check_change(const Parameters& before, const Parameters& after, size_t ranks) {
  const Settings& settings = *after.compiled_from;
  check_ranks(settings, ranks);
  if (RankPlan(*before.compiled_from, before, ranks).cameras == RankPlan(settings, after, ranks).cameras)
    return;
  settings.fail("sensors",
                "found a change of sync that moves a camera to another rank, which takes a restart");
}

void read_block(const Array& matrix, const Share& share, size_t piece_values,
                const std::function<void(std::span<const float>)>& take) {
  std::vector<float> piece;
  piece.reserve(piece_values);
  const size_t width = share.rows.count > 0 ? matrix.shape[1] : 0;
  PageRelease pages(matrix);
  for (size_t row = share.rows.first; row < share.rows.first + share.rows.count; ++row) {
    for (const auto [first, count] : share.columns) {
      for (auto values = matrix.values.subspan(row * width + first, count); !values.empty();) {
        const size_t taken = std::min(values.size(), piece_values - piece.size());
        piece.insert(piece.end(), values.data(), values.data() + taken);
        values = values.subspan(taken);
        if (piece.size() < piece_values) continue;
        take(piece);
        piece.clear();
      }
    }
    pages.note_read(width);
  }
  if (!piece.empty()) take(piece);
}

}  // namespace aortc::ranks
