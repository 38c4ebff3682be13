// Arbitrary bytes as a control request: parsed, applied to a configuration and compiled. The input is JSON,
// then each further part behind the letters "PART".
#include <cstdlib>

#include "base/error.hpp"
#include "daemon/control/request.hpp"
#include "pipeline/command/corrector.hpp"

namespace aortc {
namespace {

Settings make_settings() {
  Settings settings;
  settings.add_entry("sensors", "wfs");
  settings.add_entry("mirrors", "dm");
  for (const char* key : {"sensors.wfs.frame.width", "sensors.wfs.frame.height", "mirrors.dm.actuators"}) {
    settings.set(key, 2.0);
  }
  settings.set("sensors.wfs.subapertures", Array::from({1, 4}, {0, 0, 2, 2}));
  settings.set("reconstructor.matrix", Array::from({2, 2}, {1, 2, 3, 4}));
  settings.set("controller.gain", 0.5);
  settings.set("mirrors.dm.limits.min", -1.0);
  settings.set("mirrors.dm.limits.max", 1.0);
  return settings;
}

std::vector<Part> cut_into_parts(std::string_view bytes) {
  constexpr std::string_view kSeparator = "PART";
  std::vector<Part> parts;
  while (true) {
    const size_t end = std::min(bytes.find(kSeparator), bytes.size());
    parts.push_back(std::make_shared<zmq::message_t>(bytes.data(), end));
    if (end == bytes.size()) return parts;
    bytes.remove_prefix(end + kSeparator.size());
  }
}

// Whatever is accepted must be something that the Guard can keep its promise with.
void check_accepted(const Parameters& parameters) {
  const ControlParameters& control = parameters.control;
  const MirrorParameters& mirror = parameters.mirrors.at(0);
  const bool sound = all_finite(control.matrix.values) && all_finite(control.gain) &&
                     all_finite(mirror.min) && all_finite(mirror.max) &&
                     !mirror.first_breach(mirror.offset) && !mirror.first_breach(mirror.park) &&
                     std::ranges::all_of(mirror.step, [](float step) { return step > 0; }) &&
                     control.matrix.values.size() == control.rows() * control.columns();
  if (!sound) std::abort();
}

void fuzz(std::string_view bytes) {
  static const Settings settings = make_settings();
  const auto parts = cut_into_parts(bytes);
  // Any other exception is a finding.
  try {
    const Request request = parse_request(parse_request_json(*parts[0]), std::span(parts).subspan(1));
    if (const auto* set = std::get_if<SetRequest>(&request.operation)) {
      const Settings next = with_values(settings, *set);
      changed_keys(settings, next);
      check_accepted(compile(next));
    }
  } catch (const ControlError&) {
  } catch (const InputError& error) {
    if (std::string_view(error.what()).find('\n') != std::string_view::npos) std::abort();
  }
}

}  // namespace
}  // namespace aortc

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  aortc::fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
