// Describes the mirrors, control loops and offloads of a recording in AOT's tables.
#include <spdlog/fmt/fmt.h>

#include "pipeline/control/adapted_law.hpp"
#include "pipeline/control/control_law.hpp"
#include "pipeline/mirror/basis.hpp"
#include "tools/export/aot_system.hpp"

namespace aortc::aot {
namespace {

constexpr const char* kTelescope = "telescope";
constexpr const char* kMatrix = "reconstructor.matrix";
constexpr const char* kInteraction = "controller.pseudo_open_loop.interaction";

// Produces the block row by row, since a copy of the matrix could take a large part of the memory.
Producer block_of(const Array& matrix, const Places& rows, const Places& columns) {
  return [=](const Put& put) {
    std::vector<float> picked(columns.size());
    for (const uint32_t row : rows) {
      for (size_t at = 0; at < columns.size(); ++at)
        picked[at] = matrix.values[row * matrix.shape[1] + columns[at]];
      put(std::as_writable_bytes(std::span(picked)));
    }
  };
}

// AOT's loops join one sensor to one mirror, so each pair gets one, with its block of the matrix.
class LoopDescriber {
 public:
  LoopDescriber(const FrameRange& stretch, Document& document, Notes& notes)
      : stretch_(stretch),
        settings_(stretch.settings()),
        layout_(stretch.layout()),
        document_(document),
        notes_(notes),
        law_(configured_control_law(settings_)),
        outputs_(layout_.modes > 0 ? layout_.modes : layout_.actuators) {}

  void describe() {
    document_.rows["AOT_TELESCOPES"].push_back(
        {{"UID", kTelescope}, {"TYPE", "Main Telescope"}, {"SEGMENT_TYPE", "Monolithic"}});
    loop_ = {{"TYPE", "Control Loop"}, {"TIME_UID", row_reference(kFrameTimes)}};
    if (settings_.has("rate_hz")) loop_["FRAMERATE"] = settings_.number("rate_hz");
    if (settings_.has(kMatrix)) read_law();
    if (layout_.modes > 0) add_modes();
    for (size_t mirror = 0; mirror < layout_.mirrors.size(); ++mirror) add_mirror(mirror);
    for (const std::string& name : settings_.names("offloads")) add_offload(name);
  }

 private:
  void read_law() {
    if (settings_.has(kAdaptedSection))
      notes_.emplace_back("The commands include the probe of aortc adapt, and any NCPA shape that it held.");
    if (law_.has_states()) {
      notes_.emplace_back(
          "AOT has no state-space law, so its matrices and the reconstructor's are left out.");
    } else {
      matrix_ = settings_.matrix(kMatrix, outputs_, layout_.slopes, "(outputs, slopes)");
    }
    if (law_.is_plugin)
      notes_.emplace_back("AOT cannot describe a plug-in, so the loops have no time filter.");
    if (!settings_.has(kInteraction)) return;
    interaction_ = settings_.matrix(kInteraction, layout_.slopes, layout_.actuators, "(slopes, actuators)");
    loop_["DELAY"] = settings_.number("controller.pseudo_open_loop.delay_frames");
    notes_.emplace_back(
        "The law acts on pseudo-open-loop slopes, but the measurements are the residual ones.");
  }

  void add_modes() {
    const Places modes = consecutive(0, layout_.modes);
    if (stretch_.manifest().streams.modes) {
      control_["MODAL_COEFFICIENTS"] =
          document_.add({.name = "MODES",
                         .shape = {stretch_.frames(), layout_.modes},
                         .produce = stretch_.columns("modes", DataType::float32, layout_.modes, modes),
                         .by_frame = true});
    }
    if (matrix_.values.empty()) return;
    add_filter("", modes, loop_);
    for (size_t sensor = 0; sensor < layout_.sensors.size(); ++sensor)
      to_modes_.push_back(
          add_from_slopes(fmt::format("SENSOR{}_TO_MODES", sensor), modes, layout_.sensors[sensor]));
  }

  // Adds these rows of the matrix for one sensor. Returns the reference, which is empty if it has no slopes.
  std::string add_from_slopes(const std::string& name, const Places& rows, const SensorParameters& sensor) {
    const auto [dimensions, subapertures, places] = Measurements(sensor);
    if (places.empty()) return {};
    return document_.add({name, {rows.size(), dimensions, subapertures}, block_of(matrix_, rows, places)});
  }

  void add_filter(const std::string& prefix, const Places& outputs, Row& loop) {
    if (law_.is_plugin) return;
    auto functions = adapted_functions(settings_, outputs_);
    if (functions.empty()) functions = law_.transfer_functions(settings_, law_.gains(settings_, outputs_));
    std::vector<float> numerator, denominator;
    for (const uint32_t at : outputs) {
      for (const double tap : functions[at].numerator) numerator.push_back(static_cast<float>(tap));
      for (const double tap : functions[at].denominator) denominator.push_back(static_cast<float>(tap));
    }
    add_taps(prefix, outputs.size(), numerator, denominator, loop);
  }

  void add_taps(const std::string& prefix, size_t rows, const std::vector<float>& numerator,
                const std::vector<float>& denominator, Row& loop) {
    loop["TIME_FILTER_NUM"] =
        document_.add({prefix + "NUMERATOR", {rows, numerator.size() / rows}, all_at_once(numerator)});
    loop["TIME_FILTER_DEN"] =
        document_.add({prefix + "DENOMINATOR", {rows, denominator.size() / rows}, all_at_once(denominator)});
  }

