#pragma once

#include <functional>
#include <map>
#include <memory>

#include "config/settings.hpp"

namespace aortc {

// What the loop ran on. An array that a generation has kept from the one before shares its values.
struct Generation {
  Settings settings;
  std::string engine, arithmetic;
};

bool shares_array(const Settings& earlier, const std::string& key, const Array& array);

// Fills the parameters/ folder of a recording. Each array is written once, under the generation that
// brought it.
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
  Labelled last_;  // that was planned or written
  std::optional<uint64_t> last_written_;
};

}  // namespace aortc
