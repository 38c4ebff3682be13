#include "simulator/calibrate.hpp"

#include <spdlog/fmt/fmt.h>

#include <numeric>

#include "base/error.hpp"
#include "cli/reduced_settings.hpp"
#include "cli/signature.hpp"
#include "formats/fits.hpp"
#include "simulator/arguments.hpp"
#include "simulator/interaction.hpp"
#include "simulator/matrices.hpp"
#include "simulator/observation.hpp"

namespace aortc::sim {
namespace {

using Eigen::MatrixXd;

constexpr double kWeakestSignal = 0.03;  // of the best-seen mode's, for a mode to be controlled

// What each actuator does to the aperture, in the form that matrices.hpp takes.
MatrixXd shapes_of(const Pupil& pupil, const std::vector<float>& rest, const auto& add_shape) {
  MatrixXd shapes(pupil.lit.size(), rest.size());
  for (Eigen::Index actuator = 0; actuator < shapes.cols(); ++actuator) {
    std::vector<float> command = rest;
    command[actuator] += 1;
    Wavefront wavefront(pupil.nodes());
    add_shape(command, wavefront);
    for (Eigen::Index at = 0; at < shapes.rows(); ++at) shapes(at, actuator) = wavefront[pupil.lit[at]];
    shapes.col(actuator).array() -= shapes.col(actuator).mean();
  }
  return shapes / std::sqrt(static_cast<double>(shapes.rows()));
}

// What the dead actuators, slaves and piston removal make of each actuator's command.
MatrixXd coupling_of(const MirrorParameters& mirror) {
  Eigen::MatrixXf coupled = Eigen::MatrixXf::Identity(mirror.actuators, mirror.actuators);
  for (auto column : coupled.colwise()) mirror.coupling.apply({column.data(), mirror.actuators});
  return coupled.cast<double>();
}

class Calibration {
 public:
  Calibration(const ConfigArguments& config, const Conditions& conditions)
      : outline_(config.load(Files::skip)),
        settings_(load_uncalibrated(config, {".reference"})),
        parameters_(compile_for_simulation(settings_)),
        instrument_(settings_, parameters_, conditions),
        response_(measure_response(settings_, conditions)) {
    auto rows = response_.interaction.values;
    for (const SensorParameters& sensor : parameters_.sensors) {
      const auto own = rows.first(sensor.slopes() * parameters_.actuators());
      rows = rows.subspan(own.size());
      if (own.empty() || std::ranges::any_of(own, [](float value) { return value != 0; })) continue;
      settings_.fail(
          "sensors." + sensor.name,
          "found no response to any actuator, expected --photons enough for its threshold and min_flux");
    }
  }

  std::map<std::string, Array> files(int64_t most_modes) const {
    const MatrixXd basis = first_modes(most_modes);
    const MatrixXd modal_control =
        split_inverse(to_matrix(response_.interaction) * basis, async_slopes(), kWeakestSignal);
    std::map<std::string, Array> all{{"interaction", response_.interaction},
                                     {"basis", to_array(basis)},
                                     {"modal-control", to_array(modal_control)},
                                     {"control", to_array(basis * modal_control)}};
    auto next = response_.reference.begin();
    for (const SensorParameters& sensor : parameters_.sensors) {
      const auto first = std::exchange(next, next + static_cast<ptrdiff_t>(sensor.slopes()));
      all["reference-" + sensor.name] = Array::from({sensor.slopes()}, {first, next});
    }
    for (const auto& name : outline_.names("offloads"))
      all["offload-" + name] = offload_matrix("offloads." + name);
    return all;
  }

 private:
  MatrixXd mirror_shapes(size_t place) const {
    const Mirror& mirror = instrument_.mirrors[place];
    return shapes_of(instrument_.pupil, {mirror.flat_um().begin(), mirror.flat_um().end()},
                     std::bind_front(&Mirror::add_shape, &mirror));
  }

  size_t mirror_at(const std::string& key) const {
    const auto found = std::ranges::find(parameters_.mirrors, outline_.text(key), &MirrorParameters::name);
    if (found == parameters_.mirrors.end()) {
      outline_.fail(key, fmt::format("found {}, expected the name of a mirror", excerpt(outline_.text(key))));
    }
    return static_cast<size_t>(found - parameters_.mirrors.begin());
  }

  bool goes_to_mirror(const std::string& offload) const {
    return outline_.keys_below(offload + ".to").empty();
  }

