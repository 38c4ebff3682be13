// `aortc calibrate geometry`: finds a sensor's subapertures or pupils. See docs/calibration.md.
#include <spdlog/fmt/fmt.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "calibration/common/flat_mirror.hpp"
#include "calibration/common/step.hpp"
#include "calibration/geometry/apply.hpp"
#include "calibration/geometry/frame.hpp"
#include "calibration/geometry/products.hpp"

namespace aortc::calibration {
namespace {

constexpr double kSpotLight = 0.2;
constexpr double kPupilLight = 0.5;

struct GeometryArguments {
  LiveLoopArguments link;
  OutputArguments output{"boxes.csv"};
  std::string frame, dark, type, sensor, min_light;
  int64_t frames = 100;
  FlatMirrorArgument flat;
};

bool has_geometry(const std::string& type) { return type == "shack_hartmann" || type == "pyramid"; }

void check_geometry_arguments(const GeometryArguments& arguments) {
  if (arguments.link.client.config.file.empty()) {
    if (arguments.frame.empty()) throw InputError("", "", "found neither CONFIG nor --frame, expected one");
    if (arguments.output.apply) throw InputError("--apply", "", "found no CONFIG, expected the daemon's");
    if (!arguments.sensor.empty()) throw InputError("--sensor", "", "found no CONFIG, expected the daemon's");
  }
  if (!arguments.type.empty() && !has_geometry(arguments.type)) {
    throw InputError("--type", "",
                     fmt::format("found {}, expected shack_hartmann or pyramid", excerpt(arguments.type)));
  }
  if (const double light = parse_number(arguments.min_light).value_or(0);
      !arguments.min_light.empty() && !(light > 0 && light <= 1)) {
    throw InputError("--min-light", "",
                     fmt::format("found {}, expected above 0 and up to 1", excerpt(arguments.min_light)));
  }
}

// The mask is checked too unless --type says that there will be none.
void check_outputs(const GeometryArguments& arguments, const GeometryFiles& files) {
  // These would no longer fit a new geometry.
  const std::vector<StepFile> absent{{"", sensor_key(arguments.sensor, ".reference")},
                                     {"", "reconstructor.matrix"}};
  std::vector<StepFile> outputs{{files.table, sensor_key(arguments.sensor, ".subapertures"), absent},
                                {files.overlay}};
  if (arguments.type != "shack_hartmann")
    outputs.push_back({files.mask, sensor_key(arguments.sensor, ".pupils.valid"), absent});
  arguments.output.check_files(arguments.link, outputs, {arguments.frame, arguments.dark});
}

DaemonUse daemon_use(const GeometryArguments& arguments) {
  if (arguments.link.client.config.file.empty()) return DaemonUse::none;
  return arguments.frame.empty() ? DaemonUse::control_and_telemetry : DaemonUse::control;
}

std::string type_in_daemon(const LiveLoop& loop, const std::string& sensor, const std::string& asked) {
  const std::string key = "sensors." + sensor + ".type";
  std::string type = loop.settings().text(key);
  if (!has_geometry(type))
    throw InputError("", key, fmt::format("found {}, expected shack_hartmann or pyramid", type));
  if (!asked.empty() && asked != type)
    throw InputError("--type", "", fmt::format("found {}, expected the sensor's, {}", asked, type));
  return type;
}

void require_sensor_size(const Image& frame, const std::string& file, const Settings& settings,
                         const std::string& sensor) {
  const int64_t width = settings.integer("sensors." + sensor + ".frame.width");
  const int64_t height = settings.integer("sensors." + sensor + ".frame.height");
  if (frame.width == width && frame.height == height) return;
  throw InputError(file, "",
                   fmt::format("found {} x {} pixels, expected the sensor's {} x {}", frame.width,
                               frame.height, width, height));
}

// If no type is given, pupils are tried first, because a DM's actuators can print a pattern on them that
// would pass for a lattice of spots.
std::variant<FoundBoxes, FoundPupils> find_pattern(const Image& frame, const std::string& type,
                                                   std::optional<double> min_light,
                                                   const std::string& source) {
  std::vector<std::string> found, expected;
  try {
    if (type != "shack_hartmann") return find_pupils(frame, min_light.value_or(kPupilLight));
  } catch (const NoPattern& instead) {
    found.emplace_back(instead.what());
    expected.push_back(fmt::format("four round pupils at least {} pixels across", kSmallestPupilPx));
  }
  try {
    if (type != "pyramid") return find_boxes(frame, min_light.value_or(kSpotLight));
  } catch (const NoPattern& instead) {
    found.emplace_back(instead.what());
    expected.push_back(fmt::format("at least {} spots on a square or hexagonal lattice", kFewestSpots));
  }
  throw InputError(
      source, "",
      fmt::format("found {}, expected {}", fmt::join(found, " and "), fmt::join(expected, ", or ")));
}

FitsCards geometry_cards(const GeometryArguments& arguments, const std::string& source) {
  FitsCards cards{{"SOURCE", source, "of the frame"}};
  if (arguments.frame.empty()) cards.push_back({"FRAMES", arguments.frames, "averaged"});
  if (!arguments.dark.empty()) cards.push_back({"DARK", arguments.dark, "subtracted"});
  if (!arguments.min_light.empty()) cards.push_back({"MINLIGHT", arguments.min_light, "of the median"});
  return provenance("geometry", std::move(cards));
}

int run_geometry(const GeometryArguments& arguments) {
  check_geometry_arguments(arguments);
  const GeometryFiles files(arguments.output.out);
  check_outputs(arguments, files);
  std::optional<LiveLoop> loop;
  std::string sensor, type = arguments.type;
  if (!arguments.link.client.config.file.empty()) {
    loop.emplace(arguments.link);
    sensor = loop->one_of("sensors", arguments.sensor, "--sensor");
    type = type_in_daemon(*loop, sensor, arguments.type);
    if (arguments.output.apply) loop->require_state("open", "to change a sensor's geometry");
  }

  const bool from_camera = loop && arguments.frame.empty();
  if (from_camera) arguments.flat.check(*loop);
  const std::string source = from_camera ? "sensors." + sensor : arguments.frame;
  const Image frame =
      normalised(from_camera ? frame_from_camera(*loop, sensor, arguments.frames, arguments.dark)
                             : frame_from_file(arguments.frame, arguments.dark));
  if (loop) require_sensor_size(frame, source, loop->settings(), sensor);

  const Values values = std::visit(
      [&](const auto& found) {
        fmt::print("{}", write_geometry(found, frame, files, geometry_cards(arguments, source)));
        return geometry_values(found, sensor);
      },
      find_pattern(frame, type, parse_number(arguments.min_light), source));
  if (loop && arguments.output.apply) fmt::print("{}\n", apply_geometry(*loop, sensor, values));
  return 0;
}

}  // namespace

void declare_geometry(Command& command) {
  const auto arguments = std::make_shared<GeometryArguments>();
  declare_optional_live_loop(command, arguments->link, [arguments] { return daemon_use(*arguments); });
  arguments->output.declare(command, "the boxes or pupils");
  command.option("--frame FILE", arguments->frame,
                 "An image or cube to search, in place of the camera's frames");
  command.option("--dark FILE", arguments->dark,
                 "A file of the dark; default: the daemon's for the camera, none for a file");
  command.option("--type", arguments->type,
                 "shack_hartmann or pyramid; default: the sensor's, or what is found");
  command.option("--sensor", arguments->sensor, "The sensor, if there are several");
  command.option("--frames", arguments->frames, "How many of the camera's frames to average");
  command.option(
      "--min-light FRACTION", arguments->min_light,
      fmt::format("The least light to use, as a fraction of the median; default: {} for a spot, {} for "
                  "a pupil's pixel",
                  kSpotLight, kPupilLight));
  arguments->flat.declare(command);
  command.only_if(
      {"--frames", "--keep-correction"}, [arguments] { return arguments->frame.empty(); }, "without --frame");
  command.action([arguments] { return run_geometry(*arguments); });
}

}  // namespace aortc::calibration
