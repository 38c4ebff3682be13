#include "pipeline/control/integrator.hpp"

#include <spdlog/fmt/fmt.h>

#include <cmath>
#include <numeric>

#include "config/settings.hpp"

namespace aortc {
namespace {

void add_integrator_taps(const Settings& settings, ControlParameters& control) {
  const auto leak =
      settings.vector("controller.leak", control.outputs(), control.modal() ? "mode" : "actuator");
  control.filter.order = 1;
  for (size_t at = 0; at < leak.size(); ++at) {
    // In pseudo-open loop the product is the whole disturbance, so the mirror's share is taken off here.
    const double pole = 1.0 - leak[at] - (control.fed_back > 0 ? control.gain[at] : 0);
    if (std::abs(pole) > 1 + kPoleTolerance && !settings.flag("controller.allow_unstable")) {
      settings.fail("controller.gain",
                    fmt::format("found 1 - leak - gain = {:g} at output {}, expected -1 to 1 with "
                                "controller.pseudo_open_loop, or controller.allow_unstable: true",
                                pole, at));
    }
    control.filter.output_taps.push_back(static_cast<float>(pole));
  }
  control.remainder_retention =
      static_cast<float>(1 - std::reduce(leak.begin(), leak.end(), 0.0) / static_cast<double>(leak.size()));
}

std::vector<TransferFunction> integrator_transfer_functions(const Settings& settings,
                                                            std::span<const float> gains) {
  const auto leak = settings.vector("controller.leak", gains.size(), "output");
  const bool pseudo_open_loop = settings.has("controller.pseudo_open_loop");
  std::vector<TransferFunction> functions(gains.size());
  for (size_t at = 0; at < gains.size(); ++at)
    functions[at] = integrator_transfer_function(gains[at], leak[at], pseudo_open_loop);
  return functions;
}

}  // namespace

TransferFunction integrator_transfer_function(double gain, double leak, bool pseudo_open_loop) {
  return {{gain}, {1, leak - 1 + (pseudo_open_loop ? gain : 0)}};
}

const ControlLaw kIntegratorLaw{.name = "integrator",
                                .needs_gain = true,
                                .add_taps = add_integrator_taps,
                                .transfer_functions = integrator_transfer_functions};

}  // namespace aortc
