// `aortc process` runs the production loop over files of frames, and writes the slopes and commands.
#include <spdlog/spdlog.h>

#include <deque>

#include "base/error.hpp"
#include "cli/key_use.hpp"
#include "cli/output_rule.hpp"
#include "cli/reduced_settings.hpp"
#include "cli/signature.hpp"
#include "daemon/driver/loop_driver.hpp"
#include "formats/arrays/array_reader.hpp"
#include "formats/fits.hpp"
#include "pipeline/parameters/load_configuration.hpp"

namespace aortc {
namespace {

struct ProcessArguments {
  ConfigArguments config;
  std::vector<std::string> frames;  // a file for each sensor
  std::string slopes, commands;
  OutputRule rule;
};

// The loop cannot throw, so the first file error is kept here to be rethrown later. It also ends the frames.
struct FirstError {
  void attempt(const auto& action) noexcept {
    try {
      if (!first) action();
    } catch (...) {
      first = std::current_exception();
    }
  }
  std::exception_ptr first;
};

// Gives the loop a frame only when it has finished the last, so that none is skipped.
class FileSource final : public Source {
 public:
  FileSource(ArrayReader& file, const FrameFormat& format, size_t frames, FirstError& trouble)
      : file_(file), format_(format), frames_(frames), trouble_(trouble) {}

  void prepare(std::span<std::byte> frame_buffer) noexcept override {
    if (frame_buffer.empty()) return;
    trouble_.attempt([&] {
      file_.read(next_ * format_.pixels(), frame_buffer);
      ready_ = frame_buffer;
    });
  }

  bool receive(Delivery& delivery) noexcept override {
    if (ready_.empty()) return false;
    delivery = {.form = Delivery::Form::bare, .values = std::exchange(ready_, {}), .seen_ns = steady_ns()};
    ++next_;
    return true;
  }

  bool exhausted() const noexcept override { return next_ == frames_ || trouble_.first; }

 private:
  ArrayReader& file_;
  const FrameFormat format_;
  const size_t frames_;
  FirstError& trouble_;
  size_t next_ = 0;
  std::span<const std::byte> ready_;
};

// A file of shape (frames, n), or nothing where it was not asked for.
class Table {
 public:
  Table(const std::string& file, size_t frames, size_t columns, FirstError& trouble) : trouble_(trouble) {
    if (!file.empty()) writer_.emplace(file, std::array{frames, columns}, signature_cards("process"));
  }
  void add_row(std::span<const float> row) noexcept {
    if (writer_) trouble_.attempt([&] { writer_->append(row); });
  }
  void commit() {
    if (writer_) writer_->commit();
  }

 private:
  FirstError& trouble_;
  std::optional<FitsWriter> writer_;
};

// The mirrors are sent their commands in order, so together these write one row.
class CommandSink final : public LocalSink {
 public:
  CommandSink(Table& table, const WireFormat& wire) : table_(table), values_(wire.values()) {}
  bool send(const MessageHeader& header, std::span<const std::byte> values) noexcept override {
    if ((header.flags & kFlagOwnClock) != 0) return true;
    with_value_type(header.dtype, [&]<class Type>(Type) {
      std::copy_n(reinterpret_cast<const Type*>(values.data()), values_.size(), values_.begin());
    });
    table_.add_row(values_);
    return true;
  }

 private:
  Table& table_;
  std::vector<float> values_;
};

class SlopeObserver final : public FrameObserver {
 public:
  explicit SlopeObserver(Table& table) : table_(table) {}
  void observe(const MessageHeader& /*header*/, std::span<const float> slopes) noexcept override {
    table_.add_row(slopes);
  }

