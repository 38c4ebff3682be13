// The choices of `aortc tune`, on given figures and a made-up clock.
#include <nlohmann/json.hpp>

#include "base/clock.hpp"
#include "bench/tune/search.hpp"
#include "tests/support/catch.hpp"

namespace aortc::tune {
namespace {

MachineCapabilities with_a_gpu() {
  return {.default_engine = "resident",
          .resident_runs = true,
          .launches = {"while", "tail", "host", "stream"},
          .multiprocessors = 132,
          .cores = 8};
}

bool sets(const Knobs& knobs, const char* key, const Value& value) {
  return knobs.contains(key) && knobs.at(key) == value;
}

Outcome taking(double p99_us, const Knobs& knobs) {
  return {.text = knobs_json(knobs).dump(), .p99_us = p99_us};
}

struct Stage {
  Result search_for(double seconds, const Settings& settings = {},
                    const MachineCapabilities& survey = with_a_gpu()) {
    const auto run = [&](const Knobs& knobs, int64_t duration_ns, int64_t deadline_ns) {
      runs.push_back(knobs);
      Outcome outcome = script(knobs);
      const bool hangs = outcome.verdict == Outcome::Verdict::failed;
      now_ns = hangs ? deadline_ns : now_ns + set_up_ns + duration_ns;
      return outcome;
    };
    return search(families_for(settings, survey), {run, [&] { return now_ns; }}, seconds_to_ns(seconds));
  }

  std::function<Outcome(const Knobs&)> script;
  int64_t set_up_ns = kSecondNs / 2, now_ns = 0;
  std::vector<Knobs> runs;
};

Outcome with_two_good_knobs(const Knobs& knobs) {
  return taking(100 - (sets(knobs, "gpu.sensor_blocks", 16.0) ? 20 : 0) -
                    (sets(knobs, "gpu.block_rows", 64.0) ? 10 : 0),
                knobs);
}

Knobs usual() { return {{"engine", "resident"}}; }

}  // namespace

TEST_CASE("good knobs are combined, and confirmed in alternating runs") {
  Stage stage{with_two_good_knobs};
  const Result result = stage.search_for(100);
  const Knobs best{{"engine", "resident"}, {"gpu.sensor_blocks", 16.0}, {"gpu.block_rows", 64.0}};
  CHECK(result.chosen == best);
  CHECK(result.default_p99_us == 100);
  CHECK(result.p99_us == 70);
  CHECK(result.untried == 0);
  REQUIRE(stage.runs.size() == result.attempts.size() + 10);
  for (size_t turn = 0; turn < 10; ++turn)
    CHECK(stage.runs[result.attempts.size() + turn] == (turn % 2 == 0 ? usual() : best));
}

TEST_CASE("another engine can win, though its own default is slow") {
  Stage stage{[](const Knobs& knobs) {
    return taking(sets(knobs, "cpu.threads", 4.0) ? 50 : sets(knobs, "engine", "cpu") ? 900 : 100, knobs);
  }};
  CHECK(stage.search_for(100).chosen == Knobs{{"engine", "cpu"}, {"cpu.threads", 4.0}});
}

TEST_CASE("the fastest is discarded if it is wrong or hangs, and the search goes on") {
  const auto verdict = GENERATE(Outcome::Verdict::wrong, Outcome::Verdict::failed);
  Stage stage{[&](const Knobs& knobs) {
    if (sets(knobs, "gpu.sensor_blocks", 66.0)) return Outcome{verdict, "broken", 1, 1};
    return with_two_good_knobs(knobs);
  }};
  CHECK(stage.search_for(100).p99_us == 70);
  CHECK(stage.now_ns <= 100 * kSecondNs);
}

TEST_CASE("a winner that does not repeat leaves the default") {
  const auto later =
      GENERATE(Outcome{.text = "slow", .p99_us = 99}, Outcome{Outcome::Verdict::wrong, "wrong", 1, 1});
  int runs = 0;
  Stage stage{[&](const Knobs& knobs) {
    if (!sets(knobs, "gpu.launch", "tail")) return taking(100, knobs);
    return ++runs <= 2 ? taking(50, knobs) : later;
  }};
  const Result result = stage.search_for(100);
  CHECK(result.duel.has_value());
  CHECK(result.chosen == usual());
  CHECK(result.p99_us == 100);
}

TEST_CASE("the default under other settings is no challenger") {
  Stage stage{[](const Knobs& knobs) { return taking(knobs == usual() ? 100 : 50, usual()); }};
  CHECK_FALSE(stage.search_for(100).duel.has_value());
}

TEST_CASE("a clear win takes 5% of the median and four rounds") {
  const std::vector<double> steady(5, 100);
  CHECK(Confirmation{{}, steady, {94, 94, 900, 94, 94}}.clearly_won());
  CHECK_FALSE(Confirmation{{}, steady, {96, 96, 96, 1, 1}}.clearly_won());
  CHECK_FALSE(Confirmation{{}, steady, {50, 101, 50, 101, 50}}.clearly_won());
}

TEST_CASE("slow set-ups cut the search short, and leave time to confirm") {
  Stage stage{with_two_good_knobs, 4 * kSecondNs};
  const Result result = stage.search_for(100);
  CHECK(result.untried > 0);
  CHECK(sets(result.chosen, "gpu.sensor_blocks", 16.0));
  CHECK(stage.now_ns <= 100 * kSecondNs);
}

TEST_CASE("a winner is not kept if there is no time to confirm it") {
  Stage stage;
  stage.script = [&](const Knobs& knobs) {
    if (stage.runs.size() > 4) stage.set_up_ns = 20 * kSecondNs;
    return with_two_good_knobs(knobs);
  };
  const Result result = stage.search_for(100);
  CHECK(result.reason == "there was no time to confirm the fastest");
  CHECK(result.chosen == usual());
}

TEST_CASE("a default that is wrong ends the search") {
  Stage stage{[](const Knobs&) { return Outcome{Outcome::Verdict::wrong, "slope 3"}; }};
  CHECK_THROWS_WITH(stage.search_for(100), "the default cannot be measured: slope 3");
}

TEST_CASE("what the settings give is held") {
  Stage stage{with_two_good_knobs};
  Settings settings;
  MachineCapabilities survey = with_a_gpu();
  Knobs held;
  SECTION("an engine, and a knob") { held = {{"engine", "resident"}, {"gpu.block_rows", 32.0}}; }
  SECTION("a launch, which asks for the graph") {
    held = {{"gpu.launch", "host"}};
    survey.default_engine = "graph";
  }
  for (const auto& [key, value] : held) settings.set(key, value);
  stage.search_for(100, settings, survey);
  for (const Knobs& knobs : stage.runs) {
    for (const auto& [key, value] : held) CHECK(sets(knobs, key.c_str(), value));
  }
}

}  // namespace aortc::tune
