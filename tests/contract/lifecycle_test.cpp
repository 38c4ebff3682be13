// Rig::run compares every stage with the reference. Cases tagged [small] suit a slow checking tool.
#include <future>
#include <map>
#include <thread>

#include "tests/contract/rig.hpp"
#include "tests/support/catch.hpp"

namespace aortc::test {
namespace {

using namespace std::chrono_literals;

Scenario ordinary_scenario(Random& random, size_t actuators = 23) {
  return random_scenario(random, {.width = 47,
                                  .height = 41,
                                  .grid = Grid{{9, 9}, {5, 4}, {0.3, 0}, {5.2, 4.6}},
                                  .actuators = actuators});
}

Scenario changed(Random& random, Scenario scenario, bool new_matrix) {
  redraw_tables(random, scenario);
  if (new_matrix) redraw_matrix(random, scenario);
  return scenario;
}

std::vector<uint32_t> random_cuts(Random& random, int height, double share) {
  std::vector<uint32_t> cuts;
  for (int row = 1; row < height; ++row) {
    if (random.chance(share)) cuts.push_back(row);
  }
  return cuts;
}

void check_a_frame(Random& random, Rig& rig) {
  REQUIRE_NOTHROW(rig.run(random_frame(random, rig.scenario())));
}

}  // namespace

TEST_CASE("results repeat bit for bit, however frames are sliced and whatever the thread count") {
  for (int seed = 100; seed < 105; ++seed) {
    Random random(seed);
    const Scenario scenario = random_scenario(random, random_shape(random, kPixelTypes[seed % 7]));
    std::vector<Frame> frames(5);
    for (Frame& frame : frames) frame = random_frame(random, scenario);

    std::map<std::string, std::vector<Outputs>> first_results;
    for (const auto& choice : engines()) {
      for (const double cut_share : {0.0, 0.2, 1.0}) {
        Rig rig(choice, scenario);
        auto& first = first_results[choice.tuning];
        for (size_t frame = 0; frame < frames.size(); ++frame) {
          CAPTURE(seed, choice.label, cut_share, frame);
          const Outputs outputs =
              rig.run(frames[frame], random_cuts(random, scenario.shape.height, cut_share));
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

TEST_CASE("an abandoned frame leaves no trace", "[small]") {
  Random random(3);
  const Scenario scenario = ordinary_scenario(random);
  const Frame frame = random_frame(random, scenario);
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
      rig.abandon(random_frame(random, scenario), abandoned_rows[at]);
      REQUIRE(same_bits(rig.run(frame), undisturbed[at]));
    }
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

TEST_CASE("parameters are staged on another thread while frames run") {
  for (const auto& choice : engines()) {
    Random random(6);
    Rig rig(choice, ordinary_scenario(random, 900));  // a matrix that takes several pieces to upload
    for (int change = 0; change < (choice.on_gpu ? 300 : 40); ++change) {
      CAPTURE(choice.label, change);
      const Scenario next = changed(random, rig.scenario(), random.chance(0.6));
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
      if (progress > 2) rig.abandon(random_frame(random, scenario), 9);
    }
    Rig rig(choice, scenario);
    check_a_frame(random, rig);
  }
}

}  // namespace aortc::test
