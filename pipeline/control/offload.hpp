// An offload moves the mean of one mirror's correction onto another mirror or out to a sink. Here are its
// compiled settings and its state on the loop thread.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "pipeline/common/state_visitor.hpp"
#include "pipeline/mirror/mirror_parameters.hpp"

namespace aortc {

struct OffloadParameters {
  std::string name;
  size_t from = 0;           // a place in Parameters::mirrors
  std::optional<size_t> to;  // likewise; none for a sink
  Array matrix;              // (outputs, the actuators of `from`)
  float gain = 0;
  int64_t interval_frames = 1;
  bool increments = false;                             // whether each move is sent, in place of their sum
  std::vector<float> least_move, most_move, min, max;  // one for each output; min and max bound the sum

  size_t outputs() const { return min.size(); }
  WireFormat wire() const { return {.width = static_cast<uint32_t>(outputs())}; }
};

// Throws InputError.
OffloadParameters compile_offload(const Settings& settings, const std::string& name,
                                  const SharedList<MirrorParameters>& mirrors,
                                  std::span<const OffloadParameters> earlier);

// Averages one mirror's correction, and turns each mean into a move of something slower. It allocates only
// when constructed.
class Offload {
 public:
  explicit Offload(const OffloadParameters& parameters);

  // Takes one closed frame: the correction and what other offloads add to it. True if a move is now proposed.
  bool take(const OffloadParameters& parameters, std::span<const float> correction,
            std::span<const float> offloaded) noexcept;
  // What a sink is to be sent for that move.
  std::span<const float> proposal(const OffloadParameters& parameters) const noexcept {
    return parameters.increments ? move_ : proposed_;
  }
  void accept() noexcept { sum_.swap(proposed_); }
  // For a mirror: goes one frame further towards the sum, so as to arrive as the next move is due.
  void glide(const OffloadParameters& parameters) noexcept;
  std::span<const float> glided() const noexcept { return glided_; }

  // The position that a sink of absolute values was last sent. place() corrects it to where the sink really
  // is.
  std::span<const float> sum() const noexcept { return sum_; }
  void place(std::span<const float> sum) noexcept { copy_values(sum, sum_.data()); }

  void restart_mean() noexcept;
  void reset() noexcept;

  void visit_state(StateVisitor& state);

 private:
  void propose(const OffloadParameters& parameters) noexcept;

  std::vector<double> accumulated_;
  int64_t frames_ = 0;
  std::vector<float> move_, proposed_, sum_, glided_;
};

}  // namespace aortc
