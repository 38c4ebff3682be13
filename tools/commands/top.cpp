// `aortc top` shows a running daemon's state, latency, sky and events in the terminal.
#include <spdlog/fmt/fmt.h>
#include <spdlog/spdlog.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>
#include <map>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/client_flags.hpp"
#include "cli/histogram_text.hpp"
#include "cli/sky_report.hpp"
#include "client/connection.hpp"
#include "client/protocol.hpp"
#include "telemetry/notice.hpp"
#include "telemetry/recent_events.hpp"
#include "tools/commands/status_text.hpp"

namespace aortc {
namespace {

using Json = nlohmann::json;

constexpr size_t kEventsShown = 4;
constexpr int kFewestBars = 3;
constexpr std::array kHistogramTopics{"latency", "jitter", "age", "applied"};

struct TopArguments {
  ClientArguments client;
  int64_t count = 0;
};

volatile std::sig_atomic_t interrupted = 0;

// The latest message of each telemetry topic, and the last few events.
struct TelemetrySnapshot {
  std::map<std::string, Json> latest;
  Json events = Json::array();
  Json fault_time_ns;  // of the last fault that has joined the events
  std::optional<SkyReport> sky;
  int64_t heard_ns = steady_ns();

  void add_event(const Json& event) {
    const bool is_fault = event.at("kind") == "state" && event.at("state") == "fault";
    // A status can bring a fault just before its event does.
    if (is_fault && std::exchange(fault_time_ns, event.at("time_ns")) == event.at("time_ns")) return;
    add_recent_event(events, event, kEventsShown);
  }

  // Returns the last fault if it is newer than any among the events, as when it came before `top` started.
  const Json* missed_fault(const Json& status) const {
    const auto fault = status.find("last_fault");
    return fault != status.end() && fault->is_object() && fault->at("time_ns") > fault_time_ns ? &*fault
                                                                                               : nullptr;
  }

  bool stale() const {
    const double interval_s = latest.contains("status") ? latest.at("status").value("interval_s", 1.0) : 1.0;
    return steady_ns() - heard_ns > stale_after_ns(interval_s);
  }
};

std::string percentile(const Json& histogram, const char* key) {
  return histogram.at("count") == 0 ? "-" : duration_text(histogram.at(key).get<double>());
}

std::string table_row(std::string_view label, const Json& histogram) {
  return fmt::format("{:<20}{:>11}{:>11}{:>11}{:>11}{:>13}", label, percentile(histogram, "p50_us"),
                     percentile(histogram, "p99_us"), percentile(histogram, "p999_us"),
                     percentile(histogram, "max_us"), histogram.at("count").get<uint64_t>());
}

std::string plain_line(const TelemetrySnapshot& picture) {
  const Json& status = picture.latest.at("status");
  const Json& latency = picture.latest.at("latency");
  std::string line = fmt::format(
      "{} {}  latency p50 {} p99 {} p99.9 {} max {}  jitter p99 {}", time_text(status), state_text(status),
      percentile(latency, "p50_us"), percentile(latency, "p99_us"), percentile(latency, "p999_us"),
      percentile(latency, "max_us"), percentile(picture.latest.at("jitter"), "p99_us"));
  if (const auto applied = picture.latest.find("applied"); applied != picture.latest.end())
    line += fmt::format("  applied p50 {} p99 {}", percentile(applied->second, "p50_us"),
                        percentile(applied->second, "p99_us"));
  line += "  " + counters_text(status);
  for (const std::string& notice : warnings_of(status)) line += "  " + notice;
  if (picture.sky) line += "  " + sky_text(*picture.sky, status);
  return line;
}

std::string cut_to(std::string text, size_t columns) {
  constexpr std::string_view kMark = "...";
  if (text.size() <= columns || columns < kMark.size()) return text;
  size_t kept = columns - kMark.size();
  while (kept > 0 && (text[kept] & 0xC0) == 0x80) --kept;  // not within a UTF-8 character
  return text.replace(kept, std::string::npos, kMark);
}

// Adds the text in one style, broken between words. Its further lines are indented.
void add_wrapped(const std::string& text, std::string_view style, size_t columns,
                 std::vector<std::string>& lines) {
  std::vector<std::string> pieces;
  for (const std::string_view word : split(text, ' ')) {
    if (pieces.empty() || pieces.back().size() + 1 + word.size() > columns) {
      pieces.push_back(fmt::format("{}{}", pieces.empty() ? "" : "  ", word));
    } else {
      pieces.back() += fmt::format(" {}", word);
    }
  }
  for (const std::string& piece : pieces) lines.push_back(fmt::format("\033[{}m{}\033[0m", style, piece));
}

// Switches the terminal to its alternate screen for the lifetime of this object.
class Screen {
 public:
  Screen() { fmt::print("\033[?1049h\033[?25l\033[?7l"); }
  ~Screen() { std::fputs("\033[?7h\033[?25h\033[?1049l", stdout); }
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;

