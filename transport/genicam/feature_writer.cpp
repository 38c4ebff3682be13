#include "transport/genicam/feature_writer.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <set>
#include <utility>

#include "transport/genicam/gvsp/pixel_format.hpp"

namespace aortc::genicam {
namespace {

std::vector<std::string> names_in_either(const FeatureValues& one, const FeatureValues& other) {
  std::set<std::string> names;
  for (const FeatureValues* values : {&one, &other}) {
    for (const auto& [name, value] : *values) names.insert(name);
  }
  return {names.begin(), names.end()};
}

// The camera's own format stays if it fits, since the darks were measured with it. Returns false if none
// fits.
bool choose_pixel_format(Device& device, DataType dtype) {
  const gvsp::PixelFormat* present = gvsp::pixel_format_named(device.get("PixelFormat"));
  if (present != nullptr && present->dtype == dtype) return true;
  const std::vector<std::string> offered = device.choices("PixelFormat");
  const auto* deepest = std::ranges::find_if(gvsp::kPixelFormats, [&](const gvsp::PixelFormat& format) {
    return format.dtype == dtype && std::ranges::count(offered, format.name) > 0;
  });
  if (deepest == std::end(gvsp::kPixelFormats)) return false;
  device.set("PixelFormat", std::string(deepest->name));
  return true;
}

}  // namespace

std::vector<std::string> changed_features(const FeatureValues& before, const FeatureValues& after) {
  std::vector<std::string> names = names_in_either(before, after);
  std::erase_if(names, [&](const std::string& name) {
    return before.contains(name) && after.contains(name) && before.at(name) == after.at(name);
  });
  return names;
}

bool shapes_stream(const std::string& feature) {
  constexpr std::string_view kBeginnings[] = {"Width",   "Height",     "PixelFormat",
                                              "Binning", "Decimation", "GevSCPSPacketSize"};
  return std::ranges::any_of(kBeginnings,
                             [&](std::string_view beginning) { return feature.starts_with(beginning); });
}

// One feature can unlock another, or move its range or its value, and a map has no order. So the selectors go
// first, and all are written again for as long as fewer are refused, and once more after that.
void FeatureWriter::write(Device& device, const CameraSetup& setup,
                          const std::vector<std::string>& features) {
  std::vector<std::string> ordered = features;
  std::ranges::stable_partition(ordered, [](const std::string& name) { return name.ends_with("Selector"); });
  for (size_t refused_before = SIZE_MAX;;) {
    std::vector<FeatureRefusal> refusals;
    for (const std::string& feature : ordered) {
      try {
        write_one(device, setup, feature);
      } catch (const DeviceTimeout&) {
        throw;
      } catch (const DeviceError& error) {
        refusals.emplace_back(feature, error.what());
      }
    }
    if (refusals.size() < std::exchange(refused_before, refusals.size())) continue;
    if (refusals.empty()) break;
    throw FeatureRefusal(refusals.front());
  }
  std::erase_if(originals_, [&](const auto& original) {
    return !setup.features.contains(original.first) && std::ranges::count(features, original.first) > 0;
  });
}

void FeatureWriter::write_all(Device& device, const CameraSetup& setup) {
  if (!setup.features.contains("AcquisitionMode") && device.has("AcquisitionMode") &&
      device.get("AcquisitionMode") != "Continuous")
    device.set("AcquisitionMode", "Continuous");
  // The format sets other features' ranges, and those can in turn change which formats there are.
  const bool chooses_format = !setup.features.contains("PixelFormat");
  if (chooses_format) choose_pixel_format(device, setup.dtype);
  write(device, setup, names_in_either(setup.features, originals_));
  if (!chooses_format || choose_pixel_format(device, setup.dtype)) return;
  throw FeatureRefusal("PixelFormat",
                       fmt::format("found only {}, expected a monochrome format for frame.dtype {}",
                                   fmt::join(device.choices("PixelFormat"), ", "), name_of(setup.dtype)));
}

void FeatureWriter::write_one(Device& device, const CameraSetup& setup, const std::string& feature) {
  const FeatureValues& values = setup.features.contains(feature) ? setup.features : originals_;
  if (!values.contains(feature)) return;
  const std::string present = device.get(feature), wanted = values.at(feature);
  originals_.try_emplace(feature, present);
  // A camera refuses any write to a locked feature, even of the value that it has.
  if (present != wanted) device.set(feature, wanted);
}

}  // namespace aortc::genicam
