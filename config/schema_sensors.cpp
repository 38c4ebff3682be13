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
           "the kind of WFS. `intensities` uses normalised pixels as its slopes, and `vector` takes values "
           "that were computed elsewhere"),
    {"sensors.*.frame.width", integer, while_open, "",
     "the number of pixels in a row of the frame. Only a `vector` sensor of height 1 may have more than 4096",
     1, kMaxActuators},
    {"sensors.*.frame.height", integer, while_open, "",
     "the number of rows in the frame. For a `vector` sensor the default is 1", 1, kMaxFrameSide},
    one_of("sensors.*.frame.dtype", while_open, "uint8|uint16|int16|uint32|int32|float32|float64", "uint16",
           "the data type of a pixel. For a `vector` sensor the default is `float32`"),
    whole_array("sensors.*.pixel_order", (kMaxFrameSide * kMaxFrameSide) - 1,
                "the place of each of the image's pixels in what the camera sends. Optional; it is for "
                "cameras that interleave their outputs"),
    owned_by(kOfCameras,
             {"sensors.*.dark", array, any_time, "0", "the dark frame, which is subtracted from the pixels"}),
    owned_by(kOfCameras,
             {"sensors.*.flat", array, any_time, "1",
              "the flat-field correction, which multiplies the pixels after the dark is subtracted"}),
    {"sensors.*.bad_pixels", array, any_time, "0",
     "the map of bad pixels. A pixel counts as 0 wherever this is not zero"},
    owned_by(kOfShackHartmann,
             {"sensors.*.subapertures", box_table, while_open, "",
              "the rectangles of pixels in which the spots are measured. Give either a box table, or a "
              "mapping of the keys `grid`, `origin`, `pitch`, `size` and `valid`"}),
    owned_by(kOfShackHartmann,
             whole_pair("sensors.*.subapertures.grid",
                        "the number of subapertures across and down. They are numbered row by row")),
    owned_by(kOfShackHartmann, {"sensors.*.subapertures.origin", pair, while_open, "[0, 0]",
                                "the corner of the first subaperture, in pixels"}),
    owned_by(kOfShackHartmann,
             {"sensors.*.subapertures.pitch", pair, while_open, "",
              "the distance from one subaperture to the next, in pixels. It may be fractional", kAboveZero}),
    owned_by(kOfShackHartmann,
             whole_pair("sensors.*.subapertures.size", "the width and height of a subaperture, in pixels")),
    owned_by(kOfShackHartmann,
             with_unused_cells({"sensors.*.subapertures.valid", array, while_open, "1",
                                "a mask or map over the grid that says which subapertures are in use"})),
    owned_by(kOfShackHartmann, one_of("sensors.*.centroid.method", while_open,
                                      "cog|weighted_cog|brightest|correlation|matched_filter", "cog",
                                      "how each spot is located. `cog` is the centre of gravity, and "
                                      "`brightest` is that of the brightest pixels alone")),
    owned_by(kOfShackHartmann, with_unused_cells({"sensors.*.centroid.threshold", array, any_time, "0",
                                                  "the level up to which a pixel has no weight in the "
                                                  "centroid. It may differ for each subaperture in use",
                                                  0})),
    owned_by(kOfShackHartmann, {"sensors.*.centroid.peak_fraction", number, any_time, "0",
                                "a threshold as a fraction of each subaperture's brightest pixel. The higher "
                                "of this and `centroid.threshold` applies",
                                0, 0.999}),
    owned_by(kOfShackHartmann,
             one_of("sensors.*.centroid.threshold_mode", any_time, "subtract|zero", "subtract",
                    "what the threshold does to the pixels above it. `subtract` takes the threshold off "
                    "them, and `zero` leaves them as they are. Either way the other pixels count as 0")),
    owned_by(centroider("weighted_cog"), {"sensors.*.centroid.weights", array, any_time, "",
                                          "the factor on each pixel's weight in the centroid", 0}),
    owned_by(centroider("brightest"), {"sensors.*.centroid.pixels", integer, any_time, "",
                                       "how many of a subaperture's brightest pixels count. It must be less "
                                       "than the number of pixels in the smallest subaperture",
                                       1, kMaxCount}),
    owned_by(centroider("correlation"), {"sensors.*.centroid.image", array, any_time, "",
                                         "the reference image that each subaperture is correlated with"}),
    owned_by(centroider("correlation"), {"sensors.*.centroid.search", integer, any_time, "2",
                                         "the largest whole shift that the correlation tries, in pixels. It "
                                         "must be less than half of any subaperture's side",
                                         1, 16}),
    owned_by(centroider("matched_filter"),
             {"sensors.*.centroid.filter_x", array, any_time, "",
              "each pixel's coefficient in the matched filter for the x slope"}),
    owned_by(centroider("matched_filter"),
             {"sensors.*.centroid.filter_y", array, any_time, "",
              "each pixel's coefficient in the matched filter for the y slope"}),
    owned_by(
        kOfShackHartmann,
        with_unused_cells({"sensors.*.box_weights", array, any_time, "1",
                           "a weight for each subaperture in use, which multiplies both of its slopes", 0})),
    owned_by(kOfPyramid,
             whole_array("sensors.*.pupils.origins", kMaxFrameSide - 1,
                         "the corners of the four pupil images, each as [x, y] in pixels. Their order is A "
                         "(low x, low y), B (high x, low y), C (low x, high y) and D (high x, high y)")),
    owned_by(kOfPyramid, {"sensors.*.pupils.size", integer, while_open, "",
                          "the width and height of a pupil image, in pixels", 1, kMaxFrameSide}),
    owned_by(kOfPyramid,
             with_unused_cells({"sensors.*.pupils.valid", array, while_open, "1",
                                "a mask over one pupil image that says which pixels are in use"})),
    owned_by(kOfPyramid, one_of("sensors.*.normalisation", while_open, "mean|pixel", "mean",
                                "the light that a pyramid's slopes are divided by. It is the `mean` over the "
                                "pixels in use, or each `pixel`'s own sum over the four pupil images")),
    owned_by(sensor_types("intensities|vector"),
             with_unused_cells({"sensors.*.valid", array, while_open, "1",
                                "a mask over the frame that says which pixels or values are in use"})),
    owned_by(kOfCameras,
             {"sensors.*.min_flux", number, any_time, "0",
              "the flux up to which a subaperture or a sensor counts as dark. Its slopes are then 0", 0}),
    with_unused_cells({"sensors.*.reference", array, any_time, "0",
                       "the reference slopes, which are subtracted from the measured slopes"}),
    owned_by(
        sensor_types("shack_hartmann|pyramid"),
        one_of("sensors.*.slope_order", while_open, "xxyy|xyxy", "xxyy",
               "the order of the slopes. `xxyy` has all x slopes first, and `xyxy` alternates x and y. The "
               "reference, the columns of the control matrix and the published slopes all follow it")),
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
