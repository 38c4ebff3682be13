#include "telemetry/rate_meter.hpp"

#include "base/clock.hpp"
#include "tests/support/catch.hpp"

namespace aortc {
namespace {

struct MeteredCamera {
  // Returns whether the rate was ever off nominal.
  bool run(double rate_hz, double seconds) {
    bool was_off = false;
    for (int tick = 0; tick < seconds * 100; ++tick) {
      frames += rate_hz / 100;
      meter.sample(static_cast<uint64_t>(frames), nominal_hz, now_ns += 10 * kMillisecondNs);
      was_off = was_off || meter.is_off_nominal();
    }
    return was_off;
  }

  RateMeter meter;
  double nominal_hz = 1000, frames = 0;
  int64_t now_ns = 0;
};

}  // namespace

TEST_CASE_METHOD(MeteredCamera, "a rate is off nominal beyond a tenth either way, also on a slow camera") {
  nominal_hz = GENERATE(0.5, 1000.0);
  const double factor = GENERATE(0.5, 0.85, 0.95, 1.0, 1.05, 1.15, 2.0);
  CHECK(run(factor * nominal_hz, 300) == (factor < 0.9 || factor > 1.1));
  CHECK(std::abs(meter.rate_hz().value() / nominal_hz - factor) < 0.03);
}

TEST_CASE_METHOD(MeteredCamera,
                 "a late camera, a short stall and a new rate_hz raise no alarm, but silence does") {
  CHECK(!run(0, 10));
  CHECK(!meter.rate_hz());
  CHECK(!run(1000, 5));
  CHECK(!run(0, 0.1));
  CHECK(!run(1000, 5));
  nominal_hz = 500;
  CHECK(!run(500, 5));
  CHECK(run(0, 2.5));
  CHECK(meter.rate_hz() == 0);
  run(500, 2.5);
  CHECK(!meter.is_off_nominal());
}

}  // namespace aortc
