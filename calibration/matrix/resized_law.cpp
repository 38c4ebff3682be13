#include "calibration/matrix/resized_law.hpp"

#include <spdlog/fmt/fmt.h>

#include "base/quantile.hpp"
#include "calibration/matrix/output_filters.hpp"

namespace aortc::calibration {
namespace {

constexpr const char* kGainKey = "controller.gain";

// The key's values if it has one for each of another number of outputs, and otherwise none.
std::vector<float> for_other_outputs(const Settings& settings, const std::string& key, size_t outputs) {
  if (!settings.has(key) || !settings.holds_array(key)) return {};
  const Array array = settings.array(key);
  if (array.values.size() == 1 || array.values.size() == outputs) return {};
  return {array.values.begin(), array.values.end()};
}

void reduce_to_one_value(const Settings& settings, const std::string& key, size_t outputs, ResizedLaw& law) {
  std::vector<float> in_use = for_other_outputs(settings, key, outputs);
  const size_t old_outputs = in_use.size();
  if (old_outputs == 0 || law.values.contains(key)) return;
  // A gain or a limit of 0 only switched one of the old modes off.
  if (key != "controller.leak") std::erase(in_use, 0.0F);
  // No mode may get a looser limit than it had.
  const bool least = key == "controller.limit" && !in_use.empty();
  const float kept = least ? std::ranges::min(in_use) : median(in_use);
  law.values[key] = double{kept};
  law.report += fmt::format("Set {} to {:.3g}, the {} of its values for the {} old outputs\n", key, kept,
                            least ? "least" : "median", old_outputs);
}

// A gain belongs with its filter, so both come from the output of median strength.
void share_median_filter(const Settings& settings, const OutputFilters& filters, size_t outputs,
                         ResizedLaw& law) {
  const size_t old_outputs = filters.strengths.size();
  const std::vector<float> gains = for_other_outputs(settings, kGainKey, outputs);
  const bool has_gains = gains.size() == old_outputs;
  std::vector<std::pair<double, size_t>> in_use;
  for (size_t at = 0; at < old_outputs; ++at) {
    const double strength = filters.strengths[at] * (has_gains ? std::abs(gains[at]) : 1);
    if (strength > 0) in_use.emplace_back(strength, at);
  }
  std::ranges::sort(in_use);
  const size_t chosen = in_use.empty() ? 0 : in_use[in_use.size() / 2].second;
  law.values = filters.for_all(chosen);
  if (has_gains) law.values[kGainKey] = double{gains[chosen]};
  law.report += fmt::format("Gave every output the filter{} of old output {}, the median of {} in strength\n",
                            has_gains ? " and the gain" : "", chosen, old_outputs);
}

}  // namespace

ResizedLaw resized_law(const Settings& settings, size_t outputs) {
  ResizedLaw law;
  if (const auto filters = filters_of_other_outputs(settings, outputs))
    share_median_filter(settings, *filters, outputs, law);
  for (const char* key : {kGainKey, "controller.leak", "controller.limit"})
    reduce_to_one_value(settings, key, outputs, law);
  return law;
}

}  // namespace aortc::calibration
