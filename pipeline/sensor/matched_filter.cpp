#include "pipeline/sensor/matched_filter.hpp"

#include "pipeline/sensor/box_images.hpp"
#include "pipeline/sensor/centroider.hpp"

namespace aortc {
namespace {

void compile_matched_filter(const Settings& settings, const std::string& key, SensorParameters& sensor) {
  add_box_images(settings, key, {".filter_x", ".filter_y"}, sensor);
}

std::vector<ExampleSetting> matched_filter_example(uint32_t /*smallest_side_px*/) {
  return {{"filter_x", +[](float x, float) { return x; }}, {"filter_y", +[](float, float y) { return y; }}};
}

}  // namespace

const Centroider MatchedFilter::kDescriptor{
    .name = "matched_filter", .compile = compile_matched_filter, .example = matched_filter_example};

}  // namespace aortc