  void add_mirror(size_t index) {
    const MirrorParameters& mirror = layout_.mirrors[index];
    document_.rows["AOT_WAVEFRONT_CORRECTORS"].push_back(
        {{"UID", mirror.name},
         {"TYPE", "Deformable Mirror"},
         {"TELESCOPE_UID", row_reference(kTelescope)},
         {"N_VALID_ACTUATORS", static_cast<int64_t>(mirror.actuators)}});
    document_.rows["AOT_WAVEFRONT_CORRECTORS_DM"].push_back({{"UID", mirror.name}});

    const std::string prefix = fmt::format("MIRROR{}_", index);
    const Places actuators = consecutive(mirror.first, mirror.actuators);
    Row loop = loop_;
    Row control = control_;
    loop["COMMANDED_UID"] = row_reference(mirror.name);
    loop["STATUS"] = status_of(index);
    loop["REF_COMMANDS"] = document_.add({prefix + "OFFSET", {mirror.actuators}, all_at_once(mirror.offset)});
    if (stretch_.manifest().streams.commands) {
      loop["COMMANDS"] = document_.add(
          {.name = prefix + "COMMANDS",
           .shape = {stretch_.frames(), mirror.actuators},
           .produce = stretch_.columns("commands", DataType::float32, layout_.actuators, actuators),
           .by_frame = true});
    }
    if (layout_.modes > 0) {
      const Array basis = configured_basis(settings_);
      control["MODES_TO_COMMANDS"] =
          document_.add({prefix + "FROM_MODES",
                         {mirror.actuators, layout_.modes},
                         block_of(basis, actuators, consecutive(0, layout_.modes))});
    } else if (!matrix_.values.empty()) {
      add_filter(prefix, actuators, loop);
    }
    for (size_t sensor = 0; sensor < layout_.sensors.size(); ++sensor) add_pair(sensor, index, loop, control);
  }

  std::string status_of(size_t mirror) {
    const uint64_t closed = stretch_.closed_frames(mirror);
    if (closed == stretch_.frames()) return "Closed";
    if (closed == 0) return "Open";
    notes_.push_back(
        fmt::format("The loops of {} have no status, since it was closed for {} of the {} frames.",
                    layout_.mirrors[mirror].name, closed, stretch_.frames()));
    return {};
  }

  void add_pair(size_t sensor_index, size_t mirror_index, Row loop, Row control) {
    const SensorParameters& sensor = layout_.sensors[sensor_index];
    const MirrorParameters& mirror = layout_.mirrors[mirror_index];
    const Places actuators = consecutive(mirror.first, mirror.actuators);
    loop["UID"] = control["UID"] = sensor.name + " to " + mirror.name;
    control["INPUT_SENSOR_UID"] = row_reference(sensor.name);
    if (!to_modes_.empty()) {
      control["MEASUREMENTS_TO_MODES"] = to_modes_[sensor_index];
    } else if (!matrix_.values.empty()) {
      control["CONTROL_MATRIX"] =
          add_from_slopes(fmt::format("SENSOR{}_TO_MIRROR{}", sensor_index, mirror_index), actuators, sensor);
    }
    if (!interaction_.values.empty() && sensor.slopes() > 0) {
      // Unlike the other matrices, it has the subapertures before the dimensions.
      const auto [dimensions, subapertures, places] = Measurements(sensor);
      Places rows;
      for (size_t at = 0; at < places.size(); ++at)
        rows.push_back(places[at % dimensions * subapertures + at / dimensions]);
      control["INTERACTION_MATRIX"] =
          document_.add({fmt::format("MIRROR{}_TO_SENSOR{}", mirror_index, sensor_index),
                         {subapertures, dimensions, mirror.actuators},
                         block_of(interaction_, rows, actuators)});
    }
    document_.rows["AOT_LOOPS"].push_back(loop);
    document_.rows["AOT_LOOPS_CONTROL"].push_back(control);
  }

  void add_offload(const std::string& name) {
    const OffloadParameters offload = compile_offload(settings_, name, layout_.mirrors, {});
    if (!offload.to) {
      notes_.push_back(fmt::format("The offload {} is left out, since it goes to a sink.", name));
      return;
    }
    const std::string uid = "offload " + name;
    const std::string prefix = fmt::format("OFFLOAD{}_", document_.rows["AOT_LOOPS_OFFLOAD"].size());
    Row loop{{"UID", uid},
             {"TYPE", "Offload Loop"},
             {"COMMANDED_UID", row_reference(layout_.mirrors[*offload.to].name)},
             {"FRAMERATE", settings_.number("rate_hz") / static_cast<double>(offload.interval_frames)}};
    add_taps(prefix, 1, {offload.gain}, {1, -1}, loop);
    document_.rows["AOT_LOOPS"].push_back(loop);
    const std::vector<size_t>& shape = offload.matrix.shape;
    document_.rows["AOT_LOOPS_OFFLOAD"].push_back(
        {{"UID", uid},
         {"INPUT_CORRECTOR_UID", row_reference(layout_.mirrors[offload.from].name)},
         {"OFFLOAD_MATRIX",
          document_.add({prefix + "MATRIX", shape,
                         block_of(offload.matrix, consecutive(0, shape[0]), consecutive(0, shape[1]))})}});
  }

  const FrameRange& stretch_;
  const Settings& settings_;
  const Layout& layout_;
  Document& document_;
  Notes& notes_;
  const ControlLaw& law_;
  const size_t outputs_;
  Array matrix_, interaction_;         // without values where the file has none
  Row loop_, control_;                 // what all pairs share, in AOT_LOOPS and AOT_LOOPS_CONTROL
  std::vector<std::string> to_modes_;  // a reference for each sensor
};

}  // namespace

void add_loops(const FrameRange& stretch, Document& document, Notes& notes) {
  LoopDescriber(stretch, document, notes).describe();
}

}  // namespace aortc::aot
