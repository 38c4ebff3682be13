#include "gpu/plan/architectures.hpp"

#include "tests/support/catch.hpp"

namespace aortc {

TEST_CASE("a card needs machine code of its own generation, or PTX that is no newer") {
  for (const int capability : {80, 86, 89, 90, 100, 103, 120, 121, 130})
    CHECK(has_code_for("80-real,90-real,100-real,120", capability));
  for (const int capability : {75, 87, 110})
    CHECK_FALSE(has_code_for("80-real,90-real,100-real,120", capability));
  CHECK(has_code_for("80-real,87-real", 87));
  CHECK(has_code_for("80-virtual", 87));
  CHECK_FALSE(has_code_for("86-real,87-real", 80));
  CHECK(has_code_for("native", 87));
}

}  // namespace aortc
