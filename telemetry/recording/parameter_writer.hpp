// Fills the parameters/ folder of a recording. Each array is written once, under the generation that
// introduced it.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "config/settings.hpp"

namespace aortc {

// One generation of the loop's settings, and the engine that ran it. An unchanged array shares its values
// with the generation before.
struct Generation {
  Settings settings;
  std::string engine, arithmetic;
};

bool shares_array(const Settings& earlier, const std::string& key, const Array& array);

class ParameterWriter {
 public:
  // Null if that generation is no longer known.
  using FindGeneration = std::function<std::shared_ptr<const Generation>(uint64_t)>;

  ParameterWriter(std::filesystem::path folder, FindGeneration find)
      : folder_(std::move(folder)), find_(std::move(find)) {}

  // To write generations in any order, first plan all of them, from the oldest on.
  void plan(uint64_t number);
  // Writes what is not there yet. Returns null if that generation is lost.
  std::shared_ptr<const Generation> write(uint64_t number);

 private:
  struct Labelled {
    std::shared_ptr<const Generation> generation;
    std::map<std::string, std::string> labels;  // of its arrays' files
  };

  Labelled label(uint64_t number) const;

  const std::filesystem::path folder_;
  const FindGeneration find_;
  std::map<uint64_t, Labelled> planned_;
  Labelled last_;  // the generation last planned or written
  std::optional<uint64_t> last_written_;
};

}  // namespace aortc
