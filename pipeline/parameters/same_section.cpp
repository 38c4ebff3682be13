#include "pipeline/parameters/same_section.hpp"

#include <algorithm>

#include "base/same_bits.hpp"
#include "config/settings.hpp"

namespace aortc {
namespace {

bool same_value(const Value& one, const Value& another) {
  if (one.index() != another.index()) return false;
  if (const auto* array = std::get_if<Array>(&one)) {
    const auto& other = std::get<Array>(another);
    return array->shape == other.shape && have_same_bits(array->values, other.values);
  }
  if (const auto* numbers = std::get_if<std::vector<double>>(&one))
    return have_same_bits(*numbers, std::get<std::vector<double>>(another));
  if (const auto* number = std::get_if<double>(&one))
    return have_same_bits(std::span(number, 1), std::span(&std::get<double>(another), 1));
  return one == another;
}

}  // namespace

bool same_section(const Settings& one, const Settings& another, std::string_view section) {
  const std::vector<std::string> keys = one.keys_below(section);
  return keys == another.keys_below(section) && std::ranges::all_of(keys, [&](const std::string& key) {
           return same_value(one.given().at(key).value, another.given().at(key).value);
         });
}

}  // namespace aortc
