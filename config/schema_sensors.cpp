// The schema's rows for the sensors: how their pixels become slopes.
#include "config/schema_rows.hpp"

namespace aortc::rows {
namespace {

constexpr KeySpec whole_array(std::string_view key, double max, std::string_view help) {
  return {
      .path = key, .kind = array, .change = while_open, .help = help, .min = 0, .max = max, .whole = true};
}

constexpr ChoiceOwner sensor_types(std::string_view names) { return {"sensors.*.type", names}; }
constexpr ChoiceOwner centroider(std::string_view name) { return {"sensors.*.centroid.method", name}; }

constexpr ChoiceOwner kOfCameras = sensor_types("shack_hartmann|pyramid|intensities");
constexpr ChoiceOwner kOfShackHartmann = sensor_types("shack_hartmann");
constexpr ChoiceOwner kOfPyramid = sensor_types("pyramid");

constexpr KeySpec kSensorRows[] = {
    one_of("sensors.*.type", while_open, "shack_hartmann|pyramid|intensities|vector", "shack_hartmann",
           "the kind of sensor"),
    {"sensors.*.frame.width", integer, while_open, "", "the pixels in a row", 1, kMaxActuators},
    {"sensors.*.frame.height", integer, while_open, "", "the rows in a frame", 1, kMaxFrameSide},
    one_of("sensors.*.frame.dtype", while_open, "uint8|uint16|int16|uint32|int32|float32|float64", "uint16",
           "the type of a pixel"),
    whole_array("sensors.*.pixel_order", (kMaxFrameSide * kMaxFrameSide) - 1,
                "each pixel's place in what the camera sends"),
    owned_by(kOfCameras, {"sensors.*.dark", array, any_time, "0", "subtracted from each pixel"}),
    owned_by(kOfCameras, {"sensors.*.flat", array, any_time, "1", "multiplies each pixel, after the dark"}),
    {"sensors.*.bad_pixels", array, any_time, "0", "non-zero where a pixel counts as 0"},
    owned_by(kOfShackHartmann,
             {"sensors.*.subapertures", box_table, while_open, "", "the boxes that spots are measured in"}),
    owned_by(kOfShackHartmann,
             whole_pair("sensors.*.subapertures.grid", "the number of boxes across and down")),
    owned_by(kOfShackHartmann, {"sensors.*.subapertures.origin", pair, while_open, "[0, 0]",
                                "the first box's corner, in pixels"}),
    owned_by(kOfShackHartmann, {"sensors.*.subapertures.pitch", pair, while_open, "",
                                "the pixels from one box to the next", kAboveZero}),
    owned_by(kOfShackHartmann,
             whole_pair("sensors.*.subapertures.size", "a box's width and height, in pixels")),
    owned_by(kOfShackHartmann, with_unused_cells({"sensors.*.subapertures.valid", array, while_open, "1",
                                                  "a mask or map of the boxes in use"})),
    owned_by(kOfShackHartmann,
             one_of("sensors.*.centroid.method", while_open,
                    "cog|weighted_cog|brightest|correlation|matched_filter", "cog", "how a spot is located")),
    owned_by(kOfShackHartmann, with_unused_cells({"sensors.*.centroid.threshold", array, any_time, "0",
                                                  "the level up to which a pixel has no weight", 0})),
    owned_by(kOfShackHartmann, {"sensors.*.centroid.peak_fraction", number, any_time, "0",
                                "the least threshold, as a fraction of the box's brightest pixel", 0, 0.999}),
    owned_by(kOfShackHartmann, one_of("sensors.*.centroid.threshold_mode", any_time, "subtract|zero",
                                      "subtract", "whether brighter pixels have the threshold subtracted")),
    owned_by(centroider("weighted_cog"),
             {"sensors.*.centroid.weights", array, any_time, "", "multiplies each pixel's weight", 0}),
    owned_by(centroider("brightest"), {"sensors.*.centroid.pixels", integer, any_time, "",
                                       "how many of a box's brightest pixels count", 1, kMaxCount}),
    owned_by(centroider("correlation"),
             {"sensors.*.centroid.image", array, any_time, "", "what each box is correlated with"}),
    owned_by(centroider("correlation"), {"sensors.*.centroid.search", integer, any_time, "2",
                                         "the largest whole shift tried, in pixels", 1, 16}),
    owned_by(centroider("matched_filter"),
             {"sensors.*.centroid.filter_x", array, any_time, "", "each pixel's coefficient in the x slope"}),
    owned_by(centroider("matched_filter"),
             {"sensors.*.centroid.filter_y", array, any_time, "", "each pixel's coefficient in the y slope"}),
    owned_by(kOfShackHartmann, with_unused_cells({"sensors.*.box_weights", array, any_time, "1",
                                                  "multiplies both slopes of each box", 0})),
    owned_by(kOfPyramid, whole_array("sensors.*.pupils.origins", kMaxFrameSide - 1,
                                     "the four pupils' corners, each as [x, y]")),
    owned_by(kOfPyramid, {"sensors.*.pupils.size", integer, while_open, "",
                          "a pupil's width and height, in pixels", 1, kMaxFrameSide}),
    owned_by(kOfPyramid, with_unused_cells({"sensors.*.pupils.valid", array, while_open, "1",
                                            "a mask of the pupil's pixels in use"})),
    owned_by(kOfPyramid, one_of("sensors.*.normalisation", while_open, "mean|pixel", "mean",
                                "the light that divides a slope")),
    owned_by(sensor_types("intensities|vector"),
             with_unused_cells(
                 {"sensors.*.valid", array, while_open, "1", "a mask of the pixels or values in use"})),
    owned_by(kOfCameras,
             {"sensors.*.min_flux", number, any_time, "0", "the flux up to which slopes are 0", 0}),
    with_unused_cells({"sensors.*.reference", array, any_time, "0", "subtracted from each slope"}),
    owned_by(sensor_types("shack_hartmann|pyramid"),
             one_of("sensors.*.slope_order", while_open, "xxyy|xyxy", "xxyy", "the order of x and y slopes")),
};

}  // namespace

std::span<const KeySpec> sensor_rows() { return kSensorRows; }

}  // namespace aortc::rows

namespace aortc {

std::string_view fallback_for_vector(const KeySpec& spec) {
  if (spec.path == "sensors.*.frame.height") return "1";
  if (spec.path == "sensors.*.frame.dtype") return "float32";
  return spec.fallback;
}

}  // namespace aortc
