#include "calibration/matrix/apply_reconstructor.hpp"

#include <spdlog/fmt/fmt.h>

#include "base/quantile.hpp"

namespace aortc::calibration {

void apply_reconstructor(const LiveLoop& loop, const Reconstructor& made) {
  const std::string basis_key = "reconstructor.modes_to_commands";
  Values values{{"reconstructor.matrix", made.inversion.control}};
  if (made.basis) values[basis_key] = *made.basis;

  std::string report;
  for (const std::string key : {"controller.gain", "controller.leak", "controller.limit"}) {
    if (!loop.settings().has(key)) continue;
    const Value old = loop.settings().value(key);
    const auto* array = std::get_if<Array>(&old);
    if (array == nullptr || array->values.size() == 1 ||
        array->values.size() == made.inversion.control.shape[0])
      continue;
    // A gain or a limit of 0 only switched one of the old modes off.
    std::vector<float> in_use(array->values.begin(), array->values.end());
    if (key != "controller.leak") std::erase(in_use, 0.0F);
    // No mode may get a looser limit than it had.
    const bool least = key == "controller.limit" && !in_use.empty();
    const float kept = least ? std::ranges::min(in_use) : median(in_use);
    values[key] = double{kept};
    report += fmt::format("Set {} to {:.3g}, the {} of its values for the {} old outputs\n", key, kept,
                          least ? "least" : "median", array->values.size());
  }
  loop.set(values, {}, made.basis ? std::vector<std::string>() : std::vector{basis_key});
  fmt::print("{}", report);
}

}  // namespace aortc::calibration
