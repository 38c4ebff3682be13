// Parts for tests that run the real loop in their own process.
#pragma once

#include <memory>
#include <string>

#include "config/settings.hpp"
#include "pipeline/cpu/cpu_engine.hpp"

namespace aortc {

// One measured value, and one actuator that may move by `limit` either way.
inline Settings one_value_settings(double limit) {
  Settings settings;
  settings.add_entry("sensors", "wfs");
  settings.set("sensors.wfs.type", std::string("vector"));
  settings.set("sensors.wfs.frame.width", 1.0);
  settings.add_entry("mirrors", "dm");
  settings.set("mirrors.dm.actuators", 1.0);
  settings.set("mirrors.dm.limits.min", -limit);
  settings.set("mirrors.dm.limits.max", limit);
  return settings;
}

// A CPU engine that keeps its first parameters and computes no side products. A test overrides the calls that
// it watches.
struct FixedCpuEngine : Engine {
  explicit FixedCpuEngine(const Parameters& parameters) : cpu(make_cpu_engine(parameters, {})) {}
  std::string name() const override { return {}; }
  std::string description() const override { return {}; }
  const EngineBuffers& buffers() const noexcept override { return cpu->buffers(); }
  void stage(const Parameters& /*parameters*/) override {}
  void adopt() noexcept override {}
  bool finish(int64_t deadline_ns) noexcept override { return cpu->finish(deadline_ns); }
  bool collect(int64_t deadline_ns) noexcept override { return cpu->collect(deadline_ns); }
  std::span<const float> side_product(Side /*side*/, std::span<const float> /*vector*/,
                                      int64_t /*deadline_ns*/) noexcept override {
    return {};
  }

  std::unique_ptr<Engine> cpu;
};

}  // namespace aortc
