#include "telemetry/fault_account.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace aortc {
namespace {

std::string figures_of(std::span<const float> shape, const Layout::Mirror& mirror) {
  double squares = 0;
  size_t at_limits = 0;
  for (size_t at = 0; at < shape.size(); ++at) {
    squares += double{shape[at]} * shape[at];
    // An actuator that is locked between equal limits does not count.
    at_limits += (shape[at] <= mirror.min[at]) != (shape[at] >= mirror.max[at]) ? 1 : 0;
  }
  const auto [lowest, highest] = std::ranges::minmax(shape);
  return fmt::format("from {:.3g} to {:.3g}, rms {:.3g}, {} of {} actuators at a limit", lowest, highest,
                     std::sqrt(squares / static_cast<double>(shape.size())), at_limits, shape.size());
}

}  // namespace

FaultAccount::FaultAccount(const Event& event, std::vector<float> commands,
                           std::shared_ptr<const Layout> layout)
    : event_(event), commands_(std::move(commands)), layout_(std::move(layout)) {}

std::span<const float> FaultAccount::shape_of(size_t mirror) const {
  size_t first = 0;
  for (size_t at = 0; at < mirror; ++at) first += layout_->mirrors[at].min.size();
  const size_t actuators = layout_->mirrors[mirror].min.size();
  if (first + actuators > commands_.size() || std::isnan(commands_[first])) return {};
  return std::span(commands_).subspan(first, actuators);
}

std::vector<std::string> FaultAccount::culprits() const {
  std::vector<std::string> names;
  for (size_t at = 0; at < layout_->mirrors.size(); ++at) {
    if (is_culprit(at)) names.push_back(layout_->mirrors[at].name);
  }
  return names;
}

std::string FaultAccount::shape_text() const {
  std::vector<std::string> texts;
  for (size_t at = 0; at < layout_->mirrors.size(); ++at) {
    if (event_.culprits != 0 && !is_culprit(at)) continue;
    const Layout::Mirror& mirror = layout_->mirrors[at];
    const auto shape = shape_of(at);
    texts.push_back(shape.empty()
                        ? mirror.name + " unknown"
                        : fmt::format("{}{} {}", mirror.name, is_position_known(at) ? "" : " (as last sent)",
                                      figures_of(shape, mirror)));
  }
  return fmt::format("{}", fmt::join(texts, "; "));
}

nlohmann::json FaultAccount::to_json() const {
  nlohmann::json mirrors = Layout{.mirrors = layout_->mirrors}.to_json().at("mirrors");
  for (size_t at = 0; at < mirrors.size(); ++at) {
    const auto shape = shape_of(at);
    mirrors[at]["shape"] = shape.empty() ? nlohmann::json() : nlohmann::json(shape);
    mirrors[at]["position"] = is_position_known(at) ? "known" : "unknown";
  }
  return {{"time_ns", event_.time_ns}, {"cause", name_of(event_.cause)}, {"mirrors", std::move(mirrors)}};
}

}  // namespace aortc
