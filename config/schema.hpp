// The one table of configuration keys, which reading, validating, live changes and saving all follow.
#pragma once

#include <limits>
#include <span>
#include <string>
#include <string_view>

#include "base/array.hpp"
#include "base/limits.hpp"

namespace aortc {

// The sections whose entries have names.
inline constexpr const char* kLists[] = {"sensors", "mirrors", "offloads"};

// The `min` of a key that must be above 0, even as a float32.
inline constexpr double kAboveZero = std::numeric_limits<float>::min();

enum class Kind {
  flag,       // bool
  integer,    // double
  number,     // double
  choice,     // string, one of `choices`
  name,       // string of letters, digits, '_' and '-'
  text,       // string
  scalar,     // double or string; true and false become those words
  path,       // string, made absolute
  endpoint,   // string; an ipc:// path is made absolute
  pair,       // vector<double> [x, y]; one number stands for both
  integers,   // vector<double>
  texts,      // vector<string>
  array,      // double for "the same everywhere", or Array from an inline list or a file
  box_table,  // Array of shape (boxes, 4) holding x0, y0, width, height, from a list or a CSV file
};

// When a running daemon accepts a new value.
enum class Change { any_time, while_open, restart };

// The choices that a key belongs to. With any other, the key would have no effect and is refused.
struct ChoiceOwner {
  std::string_view path;     // of the key that makes the choice; empty for a key that always applies
  std::string_view choices;  // separated by '|', in the order of that key's own
};

struct KeySpec {
  std::string_view
      path;  // '*' stands for the name of a list entry ("sensors.*.dark"), or at the end for a channel's
  Kind kind;
  Change change;
  std::string_view fallback;  // the default as YAML; empty when there is none
  std::string_view help;
  double min = -std::numeric_limits<float>::max();  // of each number, inclusive
  double max = std::numeric_limits<float>::max();
  std::string_view choices;  // separated by '|'
  bool whole = false;        // of a pair or an array: integers only
  Rounding rounding = Rounding::nearest;
  bool of_file = false;      // of a name: it may be longer, and have dots after its first character
  bool may_be_none = false;  // the word kNone, held as a string, turns it off
  // Of an array: a mask or a map may leave cells out, so its values are checked only where they are used.
  bool has_unused_cells = false;
  ChoiceOwner owner{};
};

inline constexpr std::string_view kNone = "none";

constexpr KeySpec or_none(KeySpec spec) {
  spec.may_be_none = true;
  return spec;
}

constexpr KeySpec with_unused_cells(KeySpec spec) {
  spec.has_unused_cells = true;
  return spec;
}

constexpr KeySpec owned_by(ChoiceOwner owner, KeySpec spec) {
  spec.owner = owner;
  return spec;
}

// The row of a key that names a shared-memory stream.
constexpr KeySpec stream_name(std::string_view key, std::string_view help) {
  return {.path = key, .kind = Kind::name, .change = Change::restart, .help = help, .of_file = true};
}

std::span<const KeySpec> schema();

// The row for a key such as "sensors.wfs.dark", or null.
const KeySpec* find_key(std::string_view key);

// A key's default for a sensor of type vector. By default, its frames have the format of mirror commands.
std::string_view fallback_for_vector(const KeySpec& spec);

// Whether keys lie below this one, as below "gpu", "sensors" and "sensors.wfs".
bool is_section(std::string_view key);

bool is_list(std::string_view key);

// Whether `text` is kNone and the key may be turned off.
bool says_none(const KeySpec& spec, std::string_view text);

// What a key takes, to follow "expected": "a number from 0 to 1".
std::string expectation(const KeySpec& spec);

}  // namespace aortc
