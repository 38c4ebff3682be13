#include "pipeline/sensor/cog.hpp"

#include "pipeline/sensor/box_images.hpp"
#include "pipeline/sensor/centroider.hpp"

namespace aortc {
namespace {

void compile_weighted_cog(const Settings& settings, const std::string& key, SensorParameters& sensor) {
  add_box_images(settings, key, {".weights"}, sensor);
}

std::vector<ExampleSetting> weighted_cog_example(uint32_t /*smallest_side_px*/) {
  return {{"weights", +[](float x, float y) { return 1 / (1 + (x * x + y * y) / 16); }}};
}

}  // namespace

const Centroider Cog::kDescriptor{.name = "cog"};

const Centroider WeightedCog::kDescriptor{
    .name = "weighted_cog", .compile = compile_weighted_cog, .example = weighted_cog_example};

}  // namespace aortc
