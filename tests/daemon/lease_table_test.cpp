#include "daemon/control/lease_table.hpp"

#include "base/clock.hpp"
#include "tests/support/catch.hpp"

namespace aortc {
namespace {

using Keys = std::vector<std::string>;

struct LeasedSettings {
  LeasedSettings() {
    settings.add_entry("mirrors", "dm");
    settings.set("safety.hold_s", 3.0, "loop.yaml:7");
  }
  void lease(const std::string& key, double value, int64_t expiry_ns) {
    leases.grant(key, settings, expiry_ns);
    settings.set(key, value, "request");
  }

  Settings settings;
  LeaseTable leases;
};

TEST_CASE_METHOD(LeasedSettings,
                 "a lease holds until its expiry, and then restores the value and its origin") {
  CHECK(!leases.next_expiry_ns());
  lease("safety.hold_s", 5, 100);
  CHECK(leases.next_expiry_ns() == 100);
  CHECK(leases.revert_oldest(settings, 99).empty());
  CHECK(settings.number("safety.hold_s") == 5);
  CHECK(leases.revert_oldest(settings, 100) == Keys{"safety.hold_s"});
  CHECK(settings.number("safety.hold_s") == 3);
  CHECK(settings.given().at("safety.hold_s").origin == "loop.yaml:7");
}

TEST_CASE_METHOD(LeasedSettings,
                 "a renewal moves the expiry, and returns to the value before the first lease") {
  lease("safety.hold_s", 5, 100);
  lease("safety.hold_s", 6, 200);
  CHECK(leases.revert_oldest(settings, 199).empty());
  leases.revert_oldest(settings, 200);
  CHECK(settings.number("safety.hold_s") == 3);
}

TEST_CASE_METHOD(LeasedSettings, "keys with one expiry revert together, and later ones in their turn") {
  lease("safety.min_lit", 0.5, 200);
  lease("safety.hold_s", 5, 100);
  lease("safety.ramp_s", 2, 100);
  CHECK(leases.revert_oldest(settings, 300) == Keys{"safety.hold_s", "safety.ramp_s"});
  CHECK(!settings.has("safety.ramp_s"));
  CHECK(settings.number("safety.min_lit") == 0.5);

  SECTION("a revert that the loop refused holds up no other, and comes due a second later") {
    CHECK(leases.revert_oldest(settings, 300) == Keys{"safety.min_lit"});
    leases.end("safety.min_lit");
    CHECK(leases.next_expiry_ns() == 300 + kSecondNs);
  }
}

TEST_CASE_METHOD(LeasedSettings, "a plain set ends the leases on and below its key, and no others") {
  settings.set("mirrors.dm.offsets.ncpa", 0.25);
  lease("mirrors.dm.offsets.ncpa", 0.5, 100);
  lease("mirrors.dm.offset", 0.5, 200);
  lease("safety.hold_s", 5, 300);
  settings.erase("mirrors.dm.offsets");
  leases.end("mirrors.dm.offsets");
  leases.end("safety.hold_s");
  CHECK(leases.next_expiry_ns() == 200);
  const Settings saved = leases.reverted(settings);
  CHECK(!saved.has("mirrors.dm.offsets"));
  CHECK(!saved.has("mirrors.dm.offset"));
  CHECK(saved.number("safety.hold_s") == 5);
}

}  // namespace
}  // namespace aortc
