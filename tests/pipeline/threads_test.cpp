#include "pipeline/common/threads.hpp"

#include <array>
#include <set>

#include "tests/support/catch.hpp"

namespace aortc {

TEST_CASE("a pool's shares cover every item once, and are done when run returns") {
  const auto [members, spin] = GENERATE(table<size_t, bool>({{1, false}, {2, false}, {5, false}, {2, true}}));
  CAPTURE(members, spin);
  WorkerPool pool(members, {}, spin);
  // Spinning members that share a core take a time slice for each round.
  for (size_t round = 0; round < (spin ? 20U : 500U); ++round) {
    std::vector<int> visits(round % 13);
    pool.run(visits.size(), [&](size_t first, size_t end) {
      for (size_t at = first; at < end; ++at) ++visits[at];
    });
    REQUIRE(visits == std::vector(visits.size(), 1));
  }
}

TEST_CASE("a pool adds up the counts of its shares") {
  WorkerPool pool(GENERATE(1, 2, 5), {}, false);
  for (const uint32_t items : {0, 3, 100})
    CHECK(pool.run(items, [](size_t first, size_t end) { return static_cast<uint32_t>(end - first); }) ==
          items);
}

TEST_CASE("each member is a thread of its own, and the first is the caller") {
  WorkerPool pool(3, {}, false);
  std::array<std::thread::id, 3> threads;
  pool.run(3, [&](size_t first, size_t) { threads[first] = std::this_thread::get_id(); });
  CHECK(threads[0] == std::this_thread::get_id());
  CHECK(std::set(threads.begin(), threads.end()).size() == 3);
}

TEST_CASE("each worker has entered, on its own thread, when the pool is built") {
  std::array<std::thread::id, 3> entered, working;
  WorkerPool pool(
      3, [&](size_t member) { entered[member] = std::this_thread::get_id(); }, false);
  const auto at_first = entered;
  pool.run(3, [&](size_t member, size_t) { working[member] = std::this_thread::get_id(); });
  CHECK(at_first == std::array{std::thread::id(), working[1], working[2]});
}

}  // namespace aortc
