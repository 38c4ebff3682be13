// Seeded random numbers for tests. It avoids the standard distributions, which differ between libraries.
#pragma once

#include <cstdint>
#include <random>
#include <vector>

namespace aortc::test {

class Random {
 public:
  explicit Random(uint64_t seed) : bits_(seed) {}

  double real(double low, double high) {
    return low + (high - low) * static_cast<double>(bits_() >> 11) * 0x1p-53;
  }
  // Both ends are included.
  int whole(int low, int high) { return low + static_cast<int>(bits_() % (high - low + 1)); }
  bool chance(double probability) { return real(0, 1) < probability; }

  std::vector<float> floats(size_t count, double low, double high) {
    std::vector<float> values(count);
    for (float& value : values) value = static_cast<float>(real(low, high));
    return values;
  }

 private:
  std::mt19937_64 bits_;
};

}  // namespace aortc::test
