// Writes numbers into the report with no more digits than they deserve.
#pragma once

#include <nlohmann/json.hpp>

namespace aortc::adapt {

// Four significant digits, or null for a value that is not finite.
nlohmann::json figure(double value);

template <class Values>
nlohmann::json figures(const Values& values) {
  auto list = nlohmann::json::array();
  for (const double value : values) list.push_back(figure(value));
  return list;
}

}  // namespace aortc::adapt
