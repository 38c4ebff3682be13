#include "daemon/tuning/tuning.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "config/choices.hpp"
#include "config/engines.hpp"
#include "config/validate.hpp"

namespace aortc {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxTuningBytes = 1 << 16;

class TuningParser {
 public:
  explicit TuningParser(const std::filesystem::path& file) : origin_(file.string()) {}

  Tuning parse(const std::string& text) const {
    const Json root = Json::parse(text, nullptr, /*allow_exceptions=*/false);
    if (!root.is_object()) fail("", "found no JSON object, expected a file from aortc tune");
    const Json& format = member(root, "format", Json::value_t::number_unsigned, "a whole number");
    if (format != kTuningFormat) {
      fail("format", fmt::format("found {}, expected {}; run aortc tune again with this release",
                                 format.dump(), kTuningFormat));
    }
    const Json& target = member(root, "made_for", Json::value_t::object, "a mapping");
    const auto text_at = [&](const char* key) {
      return member(target, key, Json::value_t::string, "text in made_for").get<std::string>();
    };
    Tuning tuning{{text_at("cpu"), text_at("gpu"), text_at("shape"),
                   member(target, "spin", Json::value_t::boolean, "true or false in made_for").get<bool>()}};
    const Json& settings = member(root, "settings", Json::value_t::object, "a mapping");
    for (const auto& [key, value] : settings.items()) tuning.knobs[key] = knob(key, value);
    if (!tuning.knobs.contains("engine") || !engine_named(tuning.engine())) {
      auto names = choices_of("engine");
      std::erase(names, kAutoEngine);
      fail("engine", "found no engine in settings, expected " + alternatives_text(names));
    }
    return tuning;
  }

 private:
  [[noreturn]] void fail(std::string_view key, std::string_view problem) const {
    throw InputError(origin_, key, problem);
  }

  const Json& member(const Json& object, const char* key, Json::value_t type, const char* expected) const {
    const auto found = object.find(key);
    if (found == object.end()) fail(key, fmt::format("missing, expected {}", expected));
    if (found->type() != type)
      fail(key, fmt::format("found a JSON {}, expected {}", found->type_name(), expected));
    return *found;
  }

  Value knob(const std::string& key, const Json& value) const {
    if (std::ranges::find(kKnobKeys, key) == std::end(kKnobKeys))
      fail("settings", fmt::format("found {}, expected only {}", excerpt(key), fmt::join(kKnobKeys, ", ")));
    const Target target{*find_key(key), key, origin_};
    if (value.is_boolean()) return validated(target, value.get<bool>());
    if (value.is_number()) return validated(target, value.get<double>());
    if (value.is_string()) return validated(target, value.get<std::string>());
    target.refuse(fmt::format("a JSON {}", value.type_name()));
  }

  const std::string origin_;
};

}  // namespace

Json knobs_json(const Knobs& knobs) {
  Json json = Json::object();
  for (const auto& [key, value] : knobs) {
    if (const auto* flag = std::get_if<bool>(&value)) json[key] = *flag;
    if (const auto* number = std::get_if<double>(&value)) json[key] = static_cast<int64_t>(*number);
    if (const auto* text = std::get_if<std::string>(&value)) json[key] = *text;
  }
  return json;
}

Tuning Tuning::read(const std::filesystem::path& file) {
  return TuningParser(file).parse(read_text_file(file, kMaxTuningBytes));
}

Json Tuning::json() const {
  return {
      {"format", kTuningFormat},
      {"made_for",
       {{"cpu", made_for.cpu}, {"gpu", made_for.gpu}, {"shape", made_for.shape}, {"spin", made_for.spin}}},
      {"settings", knobs_json(knobs)}};
}

void Tuning::write(const std::filesystem::path& file) const {
  replace_text_file(file, json().dump(2) + "\n");
}

}  // namespace aortc
