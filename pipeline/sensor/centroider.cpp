#include "pipeline/sensor/centroider.hpp"

#include <stdexcept>

#include "pipeline/sensor/spot_arithmetic.hpp"

namespace aortc {

std::span<const Centroider* const> centroiders() {
  static constexpr const Centroider* kAll[] = {&kCog, &kWeightedCog, &kBrightest, &kCorrelation,
                                               &kMatchedFilter};
  return kAll;
}

const Centroider& centroider_named(std::string_view name) {
  for (const Centroider* centroider : centroiders()) {
    if (centroider->name == name) return *centroider;
  }
  throw std::logic_error("the list of centroiders lacks " + std::string(name));
}

}  // namespace aortc
