#include "gpu/plan/box_groups.hpp"

#include "tests/support/catch.hpp"

namespace aortc::test {

TEST_CASE("boxes of each size begin a warp of their own, in their order") {
  const std::vector<Box> boxes{{0, 0, 4, 4}, {0, 0, 8, 8}, {0, 0, 4, 4}, {0, 0, 4, 8}, {0, 0, 8, 8}};
  REQUIRE(lanes_per_box_log2(boxes) == 3);  // so four boxes make a warp
  CHECK(grouped_by_size({0, 1, 2, 3, 4}, boxes, 3) ==
        std::vector<uint32_t>{1, 4, kNoBox, kNoBox, 3, kNoBox, kNoBox, kNoBox, 0, 2});
  CHECK(grouped_by_size({2, 0}, boxes, 3) == std::vector<uint32_t>{2, 0});
}

}  // namespace aortc::test
