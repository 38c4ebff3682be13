#include "tools/replay/player.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/version.hpp"
#include "daemon/loop/tape_writer.hpp"
#include "pipeline/control/adapted_law.hpp"
#include "pipeline/control/control_law.hpp"
#include "telemetry/recording/state_file.hpp"

namespace aortc::replay {
namespace {

// The timeout is long, since a replay has no deadline and its GPU may be shared.
constexpr int64_t kEngineTimeoutNs = 60 * kSecondNs;

class StateLoader final : public StateVisitor {
 public:
  StateLoader(std::filesystem::path file, uint64_t format) : file_(std::move(file)), format_(format) {}

  uint64_t format() const noexcept override { return format_; }

 private:
  static std::string text_of(const Name& name) {
    return fmt::format("{}{}.{}", name.owner, name.place ? std::to_string(*name.place) : "", name.part);
  }
  void visit(const Name& name, DataType dtype, std::span<std::byte> values) override {
    StatePart part{text_of(name), dtype, std::vector<std::byte>(values.size())};
    read_state(file_, part);
    copy_values(part.values, values.data());
  }
  void refuse(const Name& name) override {
    throw InputError(file_.string(), text_of(name),
                     "found a value out of range, expected the file as it was recorded");
  }

  std::filesystem::path file_;
  uint64_t format_;
};

// The handler of FrameCycle::run_frame for a recorded frame, whose step holds all that was decided.
struct RecordedFrame {
  void warm_cache() const {}
  const Step* decide() const { return &step; }
  void send() const {}
  void note_law_updated() const {}
  bool send_offload(size_t offload, std::span<const float> /*values*/) const {
    return (step.offloaded >> offload & 1U) != 0;
  }
  void inspect(bool /*finite*/) const { compare(); }

