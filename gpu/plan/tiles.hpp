#pragma once

#include <functional>
#include <span>
#include <vector>

#include "gpu/plan/plan.hpp"

namespace aortc::resident {

// Where tiles go. They are written into `piece`, and send() copies its first bytes to a word of the bank.
struct TileSink {
  std::span<std::byte> piece;
  std::function<void(size_t first_word, size_t bytes)> send;
};

// Fills a bank with all the matrices, as the plan's tiles. Returns the scales that the tables need with them.
std::vector<float> cut_tiles(const Parameters& parameters, const Plan& plan, const TileSink& sink);

}  // namespace aortc::resident
