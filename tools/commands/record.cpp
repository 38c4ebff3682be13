// `aortc record` reads a running daemon's tape over the control socket, and writes it as a recording.
#include <spdlog/spdlog.h>

#include <random>
#include <thread>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/client_flags.hpp"
#include "cli/progress.hpp"
#include "cli/stop_signals.hpp"
#include "client/control_client.hpp"
#include "telemetry/recording/writer.hpp"

namespace aortc {
namespace {

struct RecordArguments {
  ClientArguments client;
  std::string out, frames, seconds;
  std::string streams = "pixels,slopes,modes,commands";
  double rotate_mb = 1024;
};

struct DaemonLost : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Fetches the tape and the parameters of one run of a daemon. If the daemon restarts, it throws DaemonLost.
class TapeClient {
 public:
  TapeClient(const ClientArguments& arguments, const Streams& streams) : client_(arguments, kTimeoutS) {
    const Reply reply = client_.ask({.json = {{"op", "_generation"}}});
    throw_if_refused(reply);
    const auto& result = reply.json.at("result");
    if (result.at("tape_version") != kTapeVersion) {
      throw std::runtime_error(fmt::format("the daemon is of version {}: record with that same version",
                                           printable(result.at("program").get<std::string>())));
    }
    keep(reply);
    const Settings& settings = generation_->settings;
    manifest_ = {.program = result.at("program"),
                 .name = settings.text("name"),
                 .reason = "record",
                 .run = reply.json.at("run"),
                 .sensors = settings.names("sensors"),
                 .mirrors = settings.names("mirrors"),
                 .streams = streams};
    if (result.value("pixels", true)) return;
    manifest_.streams.pixels = false;
    if (manifest_.streams.names().empty())
      throw InputError(
          "--streams", "",
          "found pixels, expected slopes, modes or commands: a loop on several ranks records no pixels");
  }

  const Manifest& blank_manifest() const { return manifest_; }
  uint64_t generation_number() const { return number_; }

  std::shared_ptr<const Generation> generation(uint64_t number) {
    if (number == number_) return generation_;
    const Reply reply = ask("_generation", {{"number", number}, {"has_previous", number == number_ + 1}});
    if (reply.json.at("result").is_null()) {
      number_ = kNone;
      return nullptr;
    }
    keep(reply);
    return generation_;
  }

  // Returns the tape from where the last call ended. The first call starts at the present.
  Reply read() {
    Reply reply =
        ask("_tape", {{"reader", reader_}, {"from", position_}, {"streams", manifest_.streams.names()}});
    position_ = reply.json.at("result").at("next");
    return reply;
  }

 private:
  static constexpr double kTimeoutS = 60;
  static constexpr uint64_t kNone = std::numeric_limits<uint64_t>::max() - 1;

  Reply ask(const char* op, nlohmann::json args) {
    try {
      Reply reply = client_.ask({.json = {{"op", op}, {"args", std::move(args)}, {"if_run", manifest_.run}}});
      throw_if_refused(reply);
      return reply;
    } catch (const std::exception& error) {
      throw DaemonLost(error.what());
    }
  }

  void keep(const Reply& reply) {
    const auto& result = reply.json.at("result");
    Settings settings = saved_settings(reply);
    for (const std::string key : result.at("kept")) {
      if (!generation_) throw std::runtime_error("the daemon refers to parameters that it never sent");
      settings.set(key, generation_->settings.value(key));
    }
    number_ = result.at("number");
    generation_ = std::make_shared<const Generation>(
        Generation{std::move(settings), result.at("engine"), result.at("arithmetic")});
  }