  const Step& step;
  std::function<void()> compare;
};

// A run has a plug-in from its start to its end, or never.
void require_recorded_kind_of_law(const Settings& settings, const Parameters& parameters) {
  if (configured_control_law(settings).is_plugin != (parameters.plugin_library != nullptr))
    settings.fail("controller.type",
                  "found a change to or from a plug-in, expected the law that was recorded");
}

// Makes each sensor a vector of its own slopes, for a recording without pixels.
Settings with_slopes_for_pixels(Settings settings) {
  for (const std::string& name : settings.names("sensors")) {
    const std::string key = "sensors." + name;
    const size_t slopes = compile_sensor(settings, name, 0).slopes();
    if (slopes == 0) continue;
    for (const std::string& below : settings.keys_below(key)) settings.erase(below);
    settings.set(key + ".type", std::string("vector"));
    settings.set(key + ".frame.width", static_cast<double>(slopes));
  }
  return settings;
}

std::vector<float> read_row(ArrayReader& file, size_t row) {
  std::vector<float> values(file.shape().back());
  file.read(row * values.size(), std::as_writable_bytes(std::span(values)));
  return values;
}

}  // namespace

// The open files of one segment. A reader is null if its stream is missing or is not compared.
struct Player::Files {
  RowShapes shapes;
  std::filesystem::path folder;
  std::vector<std::unique_ptr<ArrayReader>> pixels;
  std::unique_ptr<ArrayReader> slopes, modes, commands, own_clock;
  size_t own_clock_row = 0;
};

Player::Player(Recording& recording, std::vector<std::string> overrides, const Segment& first,
               std::shared_ptr<const PluginLibrary> plugin)
    : recording_(recording), overrides_(std::move(overrides)) {
  const Settings recorded = from_recorded_inputs(recording_.settings(first.generation));
  parameters_ = std::make_unique<Parameters>(compile_with_plugin(recorded, std::move(plugin)));
  require_recorded_kind_of_law(recorded, *parameters_);
  cycle_.emplace(*parameters_, nullptr, parameters_->joined(&MirrorParameters::park));
  StateLoader state(recording_.folder() / first.folder / "state.fits", recording_.manifest().format);
  cycle_->visit_state(state);

  const Settings settings = settings_of(first.generation);
  altered_ = std::ranges::any_of(changed_keys(recorded, settings), [](const std::string& key) {
    return key != "engine" && !key.starts_with("realtime.");
  });
  if (altered_) {
    overridden_start_ = settings;
    return;
  }
  engine_ = EngineChoice(settings).make(*parameters_, {});
  description_ = engine_->description();
  cycle_->switch_to(parameters_.get(), engine_.get(), {});
}

Settings Player::from_recorded_inputs(const Settings& settings) const {
  return recording_.manifest().streams.pixels ? settings : with_slopes_for_pixels(settings);
}

Settings Player::settings_of(uint64_t generation) {
  Settings settings = from_recorded_inputs(recording_.settings(generation, overrides_));
  settings.erase("realtime");  // those cores may be a running daemon's
  // Adapt's filters would hide a law that the user wants to try.
  const auto sets_law = [](std::string_view assignment) {
    return std::ranges::count(kLawKeys, assignment.substr(0, assignment.find('='))) > 0;
  };
  if (std::ranges::any_of(overrides_, sets_law)) settings.erase(kAdaptedSection);
  return settings;
}

void Player::adopt(const Settings& settings, const Step& step) {
  auto next = std::make_unique<Parameters>(compile(settings, parameters_.get()));
  require_recorded_kind_of_law(settings, *next);
  next->reverts = step.kind == StepKind::revert;
  const bool same_entries = next->sensors.size() == parameters_->sensors.size() &&
                            next->mirrors.size() == parameters_->mirrors.size() &&
                            next->offloads.size() == parameters_->offloads.size() &&
                            std::ranges::equal(next->mirrors, parameters_->mirrors, {},
                                               &MirrorParameters::actuators, &MirrorParameters::actuators) &&
                            std::ranges::equal(next->offloads, parameters_->offloads, {},
                                               &OffloadParameters::from, &OffloadParameters::from) &&
                            std::ranges::equal(next->offloads, parameters_->offloads, {},
                                               &OffloadParameters::to, &OffloadParameters::to);
  if (!same_entries || parameters_->rewired_by(*next)) {
    throw InputError(settings.file().string(), "",
                     "found other sensors, mirrors or offloads, expected those that were recorded");
  }
  if (engine_ && parameters_->same_shape(*next)) {
    engine_->stage(*next);
    cycle_->switch_to(next.get(), engine_.get(), step.closed);
    engine_->retire();
  } else {
    cycle_->drop_engine();
    engine_.reset();
    engine_ = EngineChoice(settings).make(*next, {});
    description_ = engine_->description();
    cycle_->switch_to(next.get(), engine_.get(), step.closed);
  }
  parameters_ = std::move(next);
}

void Player::judge_exactness(const Segment& segment) {
  // Once a segment is inexact, all later ones are too, since the differences stay in the controller's state.
  if (inexact_because_) return;
  const std::string& program = recording_.manifest().program;
  if (altered_) {
    inexact_because_ = "--set changes the configuration";
  } else if (!recording_.manifest().streams.pixels) {
    inexact_because_ = "it is replayed from the slopes";
  } else if (engine_->name() != segment.engine || description_ != segment.arithmetic) {
    inexact_because_ =
        printable(fmt::format("it was recorded on {} ({})", segment.engine, segment.arithmetic));
  } else if (program != program_version()) {
    inexact_because_ = "it was recorded by version " + printable(program);
  }
}

Player::Files Player::open(const Segment& segment) const {
  Files files{row_shapes(*parameters_), recording_.folder() / segment.folder};
  const Streams& streams = recording_.manifest().streams;
  const auto checked = [&](std::unique_ptr<ArrayReader> file, const std::string& name, DataType dtype,
                           size_t width) {
    if (file && file->dtype() == dtype && file->shape().back() == width) return file;
    throw InputError((files.folder / (name + ".fits")).string(), "",
                     fmt::format("found {}, expected rows of {} values of {}",
                                 file ? "other values" : "no file", width, name_of(dtype)));
  };
  const auto vectors = [&](const std::string& name, bool kept, size_t length) {
    return kept && length > 0 && segment.frames > 0
               ? checked(recording_.open(segment, name, length), name, DataType::float32, length)
               : nullptr;
  };
  for (const SensorParameters& sensor : parameters_->sensors) {
    const std::string name = "pixels." + sensor.name;
    if (segment.frames == 0 || !streams.pixels) break;
    files.pixels.push_back(checked(recording_.open(segment, name, sensor.frame.pixels()), name,
                                   sensor.frame.dtype, sensor.frame.width));
  }
  files.slopes = vectors("slopes", streams.slopes, files.shapes.slopes);
  files.modes = vectors("modes", streams.modes && !altered_, files.shapes.modes);
  files.commands = vectors("commands", streams.commands, files.shapes.actuators);
  if (streams.commands && files.shapes.actuators > 0 &&
      std::ranges::count(recording_.events(segment), StepKind::command, &Step::kind) > 0) {
    files.own_clock = checked(std::make_unique<ArrayReader>(files.folder / "own_clock.fits"), "own_clock",
                              DataType::float32, files.shapes.actuators);
  }
  return files;
}

void Player::play(const Segment& segment, Comparison& comparison) {
  const std::vector<Step> frames = recording_.frames(segment);
  const std::vector<Step> events = recording_.events(segment);
  if (const auto settings = std::exchange(overridden_start_, std::nullopt))
    adopt(*settings,
          {.kind = StepKind::parameters, .closed = frames.empty() ? uint16_t{0} : frames[0].closed});
  judge_exactness(segment);
  comparison.enter_segment(segment.folder, !inexact_because_);
  Files files = open(segment);
  auto event = events.begin();
  for (size_t row = 0; row <= frames.size(); ++row) {
    for (; event != events.end() && event->row == row; ++event) play_step(*event, files, comparison);
    if (row < frames.size()) play_step(frames[row], files, comparison);
  }
}

// A `place` step begins a segment, so that segment's state file holds the position where the mirror was
// found.
void Player::place(MirrorSet mirrors, const Files& files) {
  StateLoader state(files.folder / "state.fits", recording_.manifest().format);
  for (size_t at = 0; at < parameters_->mirrors.size(); ++at) {
    if (!mirrors[at]) continue;
    std::vector<float> position(parameters_->mirrors[at].actuators);
    state.enter("mirror", at);
    state.values("command", std::span(position));
    state.require("command", all_finite(position));
    cycle_->place(at, position);
  }
}

void Player::give_inputs(const Step& step, Files& files) {
  const FrameInput input = cycle_->input();
  for (size_t at = 0; at < parameters_->sensors.size(); ++at) {
    const SensorParameters& sensor = parameters_->sensors[at];
    const bool absent = (step.absent >> at & 1U) != 0;
    input.set_absent(at, absent);
    if (absent) continue;
    input.begin_frame(at);
    if (!files.pixels.empty()) {
      files.pixels[at]->read(step.row * sensor.frame.pixels(), input.buffer(at));
    } else if (sensor.slopes() > 0) {
      files.slopes->read(step.row * parameters_->slopes() + sensor.layout.first_x, input.buffer(at));
    }
  }
}

void Player::play_step(const Step& step, Files& files, Comparison& comparison) {
  if (step.adopts()) return adopt(settings_of(step.generation), step);
  const bool is_frame = step.kind == StepKind::frame;
  const MirrorSet named = step.mirrors | step.closed;
  if ((named & ~parameters_->all_mirrors()).any() || (step.closed != 0 && !parameters_->can_close()) ||
      (is_frame && row_shapes(*parameters_) != files.shapes)) {
    throw InputError(
        files.folder.string(), "",
        fmt::format("found parameters that do not fit sequence {}, expected its shapes and its mirrors",
                    step.sequence));
  }
  if (step.kind == StepKind::place) return place(step.mirrors, files);
  if (step.kind == StepKind::state) return;
  if (!step.sends()) return cycle_->act(step.kind, step.mirrors);

  const auto compare_results = [&] {
    const Corrector& corrector = cycle_->corrector();
    const EngineBuffers& buffers = cycle_->buffers();
    const auto compare = [&](Stage stage, ArrayReader* file, size_t row, std::span<const float> replayed) {
      if (file != nullptr) comparison.compare(stage, step, *parameters_, read_row(*file, row), replayed);
    };
    std::vector<float> command;
    for (size_t at = 0; at < parameters_->mirrors.size(); ++at)
      command.insert(command.end(), corrector.command(at).begin(), corrector.command(at).end());
    if (!is_frame) return compare(Stage::commands, files.own_clock.get(), files.own_clock_row++, command);
    compare(Stage::slopes, files.slopes.get(), step.row, buffers.slopes);
    compare(Stage::modes, files.modes.get(), step.row, buffers.products.first(files.shapes.modes));
    compare(Stage::commands, files.commands.get(), step.row, command);
  };
  if (!is_frame) {
    cycle_->run_command(step, [] {});
    return compare_results();
  }

  give_inputs(step, files);
  const RecordedFrame frame{step, compare_results};
  if (cycle_->run_frame(steady_ns() + kEngineTimeoutNs, frame) == FrameCycle::Outcome::done) return;
  const std::string why = engine_->failure().value_or("it did not answer");
  std::ignore = engine_.release();  // cleaning up after a hung GPU would hang too
  throw std::runtime_error("the engine failed: " + why);
}

}  // namespace aortc::replay
