#include "adapt/sky/figures.hpp"

#include <array>
#include <charconv>
#include <cmath>

namespace aortc::adapt {

nlohmann::json figure(double value) {
  if (!std::isfinite(value)) return nullptr;
  // Going through text gives the double that is nearest to the four digits, which then prints as them.
  std::array<char, 32> text{};
  const char* end = std::to_chars(text.begin(), text.end(), value, std::chars_format::scientific, 3).ptr;
  std::from_chars(text.data(), end, value);
  return value;
}

}  // namespace aortc::adapt
