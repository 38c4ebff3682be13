#include "telemetry/histogram.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <random>
#include <thread>

#include "telemetry/ring.hpp"
#include "tests/support/catch.hpp"

namespace aortc {

TEST_CASE("a bin's edge is within 1% above each value from 1 us to 10 s") {
  for (double value = 1e3; value < 1e10 * 1.03; value *= 1.03) {
    const auto duration_ns = std::min<int64_t>(std::llround(value), 10'000'000'000);
    Histogram histogram;
    histogram.record(duration_ns);
    const auto bins = histogram.to_json().at("bins");
    REQUIRE(bins.size() == 1);
    const double edge_us = bins[0][0];
    const double value_us = static_cast<double>(duration_ns) / 1e3;
    CHECK(edge_us >= value_us);
    CHECK(edge_us <= 1.01 * value_us);
  }
}

TEST_CASE("percentiles are within 1% of the sorted values', and the maximum is exact") {
  std::mt19937_64 random(7);
  std::lognormal_distribution<double> durations(11, 1.5);
  std::vector<int64_t> values(20'000);
  Histogram even;
  Histogram all;
  for (size_t at = 0; at < values.size(); ++at) {
    values[at] = 1000 + std::llround(durations(random));
    (at % 2 == 0 ? even : all).record(values[at]);
  }
  all.add(even);
  std::ranges::sort(values);

  const auto json = all.to_json();
  CHECK(json.at("count") == 20'000);
  CHECK(json.at("max_us") == static_cast<double>(values.back()) / 1e3);
  for (const auto& [key, rank] : {std::pair{"p50_us", 10'000}, {"p99_us", 19'800}, {"p999_us", 19'980}}) {
    const double expected_us = static_cast<double>(values[rank - 1]) / 1e3;
    CHECK(json.at(key) >= expected_us);
    CHECK(json.at(key) <= 1.01 * expected_us);
  }
}

TEST_CASE("what is longer than 10 s is counted as overflow, and still sets the maximum") {
  Histogram histogram;
  histogram.record(5'000);
  histogram.record(10'000'000'001);
  histogram.record(3'600'000'000'123);
  const auto json = histogram.to_json();
  CHECK(json.at("count") == 3);
  CHECK(json.at("overflow") == 2);
  CHECK(json.at("bins").size() == 1);
  CHECK(json.at("max_us") == 3'600'000'000.123);
  CHECK(json.at("p99_us") == 3'600'000'000.123);
}

TEST_CASE("a full ring refuses, and keeps what it holds") {
  Ring<int, 2> ring;
  CHECK(ring.try_push(1));
  CHECK(ring.try_push(2));
  CHECK_FALSE(ring.try_push(3));
  CHECK(ring.try_pop() == 1);
  CHECK(ring.try_pop() == 2);
  CHECK_FALSE(ring.try_pop());
}

TEST_CASE("a ring hands every item to another thread, in order") {
  constexpr int kItems = 100'000;
  Ring<int, 1024> ring;
  const std::jthread producer([&] {
    for (int item = 0; item < kItems; ++item) {
      while (!ring.try_push(item)) std::this_thread::yield();
    }
  });
  int in_order = 0;
  for (int expected = 0; expected < kItems;) {
    if (const auto item = ring.try_pop()) {
      in_order += *item == expected++ ? 1 : 0;
    } else {
      std::this_thread::yield();
    }
  }
  CHECK(in_order == kItems);
}

}  // namespace aortc
