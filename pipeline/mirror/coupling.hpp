// The command stages that tie actuators to one another: dead actuators, slaving and piston removal.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace aortc {

class ActuatorMap;
class Settings;

// The stages are linear, and act on a departure from the offset.
class Coupling {
 public:
  Coupling() = default;
  // `key` is the mirror's section. Throws InputError.
  Coupling(const Settings& settings, const std::string& key, const ActuatorMap& map);

  bool acts() const noexcept { return !dead_.empty() || !slaves_.empty() || remove_piston_; }
  std::span<const uint32_t> dead() const noexcept { return dead_; }
  // Finite values stay finite.
  void apply(std::span<float> departure) const noexcept;
  void apply_slaving(std::span<float> shape) const noexcept;

  bool operator==(const Coupling&) const = default;

 private:
  struct Slave {
    uint32_t slave, master;
    float weight;
    bool operator==(const Slave&) const = default;
  };
  void read_slaves(const Settings& settings, const std::string& key, size_t actuators);

  std::vector<uint32_t> dead_;
  std::vector<Slave> slaves_;  // the rows of one slave are together
  bool remove_piston_ = false;
};

}  // namespace aortc
