#include "pipeline/threads.hpp"

#include <sched.h>

#include <array>
#include <set>
#include <system_error>

#include "tests/support/catch.hpp"

namespace aortc {

TEST_CASE("a team's shares cover every item once, and are done when run returns") {
  const auto [members, spin] = GENERATE(table<size_t, bool>({{1, false}, {2, false}, {5, false}, {2, true}}));
  CAPTURE(members, spin);
  Team team(members, {}, spin);
  // Spinning members that share a core take a time slice for each round.
  for (size_t round = 0; round < (spin ? 20U : 500U); ++round) {
    std::vector<int> visits(round % 13);
    team.run(visits.size(), [&](size_t first, size_t end) {
      for (size_t at = first; at < end; ++at) ++visits[at];
    });
    REQUIRE(visits == std::vector(visits.size(), 1));
  }
}

TEST_CASE("each member is a thread of its own, and the first is the caller") {
  Team team(3, {}, false);
  std::array<std::thread::id, 3> threads;
  team.run(3, [&](size_t first, size_t) { threads[first] = std::this_thread::get_id(); });
  CHECK(threads[0] == std::this_thread::get_id());
  CHECK(std::set(threads.begin(), threads.end()).size() == 3);
}

TEST_CASE("workers are pinned to their cores, and the caller is left alone") {
  const int core = sched_getcpu();
  cpu_set_t before;
  REQUIRE(sched_getaffinity(0, sizeof before, &before) == 0);
  Team team(2, std::array{core, core}, false);
  std::array<cpu_set_t, 2> allowed{};
  team.run(2, [&](size_t member, size_t) { sched_getaffinity(0, sizeof(cpu_set_t), &allowed[member]); });
  CHECK(CPU_EQUAL(&allowed[0], &before));
  CHECK(CPU_COUNT(&allowed[1]) == 1);
  CHECK(CPU_ISSET(core, &allowed[1]));
}

TEST_CASE("a core that does not exist is refused, and the workers already started are dismissed") {
  const std::array cores{0, sched_getcpu(), CPU_SETSIZE - 1};
  CHECK_THROWS_AS(Team(3, cores, false), std::system_error);
}

}  // namespace aortc
