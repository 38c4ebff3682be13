#include <cmath>

#include "base/error.hpp"
#include "tests/pipeline/small_loop.hpp"
#include "tests/support/catch.hpp"

namespace aortc::test {
namespace {

using List = std::vector<double>;

const std::string kBoxes = "sensors.wfs.subapertures";

// The settings are made first, so that only compile() can be the one to refuse.
void check_refused(const Settings& settings, const std::string& key, const std::string& words) {
  std::string message = "accepted";
  try {
    compile(settings);
  } catch (const InputError& error) {
    message = error.what();
    CHECK(error.key() == key);
  }
  CAPTURE(message, words);
  CHECK(message.find(words) != std::string::npos);
}

void check_refused_value(const std::string& key, const Value& value, const std::string& words) {
  check_refused(small_loop({{key, value}}), key, words);
}

// Two sensors and two mirrors, after `changes`.
Settings two_of_each(const Changes& changes = {}) {
  Settings settings = small_loop();
  settings.add_entry("sensors", "tt");
  settings.add_entry("mirrors", "ttm");
  Changes all{{"sensors.tt.type", std::string("vector")}, {"sensors.tt.frame.width", 2.0},
              {"sensors.tt.frame.height", 1.0},           {"mirrors.ttm.actuators", 2.0},
              {"mirrors.ttm.limits.min", -1.0},           {"mirrors.ttm.limits.max", 1.0}};
  all.insert(all.end(), changes.begin(), changes.end());
  for (const auto& [key, value] : all) value ? settings.set(key, *value) : settings.erase(key);
  return settings;
}

// The names of the sensors and mirrors that a compile takes over from the one before.
std::string shared_parts(const Settings& before, const Settings& after) {
  const Parameters previous = compile(before);
  const Parameters next = compile(after, &previous);
  std::string names;
  const auto add = [&](const auto& parts, const auto& previous_parts) {
    for (const auto& part : parts) {
      for (const auto& previous_part : previous_parts) {
        if (&part == &previous_part) names += (names.empty() ? "" : " ") + part.name;
      }
    }
  };
  add(next.sensors, previous.sensors);
  add(next.mirrors, previous.mirrors);
  return names;
}

std::string shared_after(const Changes& changes) { return shared_parts(two_of_each(), two_of_each(changes)); }

}  // namespace

TEST_CASE("boxes start at the nearest pixel, and are numbered row by row where valid") {
  const Parameters parameters =
      compile(small_loop({{kBoxes + ".origin", List{0.5, -0.5}},
                          {kBoxes + ".pitch", List{3.7, 4.9}},
                          {kBoxes + ".size", List{4, 3}},
                          {kBoxes + ".valid", Array::from({2, 3}, {1, 0, 2, 0, 0.5, 0})}}));
  CHECK(parameters.sensors[0].boxes == std::vector<Box>{{1, 0, 4, 3}, {8, 0, 4, 3}, {4, 4, 4, 3}});
  CHECK(parameters.slopes() == 6);
}

TEST_CASE("a box off the frame is refused, unless it is not in use") {
  check_refused(small_loop({{kBoxes + ".origin", List{0.5, 0}}}), kBoxes, "box 2 at x 9, y 0");
  check_refused(small_loop({{kBoxes + ".origin", List{0, 1}}}), kBoxes, "box 3 at x 0, y 5");
  check_refused(small_loop({{kBoxes + ".origin", List{-0.6, 0}}}), kBoxes, "box 0 at x -1");
  check_refused(small_loop({{kBoxes + ".origin", List{0, -0.6}}}), kBoxes, "box 0 at x 0, y -1");
  check_refused(small_loop({{kBoxes + ".pitch", 65'536.0}}), kBoxes, "box 1 at x 65536");
  check_refused_value(kBoxes, Array::from({2, 4}, {0, 0, 12, 8, 11, 7, 2, 1}), "inside the 12 x 8 frame");
  CHECK(compile(small_loop({{kBoxes + ".origin", List{1, 0}}, {kBoxes + ".valid", List{1, 1, 0, 1, 1, 0}}}))
            .slopes() == 8);
}

TEST_CASE("there must be one box at least, and no more slopes than the limit") {
  check_refused(small_loop({{kBoxes + ".valid", 0.0}}), kBoxes, "no box in use");
  const auto single_pixels = [](double columns) {
    return small_loop({{"sensors.wfs.frame.width", 513.0},
                       {"sensors.wfs.frame.height", 256.0},
                       {kBoxes + ".grid", List{columns, 256}},
                       {kBoxes + ".pitch", 1.0},
                       {kBoxes + ".size", 1.0}});
  };
  CHECK(compile(single_pixels(512)).slopes() == 262'144);
  check_refused(single_pixels(513), kBoxes, "at most 262144 slopes");
}

TEST_CASE("arrays of the wrong shape are refused, and transposed ones are called so") {
  check_refused_value("reconstructor.matrix", zeros(12, 3), "transposed");
  check_refused_value("reconstructor.matrix", zeros(3, 11), "found shape (3, 11), expected shape (3, 12)");
  check_refused_value("sensors.wfs.dark", zeros(12, 8), "transposed");
  check_refused_value("sensors.wfs.dark", zeros(8, 11), "(8, 12)");
  check_refused_value("sensors.wfs.flat", zeros(7, 12), "(8, 12)");
  check_refused_value(kBoxes + ".valid", zeros(3, 2), "transposed");
  check_refused_value("sensors.wfs.reference", zeros(1, 6), "(12,)");
  for (const std::string key : {"offset", "park", "limits.min", "limits.max", "limits.step"}) {
    check_refused_value("mirrors.dm." + key, List{0.5, 0.5}, "(3,)");
  }
}

TEST_CASE("a matrix needs slopes, a mirror and a gain") {
  const std::string key = "reconstructor.matrix";
  check_refused(small_loop({{key, zeros(3, 12)}, {kBoxes, std::nullopt}}), key, "subapertures");
  check_refused(small_loop({{key, zeros(3, 12)}, {"mirrors", std::nullopt}}), key, "mirror");
  check_refused(small_loop({{key, zeros(3, 12)}}), "controller.gain", "missing");
  CHECK(compile(small_loop({{key, zeros(3, 12)}, {"controller.gain", 0.5}})).can_close());
  CHECK_FALSE(compile(small_loop()).can_close());
}

TEST_CASE("there must be a sensor") {
  check_refused(small_loop({{"sensors", std::nullopt}}), "sensors", "found 0");
}

TEST_CASE("limits are required, and must hold the offset and the park shape") {
  check_refused(small_loop({{"mirrors.dm.limits.max", std::nullopt}}), "mirrors.dm.limits.max", "missing");
  check_refused(small_loop({{"mirrors.dm.limits.min", List{0, 2, 0}}}), "mirrors.dm.limits", "actuator 1");
  check_refused(small_loop({{"mirrors.dm.limits.min", 0.5}}), "mirrors.dm.offset", "actuator 0");
  check_refused_value("mirrors.dm.offset", List{0, 0, 1.000001}, "actuator 2");
  check_refused_value("mirrors.dm.park", List{0, -1.5, 0}, "actuator 1");
}

TEST_CASE("limits round inward, and a shape written at a limit lands on it") {
  // The float32 nearest to 0.1 is above it.
  const MirrorParameters actuator = small_mirror({{"mirrors.dm.limits.min", -0.1},
                                                  {"mirrors.dm.limits.max", List{0.1, 0.1, 0.1}},
                                                  {"mirrors.dm.limits.step", 0.1},
                                                  {"mirrors.dm.offset", List{-0.1, 0, 0.1}}});
  const float inside = std::nextafter(0.1F, 0.0F);
  CHECK(actuator.min == std::vector(3, -inside));
  CHECK(actuator.max == std::vector(3, inside));
  CHECK(actuator.step == std::vector(3, inside));
  CHECK(actuator.offset == std::vector{-inside, 0.0F, inside});
  CHECK(actuator.park == actuator.offset);
}

TEST_CASE("the deadline is one period unless it is given") {
  CHECK(compile(small_loop()).deadline_ns == 0);
  CHECK(compile(small_loop({{"rate_hz", 4000.0}})).deadline_ns == 250'000);
  const Parameters parameters = compile(small_loop({{"rate_hz", 4000.0}, {"deadline_us", 80.0}}));
  CHECK(parameters.period_ns == 250'000);
  CHECK(parameters.deadline_ns == 80'000);
}

TEST_CASE("values keep the shape that an engine was built for; geometry and a first matrix do not") {
  const Parameters usual = compile(small_loop());
  CHECK(usual.same_shape(compile(small_loop({{"sensors.wfs.dark", 3.0}, {"mirrors.dm.offset", 0.5}}))));
  const Changes reshaping{{"sensors.wfs.frame.height", 9.0},
                          {"sensors.wfs.frame.dtype", std::string("int16")},
                          {"sensors.wfs.slope_order", std::string("xyxy")},
                          {kBoxes + ".size", 3.0},
                          {"reconstructor.matrix", zeros(3, 12)}};
  for (const auto& change : reshaping) {
    CAPTURE(change.first);
    CHECK_FALSE(usual.same_shape(compile(small_loop({change, {"controller.gain", 0.5}}))));
  }
}

TEST_CASE("a compile shares every sensor and mirror whose keys have not changed") {
  CHECK(shared_after({{"reconstructor.matrix", zeros(5, 14)}, {"controller.gain", 0.5}}) == "wfs tt dm ttm");
  CHECK(shared_after({{"sensors.wfs.dark", 3.0}}) == "tt dm ttm");
  CHECK(shared_after({{"sensors.tt.reference", 3.0}}) == "wfs dm ttm");
  CHECK(shared_after({{"mirrors.dm.offsets.ncpa", 0.5}}) == "wfs tt ttm");
  CHECK(shared_after({{"mirrors.dm.limits.step", std::nullopt}}) == "wfs tt ttm");
}

TEST_CASE("a part is compiled again when something outside its section changes it") {
  CHECK(shared_after({{"safety.ramp_s", 7.0}}) == "wfs tt");
  CHECK(shared_after({{kBoxes + ".grid", List{2, 2}}}) == "dm ttm");
  CHECK(shared_after({{"mirrors.dm.actuators", 4.0}}) == "wfs tt");
  CHECK(shared_after({{"sensors.wfs", std::nullopt}, {"mirrors.dm", std::nullopt}}).empty());
  CHECK(shared_parts(small_loop(), two_of_each()) == "wfs dm");
}

TEST_CASE("an array that is read again counts as unchanged only if it has the same shape and bits") {
  const auto with_dark = [](const Array& dark) { return two_of_each({{"sensors.wfs.dark", dark}}); };
  CHECK(shared_parts(with_dark(zeros(8, 12)), with_dark(zeros(8, 12))) == "wfs tt dm ttm");
  CHECK(shared_parts(with_dark(zeros(8, 12)), with_dark(Array::from({8, 12}, std::vector(96, -0.0F)))) ==
        "tt dm ttm");
  CHECK_THROWS_AS(shared_parts(with_dark(zeros(8, 12)), with_dark(zeros(12, 8))), InputError);
}

TEST_CASE("a disturbance that is set again starts anew, even with equal values") {
  const auto disturbed = [] { return two_of_each({{"mirrors.dm.disturbance.sequence", zeros(4, 3)}}); };
  const Settings settings = disturbed();
  CHECK(shared_parts(settings, settings) == "wfs tt dm ttm");
  CHECK(shared_parts(settings, disturbed()) == "wfs tt ttm");
}

TEST_CASE("a shared part outlives the parameters that it came from") {
  const Settings settings = two_of_each({{"sensors.wfs.reference", 0.25}, {"sensors.tt.reference", 0.5}});
  auto previous = std::make_unique<Parameters>(compile(settings));
  const Parameters next = compile(settings, previous.get());
  previous.reset();
  CHECK(next.sensors[1].reference == std::vector(2, 0.5F));
  CHECK(next.reference == compile(settings).reference);
  CHECK(next.actuators() == 5);
}

TEST_CASE("the mirrors may have no more actuators in all than the limit") {
  check_refused(two_of_each({{"mirrors.dm.actuators", 65'535.0}}), "mirrors.ttm.actuators", "found 65537");
}

}  // namespace aortc::test
