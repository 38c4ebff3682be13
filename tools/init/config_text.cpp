#include "tools/init/config_text.hpp"

#include <spdlog/fmt/fmt.h>

#include "base/text.hpp"
#include "cli/quoting.hpp"

namespace aortc::init {
namespace {

std::string yaml_scalar(const std::string& text) { return parse_number(text) ? text : yaml_string(text); }

class ConfigText {
 public:
  ConfigText(const Answers& answers, const std::string& name, bool for_service)
      : answers_(answers), name_(name), for_service_(for_service) {}

  std::string write() {
    add("# Written by `aortc init`. Paths are relative to this file, and `aortc check` shows what it all "
        "means.");
    add("# `aortc calibrate all` adds the dark, the geometry, the reference and the matrices, and sets the "
        "gain.");
    add("version: 1");
    add("name: " + yaml_string(name_));
    add("rate_hz: " + answers_.rate, "the rate that the camera runs at; this key does not set it");
    add("engine: auto", "the GPU if there is one, and otherwise the CPU");
    add("start: open", "the loop closes only when `aortc ctl` tells it to");
    add_sensor();
    add("\ncontroller:");
    add("  type: integrator");
    add("  gain: 0.05", "per frame");
    add("  leak: 0.01", "the part of the correction that is forgotten in each frame");
    add_mirror();
    add("\ncontrol:", "for `aortc ctl`, `calibrate` and `adapt`");
    add("  zmq: " + socket("control"));
    add("telemetry:", "for `aortc top` and `dashboard`");
    add("  zmq: " + socket("telemetry"));
    return text_;
  }

 private:
  void add(const std::string& line, std::string_view comment = {}) {
    constexpr size_t kCommentColumn = 32;
    const size_t width = kCommentColumn + (line.starts_with('\n') ? 1 : 0);
    text_ += comment.empty() ? line + "\n" : fmt::format("{:{}}  # {}\n", line, width, comment);
  }

  std::string socket(const char* use) const {
    return yaml_string(for_service_ ? fmt::format("ipc:///run/aortc/{}/{}.sock", name_, use)
                                    : fmt::format("ipc://{}-{}.sock", name_, use));
  }

  void add_sensor() {
    add("\nsensors:");
    add("  - name: wfs");
    add("    type: " + answers_.sensor);
    add("    source:");
    if (answers_.camera == "shm") {
      add("      shm: " + yaml_string(answers_.camera_stream), "the stream that the camera's driver writes");
    } else if (answers_.camera == "genicam") {
      add("      genicam: " + yaml_string(answers_.camera_address), "the daemon drives this camera itself");
      if (!answers_.features.empty())
        add("      features:", "under the camera's own names, and in its units");
      for (const std::string& feature : answers_.features) {
        const size_t equals = feature.find('=');
        add(fmt::format("        {}: {}", yaml_string(feature.substr(0, equals)),
                        yaml_scalar(feature.substr(equals + 1))));
      }
    } else {
      add("      zmq: " + socket("wfs"), "the camera's driver publishes its frames here");
      if (for_service_) add("      bind: true", "only the daemon may make sockets in that folder");
    }
    add(fmt::format("    frame: {{width: {}, height: {}, dtype: {}}}", answers_.width, answers_.height,
                    answers_.dtype));
  }

  void add_mirror() {
    add("\nmirrors:");
    add("  - name: dm");
    add("    actuators: " + answers_.actuators);
    add("    sink:");
    if (answers_.mirror == "shm") {
      add("      shm: " + yaml_string(answers_.mirror_stream), "the stream that the mirror's driver reads");
      add("      create: true", "the daemon makes the stream if it is missing");
      if (!answers_.driver.empty())
        add("      driver: " + yaml_string(answers_.driver), "tells the driver from other readers");
    } else {
      add("      zmq: " + socket("dm"), "the mirror's driver subscribes to its commands here");
    }
    if (!answers_.map.empty()) add("    map: " + yaml_string(answers_.map), "where the actuators lie");
    add("    offset: " + yaml_scalar(answers_.flat),
        "the flat shape, at which the mirror starts and is left");
    add("    limits:", "in the driver's units; no command ever breaks them");
    add("      min: " + answers_.min);
    add("      max: " + answers_.max);
    add("      step: " + answers_.step, "the largest change from one command to the next");
    if (!answers_.neighbour.empty())
      add("      neighbour: " + answers_.neighbour, "the largest difference between adjacent actuators");
  }

  const Answers& answers_;
  const std::string& name_;
  const bool for_service_;
  std::string text_;
};

}  // namespace

std::string config_text(const Answers& answers, const std::string& name, bool for_service) {
  return ConfigText(answers, name, for_service).write();
}

}  // namespace aortc::init
