// Decides which sensors and which block of the matrix each rank has: see docs/timing.md.
#pragma once

#include <functional>
#include <vector>

#include "config/settings.hpp"
#include "pipeline/parameters/parameters.hpp"

namespace aortc::ranks {

enum class Split { sensors, rows };

struct Range {
  size_t first = 0, count = 0;
  bool operator==(const Range&) const = default;
};

// What one rank computes.
struct Share {
  size_t column_count() const;
  size_t block_values() const { return rows.count * column_count(); }
  bool operator==(const Share&) const = default;

  std::vector<size_t> sensors;  // places in the configuration, in rising order; empty if the rank is idle
  Range rows;                   // none if it has no block
  std::vector<Range> columns;   // of each of its sensors, and then any that are fed back
  size_t feedback = 0;          // the number of those
};

struct RankPlan {
  // It takes any settings. A rank for which nothing is left is idle.
  RankPlan(const Settings& settings, const Parameters& parameters, size_t ranks);
  bool operator==(const RankPlan&) const = default;

  Split split;
  std::vector<Share> shares;  // for each rank
  // For each rank, the sensors whose cameras it reads. An idle rank may have some.
  std::vector<std::vector<size_t>> cameras;
};

// Throws InputError if so many ranks cannot share this loop, or one of them could never have work.
void check_ranks(const Settings& settings, size_t ranks);

// Throws InputError if a live change would move a camera to another rank.
void check_change(const Parameters& before, const Parameters& after, size_t ranks);

// Copies a share's block, a piece at a time, so that no more of the matrix than that is ever in memory.
void read_block(const Array& matrix, const Share& share, size_t piece_values,
                const std::function<void(std::span<const float>)>& take);

}  // namespace aortc::ranks
