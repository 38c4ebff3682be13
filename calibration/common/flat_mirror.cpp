#include "calibration/common/flat_mirror.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>

#include "client/sample_stream.hpp"

namespace aortc::calibration {

void FlatMirrorArgument::declare(Command& command) {
  command.flag("--keep-correction", keep_correction,
               "Measure on the shape that the mirrors hold, even if it is not their offset");
}

void FlatMirrorArgument::check(const MirrorParameters& mirror, std::span<const float> command) const {
  constexpr double kRoundingShareOfStroke = 1e-5;
  if (keep_correction) return;
  std::vector<float> flat = mirror.offset;
  mirror.coupling.apply_slaving(flat);
  float furthest = 0;
  for (size_t at = 0; at < flat.size(); ++at)
    furthest =
        std::max(furthest, std::abs(command[at] - std::clamp(flat[at], mirror.min[at], mirror.max[at])));
  const double one_count = mirror.wire.counts() ? 1 / mirror.wire.scale : 0;
  if (furthest <= kRoundingShareOfStroke * mirror.rms_stroke + one_count) return;
  throw std::runtime_error(
      fmt::format("found mirror {} up to {:.3g} from its offset, expected it flat: run `aortc ctl CONFIG "
                  "flatten` and end "
                  "any disturbance, or give --keep-correction if this shape is meant",
                  mirror.name, furthest));
}

void FlatMirrorArgument::check(const LiveLoop& loop) const {
  if (keep_correction || !loop.settings().has("mirrors")) return;
  for (const MirrorParameters& mirror : compile_mirrors(loop.settings()))
    check(mirror, SampleStream(loop, {"commands." + mirror.name}).next().arrays[0].values);
}

}  // namespace aortc::calibration