 private:
  Table& table_;
};

size_t count_frames(const ArrayReader& file, const SensorParameters& sensor) {
  return value_count(file.shape()) / sensor.frame.pixels();
}

void check_outputs(const ProcessArguments& arguments, const Settings& settings,
                   const Parameters& parameters) {
  arguments.rule.check({{.path = arguments.slopes}, {.path = arguments.commands}},
                       {.client = {.config = arguments.config}, .others = arguments.frames});
  if (parameters.slopes() == 0) {
    const std::string sensor = "sensors." + parameters.sensors[0].name;
    if (settings.text(sensor + ".type") == "pyramid")
      settings.fail(sensor + ".pupils", "missing, expected pupils to find slopes in");
    settings.fail(sensor + ".subapertures", "missing, expected boxes to find slopes in");
  }
  if (!arguments.commands.empty() && !parameters.can_close()) {
    settings.fail("reconstructor.matrix", "missing, expected a matrix for --commands");
  }
}

ArrayReader open_frames(const std::string& name, const Settings& settings, const std::string& frame_key) {
  WantedShape wanted =
      wanted_frames(settings.integer(frame_key + ".height"), settings.integer(frame_key + ".width"));
  wanted.text += " by " + frame_key;
  return ArrayReader(name, wanted);
}

// Also opens the files of frames. Each one's own pixel type stands in for its camera's.
Settings settings_for(const ProcessArguments& arguments, std::deque<ArrayReader>& files) {
  Settings settings = arguments.config.load(Files::pending);
  const auto sensors = settings.names("sensors");
  if (sensors.size() != arguments.frames.size() && !sensors.empty()) {
    throw InputError("", "FRAMES",
                     fmt::format("found {} file(s), expected one for each sensor: {}",
                                 arguments.frames.size(), fmt::join(sensors, ", ")));
  }
  for (size_t at = 0; at < sensors.size(); ++at) {
    const std::string key = "sensors." + sensors[at] + ".frame";
    files.push_back(open_frames(arguments.frames[at], settings, key));
    settings.set(key + ".dtype", std::string(name_of(files.back().dtype())));
  }
  configure_offline_closed_loop(settings);
  for (const auto& name : settings.names("offloads")) {
    if (arguments.commands.empty() || !settings.keys_below("offloads." + name + ".to").empty())
      settings.erase("offloads." + name);
  }
  settings.set("recorder.enabled", false);
  settings.erase("realtime");  // those cores may be a running daemon's
  read_pending_files(settings);
  return settings;
}

int process(const ProcessArguments& arguments) {
  std::deque<ArrayReader> files;
  const Settings settings = settings_for(arguments, files);
  const auto parameters = std::make_shared<const Parameters>(compile_loading_plugin(settings));
  const size_t frames = count_frames(files[0], parameters->sensors[0]);
  FirstError trouble;
  LoopPorts ports;
  for (size_t at = 0; at < files.size(); ++at) {
    if (const size_t own = count_frames(files[at], parameters->sensors[at]); own != frames) {
      throw InputError(
          arguments.frames[at], "",
          fmt::format("found {} frame(s), expected {} as in {}", own, frames, arguments.frames[0]));
    }
    ports.sources.push_back(
        std::make_unique<FileSource>(files[at], parameters->sensors[at].frame, frames, trouble));
  }
  check_outputs(arguments, settings, *parameters);

  size_t values_sent = 0;
  for (const auto& mirror : parameters->mirrors) values_sent += mirror.wire.values();
  Table slopes(arguments.slopes, frames, parameters->slopes(), trouble);
  Table commands(arguments.commands, frames, values_sent, trouble);
  SlopeObserver observer(slopes);
  ports.observer = &observer;
  for (const auto& mirror : parameters->mirrors)
    ports.sinks.push_back(std::make_unique<CommandSink>(commands, mirror.wire));

  const EngineChoice engine(settings, parameters.get());
  LoopDriver driver(settings, parameters, engine, std::move(ports), nullptr, /*supervised=*/false);
  driver.wait();
  if (trouble.first) std::rethrow_exception(trouble.first);
  if (const auto why = driver.engine_failure()) throw std::runtime_error("the engine failed: " + *why);
  slopes.commit();
  commands.commit();
  if (const uint64_t count = driver.report().non_finite.get()) {
    spdlog::warn("{} frame(s) gave a non-finite product, and repeat the command before", count);
  }
  fmt::print("{} frame(s), {} slopes, {} actuators, engine {}\n", frames, parameters->slopes(),
             parameters->can_close() ? parameters->actuators() : 0, engine.name());
  return 0;
}

}  // namespace

void declare_process(Command& command) {
  auto arguments = std::make_shared<ProcessArguments>();
  declare_config(command, arguments->config);
  command.required("FRAMES FILE", arguments->frames, "For each sensor, a file with one frame or several");
  command.option("--slopes FILE", arguments->slopes,
                 "Write the slopes to this FITS file, as (frames, slopes)");
  command.option("--commands FILE", arguments->commands,
                 "Write the commands to this FITS file, as (frames, actuators)");
  arguments->rule.declare(command);
  command.only_if(
      {"--force"}, [arguments] { return !(arguments->slopes.empty() && arguments->commands.empty()); },
      "with --slopes or --commands");
  restrict_keys(command, arguments->config,
                offline_key_use({"name", "realtime", "recorder", "telemetry", "*.*.frame.dtype", "*.*.sync",
                                 "*.*.reuse", "*.*.max_age_s", "*.*.park"}));
  command.action([arguments] { return process(*arguments); });
}

}  // namespace aortc
