#include "tools/dashboard/gain.hpp"

#include <spdlog/fmt/fmt.h>

#include <cmath>
#include <nlohmann/json.hpp>

namespace aortc::dashboard {
namespace {

double largest_gain(const Value& gain) {
  const Array* modal = std::get_if<Array>(&gain);
  if (modal == nullptr) return std::get<double>(gain);
  if (modal->values.empty()) return 0;
  return std::ranges::max(modal->values, {}, [](float value) { return std::abs(value); });
}

}  // namespace

nlohmann::json describe_gain(const Value& gain) {
  const Array* modal = std::get_if<Array>(&gain);
  return {{"largest", largest_gain(gain)}, {"count", modal != nullptr ? modal->values.size() : 1}};
}

Value gain_scaled_to(const Value& gain, double wanted) {
  const double largest = largest_gain(gain);
  if (largest == 0)
    throw std::runtime_error("the gain is 0, so its sign is unknown; set it with `aortc ctl`");
  if (static_cast<float>(wanted) == 0) {
    throw std::runtime_error(
        "a gain of 0 would lose the sign and the ratios between the modes, so open the loop instead");
  }
  if (largest * wanted < 0) {
    throw std::runtime_error(
        fmt::format("found {:g}, expected the sign of the present gain, {:g}; only `aortc ctl` changes it",
                    wanted, largest));
  }
  const Array* modal = std::get_if<Array>(&gain);
  if (modal == nullptr) return wanted;
  std::vector<float> scaled;
  for (const float value : modal->values) scaled.push_back(static_cast<float>(value / largest * wanted));
  return Array::from(modal->shape, std::move(scaled));
}

}  // namespace aortc::dashboard
