// The two kinds of Source on a GenICam camera. Each starts its camera once its control() is started.
#pragma once

#include "transport/common/source_and_sink.hpp"
#include "transport/genicam/camera_setup.hpp"

namespace aortc::genicam {

// The loop thread reads the camera's packets.
std::unique_ptr<Source> make_gige_source(const CameraSetup& setup, in_addr camera);
// Aravis's own stream gives whole frames.
std::unique_ptr<Source> make_whole_frame_source(const CameraSetup& setup);

}  // namespace aortc::genicam
