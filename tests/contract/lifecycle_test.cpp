// Rig::run compares every stage with the reference. Cases tagged [small] suit a slow checking tool.
#include <functional>
#include <future>
#include <map>
#include <thread>

#include "tests/contract/rig.hpp"
#include "tests/support/catch.hpp"

namespace aortc::test {
namespace {

using namespace std::chrono_literals;

Scenario ordinary_scenario(Random& random, const LawShape& law = {23}) {
  return random_scenario(
      random, {{.width = 47, .height = 41, .grid = Grid{{9, 9}, {5, 4}, {0.3, 0}, {5.2, 4.6}}}}, law);
}

Scenario mixed_scenario(Random& random) {
  return random_scenario(random, shapes_of_every_kind(random),
                         {.outputs = 7, .extra_rows = 2, .feedback = 5, .mapped = 11});
}

Scenario changed(Random& random, Scenario scenario, bool new_matrix, bool new_modes = false) {
  redraw_tables(random, scenario);
  if (new_matrix) redraw_matrix(random, scenario);
  if (new_modes) redraw_modes_to_commands(random, scenario);
  return scenario;
}

enum class Change { gain, one_sensor, one_reference, matrix, basis };
constexpr Change kChanges[] = {Change::gain, Change::one_sensor, Change::one_reference, Change::matrix,
                               Change::basis};

// All else stays as it is, so an engine may leave it in place.
Scenario with_one_change(Random& random, Scenario scenario, Change change) {
  const Scenario other = changed(random, scenario, false);
  const auto sensor = static_cast<size_t>(random.whole(0, static_cast<int>(scenario.sensors.size()) - 1));
  if (change == Change::gain) scenario.law.gain = other.law.gain;
  if (change == Change::one_sensor) scenario.sensors[sensor] = other.sensors[sensor];
  if (change == Change::one_reference) scenario.sensors[sensor].reference = other.sensors[sensor].reference;
  if (change == Change::matrix) redraw_matrix(random, scenario);
  if (change == Change::basis) redraw_modes_to_commands(random, scenario);
  return scenario;
}

// Runs `steps` for each pair of changes on each engine. In float16 a new matrix also brings new scales.
void for_each_pair_of_changes(const std::function<void(Random&, Rig&, Change, Change)>& steps) {
  for (const auto& choice : engines()) {
    for (const Precision precision : {Precision::float32, Precision::float16}) {
      if (precision == Precision::float16 && !choice.has_float16) continue;
      Random random(15);
      const Shape grid = ordinary_scenario(random).sensors[0].shape;
      Scenario scenario =
          random_scenario(random, {grid, random_shape(random, {.type = "pyramid"}, DataType::uint16)},
                          {.outputs = 7, .extra_rows = 2, .feedback = 5, .mapped = 11});
      scenario.law.precision = precision;
      Rig rig(choice, scenario);
      for (const Change first : kChanges) {
        for (const Change second : kChanges) {
          CAPTURE(choice.label, precision, first, second);
          steps(random, rig, first, second);
        }
      }
    }
  }
}

std::vector<uint32_t> random_cuts(Random& random, double share) {
  std::vector<uint32_t> cuts;
  constexpr int kRows = 70;
  for (int row = 1; row < kRows; ++row) {
    if (random.chance(share)) cuts.push_back(row);
  }
  return cuts;
}

std::vector<size_t> random_turns(Random& random, size_t sensors) {
  std::vector<size_t> turns;
  for (int burst = random.whole(0, 30); burst > 0; --burst) {
    const auto sensor = static_cast<size_t>(random.whole(0, static_cast<int>(sensors) - 1));
    turns.insert(turns.end(), random.whole(1, 20), sensor);
  }
  return turns;
}

void check_a_frame(Random& random, Rig& rig) {
  REQUIRE_NOTHROW(rig.run(random_inputs(random, rig.scenario())));
}

}  // namespace

TEST_CASE("results repeat bit for bit, however frames are sliced and whatever the thread count",
          "[threads]") {
  for (int seed = 100; seed < 104; ++seed) {
    Random random(seed);
    const Scenario scenario = seed == 100 ? ordinary_scenario(random) : mixed_scenario(random);
    std::vector<Inputs> frames(3);
    for (Inputs& frame : frames) frame = random_inputs(random, scenario);

    std::map<std::string, std::vector<Outputs>> first_results;
    for (const auto& choice : engines()) {
      for (const double cut_share : {0.0, 0.2, 1.0}) {
        Rig rig(choice, scenario);
        auto& first = first_results[choice.tuning];
        for (size_t frame = 0; frame < frames.size(); ++frame) {
          CAPTURE(seed, choice.label, cut_share, frame);
          const Outputs outputs = rig.run(frames[frame], {random_cuts(random, cut_share)});
          if (first.size() == frame) {
            first.push_back(outputs);
          } else {
            REQUIRE(same_bits(outputs, first[frame]));
          }
        }
      }
    }
  }
}

TEST_CASE("large sensors of points repeat bit for bit, however their frames are sliced or abandoned") {
  const Shape pyramid{.type = "pyramid",
                      .width = 130,
                      .height = 129,
                      .pupils = {{1, 0, 61, 61}, {66, 2, 61, 61}, {0, 67, 61, 61}, {69, 64, 61, 61}}};
  const Shape intensities{.type = "intensities", .width = 60, .height = 120};
  for (const auto& shapes : {std::vector{pyramid}, std::vector{intensities, pyramid}}) {
    Random random(17);
    Scenario scenario = random_scenario(random, shapes, {.outputs = 50, .feedback = 3});
    const Inputs frame = random_inputs(random, scenario);
    for (const auto& choice : engines()) {
      CAPTURE(choice.label, shapes.size());
      scenario.law.precision =
          choice.has_float16 && shapes.size() > 1 ? Precision::float16 : Precision::float32;
      Rig rig(choice, scenario);
      const Outputs whole = rig.run(frame, {.announced = false});
      rig.abandon(random_inputs(random, scenario), 100);
      REQUIRE(same_bits(
          rig.run(frame, {{10, 70, 71, 80, 101, 119, 127}, true, random_turns(random, shapes.size())}),
          whole));
    }
  }
}

TEST_CASE("results repeat bit for bit, whichever sensors run ahead or are left out", "[small]") {
  Random random(14);
  std::vector<Shape> shapes = shapes_of_every_kind(random);
  while (shapes.size() < kMaxListEntries)
    shapes.insert(shapes.begin() + 1, ordinary_scenario(random).sensors[0].shape);
  const Scenario scenario = random_scenario(random, shapes, {.outputs = 40, .feedback = 5});
  for (const auto& choice : engines()) {
    Rig rig(choice, scenario);
    for (int frame = 0; frame < 6; ++frame) {
      CAPTURE(choice.label, frame);
      Inputs inputs = random_inputs(random, scenario);
      for (size_t sensor = 0; sensor < shapes.size(); ++sensor) {
        const bool absent = frame % 2 == 1 && random.chance(0.2);
        inputs.absent.push_back(absent ? 1 : 0);
        if (absent && frame != 1) inputs.frames[sensor].clear();
      }
      const Outputs sliced =
          rig.run(inputs, {random_cuts(random, 0.3), true, random_turns(random, shapes.size())});
      REQUIRE(same_bits(sliced, rig.run(inputs, {.announced = false})));
    }
  }
}

TEST_CASE("an abandoned frame leaves no trace", "[small]") {
  Random random(3);
  const Scenario scenario = mixed_scenario(random);
  const Inputs frame = random_inputs(random, scenario);
  for (const auto& choice : engines()) {
    std::vector<Outputs> undisturbed(3);
    {
      Rig rig(choice, scenario);
      for (Outputs& outputs : undisturbed) outputs = rig.run(frame);
    }
    Rig rig(choice, scenario);
    const uint32_t abandoned_rows[] = {1, 20, 41};
    for (size_t at = 0; at < undisturbed.size(); ++at) {
      CAPTURE(choice.label, at);
      rig.abandon(random_inputs(random, scenario), abandoned_rows[at]);
      REQUIRE(same_bits(rig.run(frame), undisturbed[at]));
    }
  }
}

TEST_CASE(
    "a matrix too large for any cache repeats bit for bit, however its frames are sliced or abandoned") {
  for (const Precision precision : {Precision::float32, Precision::float16}) {
    Random random(13);
    const Shape grid{.width = 250, .height = 161, .grid = Grid{{50, 40}, {5, 4}, {0, 1}, {5, 4}}};
    const size_t outputs = engines()[0].on_gpu ? 4300 : 40;
    Scenario scenario =
        random_scenario(random, {grid, grid}, {.outputs = outputs, .feedback = 70, .mapped = 2100});
    scenario.law.precision = precision;
    const Inputs frame = random_inputs(random, scenario);
    const Inputs other = random_inputs(random, scenario);
    std::map<std::string, Outputs> first_results;
    for (const auto& choice : engines()) {
      if (precision == Precision::float16 && !choice.has_float16) continue;
      CAPTURE(choice.label);
      Rig rig(choice, scenario);
      const Outputs& first =
          first_results.emplace(choice.tuning, rig.run(frame, {.announced = false})).first->second;
      for (const uint32_t rows : {77, 161}) {
        rig.abandon(other, rows);
        REQUIRE(same_bits(rig.run(frame, {{3, 50, 51, 140}}), first));
      }
      REQUIRE(same_bits(rig.run(frame, {random_cuts(random, 0.5), true, random_turns(random, 2)}), first));
      REQUIRE(same_bits(rig.run(frame, {{40, 100, 150}, true, {1, 1, 0, 1, 1}}), first));
    }
  }
}

TEST_CASE("a frame that an adoption interrupts is computed wholly with the new parameters", "[small]") {
  for (const auto& choice : engines()) {
    CAPTURE(choice.label);
    Random random(10);
    Rig rig(choice, mixed_scenario(random));
    const Inputs frame = random_inputs(random, rig.scenario());
    rig.stage(changed(random, rig.scenario(), true));
    rig.abandon(frame, 20);
    rig.adopt();
    REQUIRE_NOTHROW(rig.run(frame, {.announced = false}));
  }
}

TEST_CASE("staged parameters take effect when adopted, and not before", "[small]") {
  for (const auto& choice : engines()) {
    Random random(4);
    Rig rig(choice, ordinary_scenario(random));
    for (const bool new_matrix : {false, true, true, false, false, true, false, true}) {
      CAPTURE(choice.label, new_matrix);
      rig.stage(changed(random, rig.scenario(), new_matrix));
      check_a_frame(random, rig);
      rig.adopt();
      check_a_frame(random, rig);
    }
  }
}

TEST_CASE("every sensor's values and either matrix can change alone or together", "[small]") {
  for (const auto& choice : engines()) {
    Random random(9);
    Rig rig(choice, mixed_scenario(random));
    for (const int matrices : {0, 2, 1, 1, 3, 2, 2, 0, 1}) {
      CAPTURE(choice.label, matrices);
      rig.stage(changed(random, rig.scenario(), (matrices & 1) != 0, (matrices & 2) != 0));
      check_a_frame(random, rig);
      rig.adopt();
      REQUIRE_NOTHROW(rig.run({}));  // the old frames, with the new values
    }
  }
}

TEST_CASE("of two stagings or two adoptions with no frame between, the second counts", "[small]") {
  for (const auto& choice : engines()) {
    Random random(5);
    Rig rig(choice, ordinary_scenario(random));
    for (int pattern = 0; pattern < 16; ++pattern) {
      const bool first_matrix = (pattern & 1) != 0;
      const bool second_matrix = (pattern & 2) != 0;
      const bool adopt_first = (pattern & 4) != 0;
      CAPTURE(choice.label, first_matrix, second_matrix, adopt_first);
      rig.stage(changed(random, rig.scenario(), first_matrix));
      if (adopt_first) rig.adopt();
      rig.stage(changed(random, rig.scenario(), second_matrix));
      rig.adopt();
      check_a_frame(random, rig);
    }
  }
}

TEST_CASE("a change that is never adopted leaves no trace in the next") {
  for_each_pair_of_changes([](Random& random, Rig& rig, Change refused, Change adopted) {
    rig.stage(with_one_change(random, rig.scenario(), refused));
    rig.discard();
    check_a_frame(random, rig);
    rig.stage(with_one_change(random, rig.scenario(), adopted));
    rig.adopt();
    check_a_frame(random, rig);
  });
}

TEST_CASE("a change lasts through the next, and a change back gives the first bits again") {
  for_each_pair_of_changes([](Random& random, Rig& rig, Change first, Change second) {
    const Scenario original = rig.scenario();
    const Inputs frame = random_inputs(random, original);
    const Outputs before = rig.run(frame);
    for (const auto& changes : {std::vector{first}, std::vector{first, second}}) {
      for (const Change change : changes) {
        rig.stage(with_one_change(random, rig.scenario(), change));
        rig.adopt();
        check_a_frame(random, rig);
      }
      rig.stage(original);
      rig.adopt();
      REQUIRE(same_bits(rig.run(frame), before));
    }
  });
}

TEST_CASE("parameters are staged on another thread while frames run", "[threads]") {
  for (const auto& choice : engines()) {
    Random random(6);
    // Matrices that take several pieces to upload.
    Rig rig(choice, ordinary_scenario(random, {.outputs = 900, .mapped = 80}));
    for (int change = 0; change < (choice.on_gpu ? 200 : 30); ++change) {
      CAPTURE(choice.label, change);
      const Scenario next = changed(random, rig.scenario(), random.chance(0.6), change % 3 == 0);
      auto staging = std::async(std::launch::async, [&] { rig.stage(next); });
      Random frames(change);  // apart, since how many frames run is a matter of timing
      do {
        check_a_frame(frames, rig);
      } while (staging.wait_for(0s) != std::future_status::ready);
      staging.get();
      rig.adopt();
    }
    check_a_frame(random, rig);
  }
}

TEST_CASE("an engine answers after a silence") {
  for (const auto& choice : engines()) {
    CAPTURE(choice.label);
    Random random(7);
    Rig rig(choice, ordinary_scenario(random));
    check_a_frame(random, rig);
    std::this_thread::sleep_for(choice.on_gpu ? 3000ms : 10ms);
    CHECK(rig.engine().failure().value_or("none") == "none");
    check_a_frame(random, rig);
  }
}

TEST_CASE("an engine can be destroyed at any point between frames, and another built", "[small]") {
  for (const auto& choice : engines()) {
    Random random(8);
    const Scenario scenario = ordinary_scenario(random);
    for (int progress = 0; progress < 4; ++progress) {
      CAPTURE(choice.label, progress);
      Rig rig(choice, scenario);
      CHECK(choice.label.starts_with(rig.engine().name()));
      CHECK_FALSE(rig.engine().description().empty());
      if (progress > 0) rig.stage(changed(random, scenario, true));
      if (progress > 1) rig.adopt();
      if (progress > 2) rig.abandon(random_inputs(random, scenario), 9);
    }
    Rig rig(choice, scenario);
    check_a_frame(random, rig);
  }
}

}  // namespace aortc::test
