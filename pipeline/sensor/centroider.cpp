#include "pipeline/sensor/centroider.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "pipeline/sensor/spot_arithmetic.hpp"

namespace aortc {

std::span<const Centroider* const> centroiders() {
  static constexpr auto kAll = []<class... Each>(CentroiderList<Each...>) {
    return std::array{&Each::kDescriptor...};
  }(AllCentroiders());
  return kAll;
}

CentroidMethod Centroider::method() const {
  const auto all = centroiders();
  return static_cast<CentroidMethod>(std::ranges::find(all, this) - all.begin());
}

const Centroider& centroider_named(std::string_view name) {
  for (const Centroider* centroider : centroiders()) {
    if (centroider->name == name) return *centroider;
  }
  throw std::logic_error("the list of centroiders lacks " + std::string(name));
}

}  // namespace aortc
