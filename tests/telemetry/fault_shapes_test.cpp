#include "telemetry/fault_shapes.hpp"

#include <algorithm>

#include "tests/support/catch.hpp"

namespace aortc {

TEST_CASE("a fault's shape is never overwritten unread, and a lost event frees its slot") {
  FaultShapes shapes;
  shapes.allocate(2);
  const auto push = [&](float value) {
    return shapes.push([&](std::span<float> shape) { std::ranges::fill(shape, value); });
  };
  std::vector<uint64_t> numbers;
  for (const float value : {1.0F, 2.0F, 3.0F, 4.0F, 5.0F}) numbers.push_back(push(value));
  CHECK(shapes.take(numbers[4]).empty());
  CHECK(shapes.take(numbers[1]) == std::vector<float>{2, 2});
  const uint64_t sixth = push(6), seventh = push(7);
  CHECK(shapes.take(numbers[2]) == std::vector<float>{3, 3});
  CHECK(shapes.take(sixth) == std::vector<float>{6, 6});
  CHECK(shapes.take(seventh) == std::vector<float>{7, 7});
}

}  // namespace aortc
