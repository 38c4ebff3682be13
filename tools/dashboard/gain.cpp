#include "tools/dashboard/gain.hpp"

#include <spdlog/fmt/fmt.h>

#include <cmath>
#include <nlohmann/json.hpp>

namespace aortc::dashboard {
namespace {

const Array* modal_gains(const std::optional<Value>& gain) {
  const Array* array = gain ? std::get_if<Array>(&*gain) : nullptr;
  return array != nullptr && !array->values.empty() ? array : nullptr;
}

std::optional<double> largest_gain(const std::optional<Value>& gain) {
  if (const Array* modal = modal_gains(gain))
    return std::ranges::max(modal->values, {}, [](float value) { return std::abs(value); });
  const double* number = gain ? std::get_if<double>(&*gain) : nullptr;
  return number != nullptr ? std::optional(*number) : std::nullopt;
}

}  // namespace

nlohmann::json describe_gain(const std::optional<Value>& gain) {
  const auto largest = largest_gain(gain);
  const Array* modal = modal_gains(gain);
  return {{"largest", largest ? nlohmann::json(*largest) : nlohmann::json()},
          {"count", modal != nullptr ? modal->values.size() : 1}};
}

Value gain_scaled_to(const std::optional<Value>& gain, double wanted) {
  const double largest = largest_gain(gain).value_or(0);
  if (largest * wanted < 0) {
    throw std::runtime_error(
        fmt::format("found {:g}, expected the sign of the present gain, {:g}; only `aortc ctl` changes it",
                    wanted, largest));
  }
  const Array* modal = modal_gains(gain);
  if (modal == nullptr) return wanted;
  if (largest == 0) throw std::runtime_error("every mode's gain is 0, so set them with `aortc ctl`");
  if (static_cast<float>(wanted) == 0)
    throw std::runtime_error("a gain of 0 would lose the ratios between the modes, so open the loop instead");
  std::vector<float> scaled;
  for (const float value : modal->values) scaled.push_back(static_cast<float>(value / largest * wanted));
  return Array::from(modal->shape, std::move(scaled));
}

}  // namespace aortc::dashboard
