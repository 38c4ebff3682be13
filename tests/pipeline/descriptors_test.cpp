#include "config/choices.hpp"
#include "pipeline/control/control_law.hpp"
#include "pipeline/sensor/centroider.hpp"
#include "tests/support/catch.hpp"

namespace aortc::test {
namespace {

TEST_CASE("The centroiders are the choices of their key, and the fast paths know the plain one") {
  std::vector<std::string_view> names;
  for (const Centroider* centroider : centroiders()) names.push_back(centroider->name);
  CHECK(names == choices_of("sensors.*.centroid.method"));
  CHECK(centroider_named("cog").method() == CentroidMethod::cog);
}

TEST_CASE("The laws are the choices of their key, and each is a filter, has states or is a plug-in") {
  std::vector<std::string_view> names;
  for (const ControlLaw* law : control_laws()) {
    CAPTURE(law->name);
    names.push_back(law->name);
    CHECK((law->add_taps == nullptr) == (law->has_states() || law->is_plugin));
    CHECK((law->transfer_functions == nullptr) == (law->add_taps == nullptr));
    CHECK((find_key(law->poles_key) != nullptr) == law->has_states());
  }
  CHECK(names == choices_of("controller.type"));
}

}  // namespace
}  // namespace aortc::test