  static void draw(const TelemetrySnapshot& picture, const std::string& address) {
    winsize size{};
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row == 0) size = {.ws_row = 24, .ws_col = 80};
    if (size.ws_col > 1) --size.ws_col;  // erasing the rest of a full line would erase its last letter
    std::vector<std::string> lines = heading(picture, address, size.ws_col);
    if (picture.sky && picture.latest.contains("status"))
      lines.push_back(sky_text(*picture.sky, picture.latest.at("status"), size.ws_col));
    if (picture.latest.contains("latency")) add_figures(picture, size, lines);
    // On a full screen the figures give way to the events, though not the first line.
    const int rows_above = std::max(1, size.ws_row - static_cast<int>(picture.events.size()));
    lines.resize(std::min<size_t>(lines.size(), rows_above));
    for (const Json& event : picture.events)
      lines.push_back(fmt::format("\033[{}m{}\033[0m", event.at("severity") == "error" ? "1;31" : "0",
                                  cut_to(event_text(event), size.ws_col)));
    lines.resize(std::min<size_t>(lines.size(), size.ws_row));
    fmt::print("\033[H{}\033[J", fmt::join(lines, "\033[K\r\n"));
  }

 private:
  static std::vector<std::string> heading(const TelemetrySnapshot& picture, const std::string& address,
                                          size_t columns) {
    if (!picture.latest.contains("status")) return {"waiting for a daemon at " + printable(address)};
    const Json& status = picture.latest.at("status");
    const std::map<std::string, int> colours{{"closed", 32}, {"hold", 33}, {"fault", 31}};
    const auto colour = colours.find(status.at("state").get<std::string>());
    std::vector<std::string> lines{
        picture.stale() ? fmt::format("\033[1;37;41m STALE: nothing heard for {} s \033[0m last seen {}",
                                      (steady_ns() - picture.heard_ns) / kSecondNs, state_text(status))
                        : fmt::format("\033[1;{}m{}\033[0m", colour != colours.end() ? colour->second : 39,
                                      summary_text(status)),
        counters_text(status)};
    for (const std::string& warning : warnings_of(status)) add_wrapped(warning, "1;33", columns, lines);
    for (const std::string& advice : advice_of(status)) add_wrapped(advice, "1", columns, lines);
    std::ranges::move(rank_lines(status), std::back_inserter(lines));
    return lines;
  }

  static void add_figures(const TelemetrySnapshot& picture, const winsize& size,
                          std::vector<std::string>& lines) {
    lines.push_back(
        fmt::format("{:<20}{:>11}{:>11}{:>11}{:>11}{:>13}", "", "p50", "p99", "p99.9", "max", "frames"));
    for (const std::string topic : kHistogramTopics) {
      if (!picture.latest.contains(topic)) continue;
      lines.push_back(table_row(topic, picture.latest.at(topic)));
      lines.push_back(table_row("  since start", picture.latest.at(topic).at("total")));
    }
    const double deadline_us =
        picture.latest.contains("status") ? picture.latest.at("status").value("deadline_us", 0.0) : 0;
    const int rows = size.ws_row - static_cast<int>(lines.size() + 1 + kEventsShown);
    if (rows < kFewestBars) return;
    lines.push_back(fmt::format("\033[1mlatency since start\033[0m (deadline {}), both axes logarithmic",
                                duration_text(deadline_us)));
    for (auto& bar : draw_histogram(picture.latest.at("latency").at("total"), size.ws_col, rows))
      lines.push_back(std::move(bar));
  }
};

int top(const TopArguments& arguments) {
  if (arguments.count < 0) throw InputError("", "--count", "found a negative number, expected 0 or more");
  Connection connection(arguments.client, "telemetry", zmq::socket_type::sub);
  for (const char* topic : kHistogramTopics) connection.socket().set(zmq::sockopt::subscribe, topic);
  for (const char* topic : {"status", "event", "sky"})
    connection.socket().set(zmq::sockopt::subscribe, topic);
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { interrupted = 1; });
  std::optional<Screen> screen;
  if (isatty(STDOUT_FILENO) != 0) screen.emplace();

  TelemetrySnapshot picture;
  bool warned = false;
  std::string topic;
  for (int64_t intervals = 0; interrupted == 0 && (arguments.count == 0 || intervals < arguments.count);) {
    if (screen) Screen::draw(picture, connection.address());
    std::fflush(stdout);
    connection.connected();  // drains the socket's monitor, which must not fill up
    if (!screen && picture.stale() && !std::exchange(warned, true)) {
      spdlog::warn("nothing heard from {}; still listening", printable(connection.address()));
    }
    if (!connection.await_message(250 * kMillisecondNs)) continue;
    const auto parts = receive_parts(connection.socket());
    if (parts.size() != 2) continue;
    const std::string previous = std::exchange(topic, parts[0]->to_string());
    const Json& body = picture.latest[topic] = parse_json(*parts[1]);
    picture.heard_ns = steady_ns();
    warned = false;

    if (const Json* event = topic == "event"    ? &body
                            : topic == "status" ? picture.missed_fault(body)
                                                : nullptr) {
      if (!screen) fmt::print("{}{}\n", event_text(*event), printable(shape_and_remedy(*event)));
      picture.add_event(*event);
    }
    if (topic == "sky") {
      picture.sky.emplace(body);
    } else if (topic == "status" && std::ranges::count(kHistogramTopics, previous) > 0 &&
               picture.latest.contains("latency") && picture.latest.contains("jitter")) {
      ++intervals;  // the status of an interval follows its histograms
      if (!screen) fmt::print("{}\n", plain_line(picture));
    }
  }
  return 0;
}

}  // namespace

void declare_top(Command& command) {
  auto arguments = std::make_shared<TopArguments>();
  declare_client(command, arguments->client, "telemetry");
  command.option("--count", arguments->count, "Stop after this many telemetry intervals");
  command.action([arguments] { return top(*arguments); });
}

}  // namespace aortc