  ControlClient client_;
  const uint64_t reader_ = std::random_device()();
  Manifest manifest_;
  uint64_t number_ = kNone;
  std::shared_ptr<const Generation> generation_;
  nlohmann::json position_;
};

std::optional<double> record_limit(const char* flag, const std::string& text, bool whole) {
  constexpr double kLargest = 1e9;
  if (text.empty()) return std::nullopt;
  const auto number = parse_number(text);
  if (!number || !(*number > 0 && *number <= kLargest) || (whole && *number != std::floor(*number))) {
    throw InputError(flag, "",
                     fmt::format("found {}, expected a {}number above 0 and up to 1e9", excerpt(text),
                                 whole ? "whole " : ""));
  }
  return number;
}

struct RecordLimits {
  std::optional<double> frames, seconds;
};

void show_recorded(Progress& progress, const Manifest& manifest, const RecordLimits& limits,
                   int64_t elapsed_ns) {
  const double elapsed_s = static_cast<double>(elapsed_ns) / kSecondNs;
  std::optional<double> share;
  if (limits.frames) share = static_cast<double>(manifest.frames()) / *limits.frames;
  if (limits.seconds) share = elapsed_s / *limits.seconds;
  progress.show(share, fmt::format("{} frame(s) in {:.0f} s, {} gap(s){}", manifest.frames(), elapsed_s,
                                   manifest.gaps.size(), share ? "" : "; Ctrl-C ends it"));
}

// Copies the tape to the writer until the recording ends, and returns the `ending` for the manifest.
std::string follow_tape(TapeClient& client, RecordingWriter& writer, const RecordLimits& limits,
                        StopSignals& stop) {
  Progress progress("recording");
  const int64_t began_ns = steady_ns();
  std::optional<uint64_t> last_position;
  while (!writer.full()) {
    // After a stop, the tape is still fetched up to where it ended at that moment.
    const bool stopping =
        stop.arrived() || (limits.seconds && steady_ns() - began_ns >= seconds_to_ns(*limits.seconds));
    const Reply reply = client.read();
    const auto& result = reply.json.at("result");
    if (stopping && !last_position) last_position = result.at("end");
    if (result.at("overrun")) writer.skip("overrun");
    writer.take(reply.arrays.empty() ? std::span<const std::byte>() : reply.arrays[0].values);
    show_recorded(progress, writer.manifest(), limits, steady_ns() - began_ns);
    if (writer.full() || (last_position && result.at("next") >= *last_position)) break;
    if (result.at("ended")) return "daemon_stopped";
    if (result.at("next") >= result.at("end")) std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return "complete";
}

void print_recorded(const Manifest& manifest, const std::string& folder) {
  for (const Gap& gap : manifest.gaps) {
    spdlog::warn("gap after sequence {} ({}){}", gap.after_sequence, gap.cause,
                 gap.missing ? fmt::format(": {} command(s) missing", *gap.missing) : ", to the end");
  }
  fmt::print("{} frame(s) in {} segment(s), with {} gap(s), in {}\n", manifest.frames(),
             manifest.segments.size(), manifest.gaps.size(), printable(folder));
}

int record(const RecordArguments& arguments) {
  const auto frames = record_limit("--frames", arguments.frames, true);
  const auto seconds = record_limit("--seconds", arguments.seconds, false);
  if (frames && seconds) throw InputError("--frames", "", "found it with --seconds, expected one of the two");
  const auto rotate_mb = record_limit("--rotate-mb", fmt::format("{}", arguments.rotate_mb), false);
  WriterLimits limits{.segment_bytes = static_cast<uint64_t>(rotate_mb.value_or(0) * (1 << 20))};
  if (frames) limits.frames = static_cast<uint64_t>(*frames);
  const auto streams = names_in({arguments.streams});

  StopSignals stop;
  std::signal(SIGXFSZ, SIG_IGN);  // a limit on file sizes is then a full disk like any other
  TapeClient client(arguments.client, Streams::named(streams));
  RecordingWriter writer(arguments.out, client.blank_manifest(),
                         std::bind_front(&TapeClient::generation, &client), limits);
  const auto cut_short = [&](const char* ending, const std::string& gap, const std::exception& error) {
    writer.finish(ending, gap);
    print_recorded(writer.manifest(), arguments.out);
    return std::runtime_error(fmt::format("the recording was cut short: {}", error.what()));
  };
  std::string ending;
  try {
    writer.keep_generation(client.generation_number());  // first, since a large matrix would cost a gap
    ending = follow_tape(client, writer, {frames, seconds}, stop);
  } catch (const DaemonLost& error) {
    throw cut_short("daemon_lost", "", error);
  } catch (const std::exception& error) {
    throw cut_short("write_failed", "write_failed", error);
  }
  writer.finish(ending);
  print_recorded(writer.manifest(), arguments.out);
  if (ending != "complete" && (frames || seconds))
    throw std::runtime_error("the recording was cut short: the daemon stopped");
  return writer.manifest().gaps.empty() ? 0 : 1;
}

}  // namespace

void declare_record(Command& command) {
  auto arguments = std::make_shared<RecordArguments>();
  declare_client(command, arguments->client, "control");
  command.required("--out DIR", arguments->out, "A new or empty folder");
  command.option("--frames N", arguments->frames, "Stop after so many frames");
  command.option("--seconds", arguments->seconds, "Stop after so long; with neither, at Ctrl-C");
  command.option("--streams LIST", arguments->streams, "The arrays to keep, with commas between");
  command.option("--rotate-mb MB", arguments->rotate_mb, "Begin a new segment once one has this size");
  command.action([arguments] { return record(*arguments); });
}

}  // namespace aortc
