// The whole loop's EngineBuffers on rank 0, into which the ranks' results are put.
#pragma once

#include <optional>

#include "pipeline/engine/engine.hpp"
#include "ranks/plan/rank_plan.hpp"

namespace aortc::ranks {

// It allocates only when constructed. Rank 0's own sensors have their pixels in its own engine's buffers.
class JoinedFrame {
 public:
  JoinedFrame(const RankPlan& plan, const Parameters& parameters, const EngineBuffers& own);

  const EngineBuffers& buffers() const noexcept { return buffers_; }
  // The sensor's place in rank 0's own engine, if it is there.
  std::optional<size_t> own_place(size_t sensor) const noexcept { return places_[sensor].own; }
  // The most that a rank sends after its part; 0 if it sends nothing.
  size_t details_bytes(size_t rank) const noexcept { return details_bytes_[rank]; }
  void give_own_absences() noexcept;

  // Parts must be added in the order of their ranks, so that the sum repeats bit for bit.
  void add_part(size_t rank, std::span<const float> products, std::span<const uint32_t> lit_boxes) noexcept;
  // The command stage. Its result is the correction, unless that is given by set_mapped().
  std::span<const float> compute_outputs(const ControlParameters& control) noexcept;
  void set_mapped(std::span<const float> correction) noexcept { copy_values(correction, mapped_.data()); }

  void take_own_details() noexcept;
  void take_details(size_t rank, std::span<const std::byte> details, uint32_t pixels_sent) noexcept;

 private:
  struct Place {
    std::span<float> slopes, flux;
    std::optional<size_t> own;
  };

  // Each fills the share's sensors from the front of `bytes`, and takes that off.
  void scatter(const Share& share, std::span<float> Place::*what, std::span<const std::byte>& bytes) noexcept;

  const RankPlan& plan_;
  const EngineBuffers& own_;
  std::vector<float> feedback_, carry_, slopes_, flux_, products_, outputs_, mapped_;
  std::vector<uint32_t> absent_, lit_boxes_, without_pixels_;
  std::vector<std::vector<std::byte>> other_frames_;
  std::vector<std::span<std::byte>> frames_;
  std::vector<Place> places_;
  std::vector<size_t> details_bytes_;
  EngineBuffers buffers_;
};

}  // namespace aortc::ranks
