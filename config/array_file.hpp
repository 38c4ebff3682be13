// ArrayFile, a file that an array key names. It is read once, when the wanted shape is known.
#pragma once

#include <filesystem>
#include <optional>

#include "config/validate.hpp"

namespace aortc {

class ArrayFile {
 public:
  explicit ArrayFile(std::filesystem::path name) : name_(std::move(name)) {}

  // The array, validated for the key. Later calls return the same one, whatever they want. Throws InputError.
  // With a `disk_folder` it is kept there.
  const Array& read(const Target& target, const WantedShape& wanted,
                    const std::filesystem::path& disk_folder);
  // As for Setting::chosen.
  const std::string& chosen() const { return chosen_; }

 private:
  std::filesystem::path name_;
  std::optional<Array> array_;
  std::string chosen_;
};

}  // namespace aortc
