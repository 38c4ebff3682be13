// Brings a camera's features to the values that a configuration gives.
#pragma once

#include "transport/genicam/camera_setup.hpp"
#include "transport/genicam/device/device.hpp"

namespace aortc::genicam {

struct FeatureRefusal : DeviceError {
  FeatureRefusal(std::string refused, const std::string& reason)
      : DeviceError(reason), feature(std::move(refused)) {}

  std::string feature;
};

// The features in which the two differ.
std::vector<std::string> changed_features(const FeatureValues& before, const FeatureValues& after);
// Whether the feature changes what a frame's packets hold, so that the stream must stop for it.
bool shapes_stream(const std::string& feature);

class FeatureWriter {
 public:
  // Writes these features. One that the setup lacks gets back the value that it had before it was first
  // written. Throws FeatureRefusal, and may have written others by then.
  void write(Device& device, const CameraSetup& setup, const std::vector<std::string>& features);
  // The same for all that the setup has or that were ever written, and for what the loop itself needs.
  void write_all(Device& device, const CameraSetup& setup);

 private:
  void write_one(Device& device, const CameraSetup& setup, const std::string& feature);

  FeatureValues originals_;
};

}  // namespace aortc::genicam
