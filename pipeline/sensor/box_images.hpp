// Fills SensorParameters::box_images, for the centroiders that take a value for each pixel of each box.
#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "pipeline/sensor/sensor_parameters.hpp"

namespace aortc {

inline size_t area_of(const Box& box) { return size_t{box.width} * box.height; }

// Turns one box's values, row by row, into the form that the arithmetic reads.
using PrepareImage = std::vector<float> (*)(const std::vector<float>& picture, const Box& box);

// Stores, for each box, its part of each of the `planes` (".weights") below `key` ("sensors.wfs.centroid").
// Throws InputError.
void add_box_images(const Settings& settings, const std::string& key,
                    std::initializer_list<const char*> planes, SensorParameters& sensor,
                    PrepareImage prepare = nullptr);

}  // namespace aortc
