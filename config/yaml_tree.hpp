// Parses YAML into a plain tree. yaml-cpp's own nodes are avoided because they allow repeated keys and
// cycles, and write through aliases.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace aortc {

struct YamlSource {
  std::string name;      // a file or a flag
  bool is_file = false;  // only then do messages give a line
  std::string key;       // what the text is a value for; empty for a whole file

  std::string origin(int line) const;
};

struct YamlNode;

struct YamlChild {
  std::string key;  // empty in a list
  int line = 0;     // of the key, or of the item in a list
  std::shared_ptr<const YamlNode> node;
};

struct YamlNode {
  enum class Type { null, scalar, list, mapping };

  Type type = Type::null;
  std::string text;  // of a scalar
  std::vector<YamlChild> children;

  // For "found ..." in a message.
  std::string description() const;
};

// Takes one document, with no repeated keys, tags, cycles or quotes that span lines, and of bounded size once
// its aliases are expanded. Merge keys are resolved. Throws InputError.
YamlNode parse_yaml(std::string_view text, const YamlSource& source);

}  // namespace aortc
