#include "config/choices.hpp"

#include "base/text.hpp"
#include "config/engines.hpp"
#include "config/keys.hpp"
#include "tests/support/files.hpp"

namespace aortc {
namespace {

TEST_CASE("Every owner in the table of keys is a choice of a key beside or above it") {
  for (const KeySpec& spec : schema()) {
    if (spec.owner.path.empty()) continue;
    CAPTURE(spec.path);
    REQUIRE(find_key(spec.owner.path) != nullptr);
    const std::string_view section = parent_of(spec.owner.path);
    CHECK((section.empty() || is_below(spec.path, section)));
    for (const std::string_view owner : split(spec.owner.choices, '|'))
      CHECK(std::ranges::count(choices_of(spec.owner.path), owner) == 1);
  }
}

TEST_CASE("A key of another choice is refused") {
  Settings settings;
  settings.set("controller.leak", 0.1);
  CHECK(checked_choice(settings, "controller.type") == "integrator");
  settings.set("controller.type", std::string("iir"));
  CHECK_REFUSED(checked_choice(settings, "controller.type"),
                "controller.leak: found it, expected it only with controller.type: integrator");
}

TEST_CASE("A section of another choice is refused whole, after the keys that more choices share") {
  Settings settings;
  settings.add_entry("sensors", "wfs");
  settings.set("sensors.wfs.type", std::string("intensities"));
  settings.set("sensors.wfs.centroid.search", 1.0);
  CHECK_REFUSED(checked_choice(settings, "sensors.wfs.type"),
                "sensors.wfs.centroid: found it, expected it only with sensors.wfs.type: shack_hartmann");
  settings.set("sensors.wfs.slope_order", std::string("xyxy"));
  CHECK_REFUSED(checked_choice(settings, "sensors.wfs.type"),
                "sensors.wfs.slope_order: found it, expected it only with sensors.wfs.type: "
                "shack_hartmann or pyramid");
}

TEST_CASE("The engine's key takes the names in the table of engines") {
  Settings settings;
  CHECK_FALSE(configured_engine(settings).has_value());
  for (const EngineSpec& engine : kEngines) {
    settings.set("engine", std::string(engine.name));
    CHECK((configured_engine(settings) == engine.kind));
  }
}

}  // namespace
}  // namespace aortc
