#include "telemetry/recording/parameter_writer.hpp"

#include <spdlog/fmt/fmt.h>

#include "base/text.hpp"
#include "config/yaml.hpp"

namespace aortc {

bool shares_array(const Settings& earlier, const std::string& key, const Array& array) {
  const auto found = earlier.given().find(key);
  const auto* other = found != earlier.given().end() ? std::get_if<Array>(&found->second.value) : nullptr;
  return other != nullptr && other->values.data() == array.values.data();
}

ParameterWriter::Labelled ParameterWriter::label(uint64_t number) const {
  Labelled next{find_(number)};
  if (!next.generation) return next;
  for (const auto& [key, setting] : next.generation->settings.given()) {
    const auto* array = std::get_if<Array>(&setting.value);
    if (array == nullptr) continue;
    const bool kept = last_.generation && shares_array(last_.generation->settings, key, *array);
    next.labels[key] = kept ? last_.labels.at(key) : fmt::format("{:06}", number);
  }
  return next;
}

void ParameterWriter::plan(uint64_t number) {
  const Labelled& next = planned_[number] = label(number);
  if (next.generation) last_ = next;
}

std::shared_ptr<const Generation> ParameterWriter::write(uint64_t number) {
  if (number == last_written_) return last_.generation;
  Labelled next = planned_.contains(number) ? planned_.at(number) : label(number);
  if (!next.generation) return nullptr;
  const Settings& settings = next.generation->settings;
  for (const auto& [key, label] : next.labels) {
    const auto file = folder_ / array_file_name(key, label);
    if (!exists(file)) save_array(key, std::get<Array>(settings.given().at(key).value), file);
  }
  if (const auto file = folder_ / fmt::format("{:06}.yaml", number); !exists(file))
    write_new_text_file(file, settings_text(settings, next.labels));
  last_written_ = number;
  last_ = std::move(next);
  return last_.generation;
}

}  // namespace aortc
