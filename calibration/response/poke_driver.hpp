// Plays poke sequences on the mirrors of an open loop, in step with the camera's frame counter, and reads
// back each frame's slopes and commands.
#pragma once

#include <Eigen/Core>

#include "calibration/common/flat_mirror.hpp"
#include "calibration/common/take_frames.hpp"
#include "client/lease.hpp"
#include "client/sample_stream.hpp"
#include "pipeline/mirror/mirror_parameters.hpp"

namespace aortc::calibration::response {

// A value for each actuator of all mirrors.
using Shape = Eigen::VectorXf;
using Rows = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

struct Look {
  uint64_t frame = 0;
  Eigen::VectorXf slopes;
  Shape command;  // made from this frame, so only later slopes show it
};

// The pokes replace the mirrors' configured disturbances under a lease, so the daemon restores those when
// this object is destroyed or the process dies.
class PokeDriver {
 public:
  // The slopes of each Look are those of `slope_topics`, joined.
  PokeDriver(const LiveLoop& loop, const std::vector<std::string>& slope_topics,
             const FlatMirrorArgument& flat);

  const std::vector<MirrorParameters>& mirrors() const { return mirrors_; }
  // The command without a poke.
  const Shape& rest() const { return rest_; }
  Eigen::Index slopes() const { return slopes_; }

  // Repeats the rows, as departures from rest. Frame n gets the row n % rows.
  void play(const Rows& sequence);
  // Returns the next frame of the present sequence; frames may be missed. Throws if the loop is no longer
  // open.
  Look next();

 private:
  Values values_for(const Rows& sequence) const;
  void await_rest();

  const LiveLoop& loop_;
  const std::vector<MirrorParameters> mirrors_;
  Shape rest_;
  Eigen::Index slopes_ = 0;
  SampleStream stream_;
  std::optional<Lease> lease_;
  uint64_t generation_ = 0, last_frame_ = 0;
  int repeated_counters_ = 0;
};

}  // namespace aortc::calibration::response
