// The contents of an AO Telemetry (AOT) file, and the function that writes it. Data that grows with the
// recording is fetched only as it is written.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "formats/message.hpp"

namespace aortc::aot {

// A Producer passes its values to a Put, piece by piece. The Put may swap their bytes in place.
using Put = std::function<void(std::span<std::byte>)>;
using Producer = std::function<void(const Put&)>;

template <class T>
Producer all_at_once(std::vector<T> values) {
  return [values = std::move(values)](const Put& put) mutable {
    put(std::as_writable_bytes(std::span(values)));
  };
}

// A table cell that holds a list of doubles.
struct List {
  size_t size = 0;
  Producer produce;

  static List of(const std::vector<double>& values) { return {values.size(), all_at_once(values)}; }
};

// Cells by column name. A column that is left out is null.
using Row = std::map<std::string, std::variant<std::string, int64_t, double, List>>;

struct Image {
  std::string name;           // in capitals, since readers ignore the case
  std::vector<size_t> shape;  // NumPy's order
  Producer produce;
  DataType dtype = DataType::float32;
  std::string unit;
  bool by_frame = false;  // its first axis follows the row kFrameTimes of AOT_TIME
};

inline constexpr const char* kFrameTimes = "frames";

inline std::string row_reference(const std::string& uid) { return "ROWREF<" + uid + ">"; }

struct Document {
  // Adds the image and returns a reference to it, which some row must hold.
  std::string add(Image image) { return "INTREF<" + images.emplace_back(std::move(image)).name + ">"; }

  std::vector<std::pair<std::string, std::string>> keywords;
  std::map<std::string, std::vector<Row>> rows;  // by table
  std::vector<Image> images;
};

// The file appears whole or not at all, and never in place of another. `check_stop` is called between
// pieces, and throws to give up.
void write(const Document& document, const std::filesystem::path& file, bool may_replace,
           const std::function<void()>& check_stop);

// Throws InputError if `write` would find the name taken.
void require_new_file(const std::filesystem::path& file);

}  // namespace aortc::aot
