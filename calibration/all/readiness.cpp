#include "calibration/all/readiness.hpp"

#include <spdlog/fmt/fmt.h>

#include "base/error.hpp"
#include "calibration/common/flat_mirror.hpp"
#include "cli/flat_room.hpp"
#include "cli/quoting.hpp"
#include "config/keys.hpp"

namespace aortc::calibration {
namespace {

using Keys = std::vector<std::string>;

void require_simple_loop(const Settings& settings) {
  constexpr const char* kAdvice = "for calibrate all; run the steps one by one instead";
  for (const char* list : {"sensors", "mirrors"}) {
    if (const size_t count = settings.names(list).size(); count != 1)
      throw InputError("", list, fmt::format("found {}, expected one {}", count, kAdvice));
  }
  const std::string key = "sensors." + settings.names("sensors")[0] + ".type";
  if (const std::string type = settings.text(key); type != "shack_hartmann" && type != "pyramid")
    throw InputError("", key, fmt::format("found {}, expected shack_hartmann or pyramid {}", type, kAdvice));
  if (settings.text("controller.type") != "integrator" || settings.has("controller.pseudo_open_loop"))
    throw InputError("", "controller",
                     fmt::format("found another law, expected a plain integrator {}", kAdvice));
}

// The keys and sections that the steps set.
Keys calibrated_keys(const Settings& settings) {
  Keys keys{"reconstructor.matrix", "reconstructor.modes_to_commands", "controller.gain"};
  for (const char* key : {"dark", "min_flux", "centroid.threshold", "subapertures", "pupils", "reference"})
    keys.push_back(fmt::format("sensors.{}.{}", settings.names("sensors")[0], key));
  for (const char* key : {"controller.leak", "safety.min_lit"}) {
    if (!settings.has(key)) keys.emplace_back(key);
  }
  return keys;
}

// Otherwise the saved file would describe another loop than the one that was calibrated.
void require_file_in_force(const LiveLoop& loop) {
  const std::string& config = loop.link().client.config.file;
  const Reply reply = loop.try_request({.json = {{"op", "_edits"}}});
  throw_if_refused(reply);
  Keys to_save = loop.status().at("unsaved").get<Keys>();
  if (const auto pending = reply.json.at("result").at("pending").get<Keys>(); !pending.empty()) {
    // A plain reload is refused while there are unsaved changes.
    const char* remedy = to_save.empty()
                             ? "`aortc ctl {0} reload` first"
                             : "the same values set with `aortc ctl {0} set`, or else `aortc ctl {0} reload "
                               "--force`, which discards the unsaved changes, and then all the steps";
    throw InputError(
        config, "",
        fmt::format("found {} changed in the file but not in the daemon, expected {}",
                    fmt::join(pending, ", "), fmt::format(fmt::runtime(remedy), shell_word(config))));
  }
  const Keys calibrated = calibrated_keys(loop.settings());
  to_save.insert(to_save.end(), calibrated.begin(), calibrated.end());
  auto hidden = reply.json.at("result").at("overridden").get<Keys>();
  std::erase_if(hidden, [&](const std::string& key) {
    return std::ranges::none_of(
        to_save, [&](const std::string& saved) { return key == saved || is_below(key, saved); });
  });
  if (hidden.empty()) return;
  throw InputError(config, "",
                   fmt::format("found the daemon started with --set for {}, which would override the saved "
                               "result; expected it restarted without",
                               fmt::join(hidden, ", ")));
}

}  // namespace

void require_ready_to_calibrate(const LiveLoop& loop) {
  require_simple_loop(loop.settings());
  loop.require_state("open", "to calibrate it");
  if (loop.status().at("attached") != true)
    throw std::runtime_error("found the mirror without its driver, expected it attached to calibrate it");
  require_file_in_force(loop);
  require_room_around_flat(loop.settings());
  FlatMirrorArgument().check(loop);
}

}  // namespace aortc::calibration