  Array offload_matrix(const std::string& offload) const {
    const MatrixXd taker =
        goes_to_mirror(offload)
            ? mirror_shapes(mirror_at(offload + ".to"))
            : shapes_of(instrument_.pupil, {0, 0}, std::bind_front(&Modes::add_shape, &instrument_.tip_tilt));
    return to_array(imitation(taker, mirror_shapes(mirror_at(offload + ".from"))));
  }

  // The mirrors that no offload goes to, with the one that has the fewest actuators first.
  std::vector<size_t> controlled_mirrors() const {
    std::vector<size_t> places(parameters_.mirrors.size());
    std::iota(places.begin(), places.end(), 0);
    for (const auto& name : outline_.names("offloads")) {
      if (goes_to_mirror("offloads." + name)) std::erase(places, mirror_at("offloads." + name + ".to"));
    }
    std::ranges::stable_sort(places, {}, [&](size_t place) { return parameters_.mirrors[place].actuators; });
    return places;
  }

  // Each mode moves one mirror, into a shape that no coarser one can make.
  MatrixXd all_modes() const {
    MatrixXd basis(parameters_.actuators(), 0);
    MatrixXd taken(instrument_.pupil.lit.size(), 0);
    for (const size_t place : controlled_mirrors()) {
      const MirrorParameters& mirror = parameters_.mirrors[place];
      const MatrixXd coupling = coupling_of(mirror);
      const MatrixXd shapes = mirror_shapes(place) * coupling;
      const MatrixXd commands = orthonormal_commands(shapes, taken);
      const Eigen::Index added = commands.cols();
      basis.conservativeResizeLike(MatrixXd::Zero(basis.rows(), basis.cols() + added));
      basis.rightCols(added).middleRows(mirror.first, mirror.actuators) = MatrixXd(coupling * commands);
      taken.conservativeResize(Eigen::NoChange, taken.cols() + added);
      taken.rightCols(added) = MatrixXd(shapes * commands);
    }
    return basis;
  }

  MatrixXd first_modes(int64_t count) const {
    const MatrixXd basis = all_modes();
    if (basis.cols() == 0)
      settings_.fail("mirrors", "found no shape to control, expected a mirror that no offload goes to");
    if (count > basis.cols()) {
      throw InputError(
          "--modes", "",
          fmt::format("found {}, expected at most the {} that the mirrors can make", count, basis.cols()));
    }
    return basis.leftCols(count > 0 ? count : basis.cols());
  }

  std::vector<bool> async_slopes() const {
    std::vector<bool> slow;
    for (size_t at = 0; at < parameters_.sensors.size(); ++at) {
      slow.insert(slow.end(), parameters_.sensors[at].slopes(),
                  parameters_.syncs[at].kind == SyncParameters::Kind::async);
    }
    return slow;
  }

  const Settings outline_;  // all keys but those that name files
  const Settings settings_;
  const Parameters parameters_;
  const Instrument instrument_;
  const Response response_;
};

// The files that Calibration::files() gives.
std::vector<OutputFile> outputs_in(const std::filesystem::path& folder, const Settings& outline) {
  std::vector<OutputFile> outputs;
  const auto add = [&](const std::string& name) { outputs.push_back({.path = folder / (name + ".fits")}); };
  for (const char* name : {"interaction", "basis", "modal-control", "control"}) add(name);
  for (const auto& sensor : outline.names("sensors")) add("reference-" + sensor);
  for (const auto& offload : outline.names("offloads")) add("offload-" + offload);
  return outputs;
}

}  // namespace

void calibrate(const ConfigArguments& config, const Conditions& conditions, int64_t most_modes,
               const OutputRule& rule) {
  const auto folder = std::filesystem::path(config.file).replace_extension(".sim");
  if (std::error_code absent; is_directory(folder, absent))
    rule.check(outputs_in(folder, config.load(Files::skip)), {.client = {.config = config}});
  const auto files = Calibration(config, conditions).files(most_modes);
  std::error_code error;
  std::filesystem::create_directory(folder, error);
  if (error) {
    throw InputError(folder.string(), "",
                     fmt::format("cannot be made ({}), expected the configuration in a folder of your own",
                                 error.message()));
  }
  for (const auto& [name, array] : files) {
    const auto file = folder / (name + ".fits");
    write_fits(file, array, signature_cards(rule.command()));
    say(fmt::format("Wrote {}, of shape {}", printable(file.string()), shape_text(array.shape)));
  }
}

}  // namespace aortc::sim
