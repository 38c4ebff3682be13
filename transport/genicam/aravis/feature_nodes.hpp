// Reads and writes the nodes of a camera's GenICam description as text.
#pragma once

#include "transport/genicam/aravis/glib.hpp"

namespace aortc::genicam {

std::string value_of(ArvGcNode* node);
// Aravis's own conversion would take "abc" for 0, and "yes" for false.
void set_value(ArvGcNode* node, const std::string& text);
std::vector<std::string> choices_of(ArvGcNode* node);
std::vector<Feature> features_of(ArvDevice* device);

}  // namespace aortc::genicam
