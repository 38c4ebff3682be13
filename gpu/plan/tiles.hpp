// Cuts the matrices into the tiles that the resident kernel's product blocks read.
#pragma once

#include <array>
#include <functional>
#include <span>
#include <vector>

#include "gpu/plan/plan.hpp"
#include "pipeline/product/held_matrix.hpp"

namespace aortc::resident {

// Where tiles go. They are written into `piece`, and send() copies its first bytes to a word of the bank.
struct TileSink {
  std::span<std::byte> piece;
  std::function<void(size_t first_word, size_t bytes)> send;
};

// What one bank of matrices holds.
class TileBank {
 public:
  // Cuts and sends each matrix that differs from the one in the bank.
  void update(const Plan& plan, const Parameters& parameters, const TileSink& sink);
  // The scales of the sensors' parts, which belong in the tables at Plan::scales_offset.
  std::span<const float> scales() const noexcept { return scales_; }

 private:
  HeldMatrix matrix_, modes_to_commands_;
  std::array<HeldMatrix, kSideCount> sides_;
  std::vector<float> scales_;
};

}  // namespace aortc::resident
