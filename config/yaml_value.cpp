#include "config/yaml_value.hpp"

#include <spdlog/fmt/fmt.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "config/array_file.hpp"
#include "formats/arrays/array_name.hpp"
#include "formats/arrays/array_reader.hpp"
#include "formats/arrays/file_format.hpp"
#include "formats/box_table.hpp"

namespace aortc {
namespace {

using Type = YamlNode::Type;

bool flag_from(const Target& target, const std::string& text) {
  const std::string word = lower_case(text);
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  target.refuse(excerpt(text));
}

void append_numbers(const Target& target, const YamlNode& list, std::span<const size_t> shape,
                    std::vector<double>& numbers) {
  for (const YamlChild& item : list.children) {
    const std::optional<double> number = parse_number(item.node->text);
    if (!number) {
      throw InputError(target.origin, target.key,
                       fmt::format("found {} at index {}, expected a number", item.node->description(),
                                   index_text(shape, numbers.size())));
    }
    numbers.push_back(*number);
  }
}

Array rows_from(const Target& target, const YamlNode& list) {
  const std::vector<size_t> shape{list.children.size(), list.children[0].node->children.size()};
  std::vector<double> numbers;
  for (size_t i = 0; i < shape[0]; ++i) {
    const YamlNode& row = *list.children[i].node;
    if (row.type != Type::list || row.children.size() != shape[1]) {
      const std::string found =
          row.type == Type::list ? fmt::format("a list of {}", row.children.size()) : row.description();
      throw InputError(
          target.origin, target.key,
          fmt::format("found {} as row {}, expected a list of {} like row 0", found, i, shape[1]));
    }
    append_numbers(target, row, shape, numbers);
  }
  return rounded_array(target, shape, numbers);
}

Value from_list(const Target& target, const YamlNode& list) {
  const Kind kind = target.spec.kind;
  if (kind == Kind::texts) {
    std::vector<std::string> texts;
    for (const YamlChild& item : list.children) {
      if (item.node->type != Type::scalar) target.refuse(item.node->description() + " in the list");
      texts.push_back(item.node->text);
    }
    return texts;
  }
  const bool may_nest = kind == Kind::array || kind == Kind::box_table;
  if (!may_nest && kind != Kind::pair && kind != Kind::integers) target.refuse("a list");
  if (may_nest && !list.children.empty() && list.children[0].node->type == Type::list)
    return rows_from(target, list);
  std::vector<double> numbers;
  append_numbers(target, list, std::array{list.children.size()}, numbers);
  return numbers;
}

Array boxes_from_file(const Target& target, const std::filesystem::path& name) {
  const WantedShape rows{
      [](const ArrayShape& shape) { return stack_length(shape, {4}).value_or(SIZE_MAX) <= kMaxBoxes; },
      fmt::format("(boxes, 4) with at most {} boxes", kMaxBoxes)};
  try {
    const ArrayName parsed(name);
    if (!parsed.part && format_of(parsed.file) == FileFormat::text) return read_box_table(parsed.file);
    Array boxes = read_array(name, rows);
    boxes.shape = {boxes.values.size() / 4, 4};
    return boxes;
  } catch (const InputError& error) {
    throw InputError(target.origin, target.key, error.what());
  }
}

Value from_scalar(const Target& target, const std::string& text) {
  if (says_none(target.spec, text)) return text;
  switch (target.spec.kind) {
    case Kind::flag:
      return flag_from(target, text);
    case Kind::endpoint:
      // An inproc:// endpoint is refused because no other process could reach it.
      if (text.starts_with("inproc://")) target.refuse(excerpt(text));
      return text;
    case Kind::scalar:
      if (const std::optional<double> number = parse_number(text)) return *number;
      return text;
    case Kind::choice:
    case Kind::name:
    case Kind::text:
    case Kind::path:
    case Kind::texts:
      return text;
    default:
      if (const std::optional<double> number = parse_number(text)) return *number;
      target.refuse(excerpt(text));
  }
}

}  // namespace

bool names_a_file(const KeySpec& spec, const YamlNode& node) {
  return (spec.kind == Kind::array || spec.kind == Kind::box_table) && node.type == Type::scalar &&
         !parse_number(node.text) && !says_none(spec, node.text);
}

std::filesystem::path named_file(const Target& target, const YamlNode& node,
                                 const std::filesystem::path& directory) {
  const std::string& name = node.text;
  if (name.empty() || name.find('\0') != std::string::npos) target.refuse(excerpt(name));
  std::filesystem::path file = directory / with_home_folder(name);
  // "0,5" is a mistyped number, and "no such file" would not say so.
  std::error_code ignored;
  if (name.find_first_not_of("0123456789+-.,_eE ") == std::string::npos && !exists(file, ignored))
    target.refuse(excerpt(name));
  return file;
}

Value value_from_yaml(const Target& target, const YamlNode& node, const std::filesystem::path& directory) {
  if (names_a_file(target.spec, node)) {
    const std::filesystem::path file = named_file(target, node, directory);
    if (target.spec.kind == Kind::box_table) return validated(target, boxes_from_file(target, file));
    return ArrayFile(file).read(target, {}, {});
  }
  if (node.type == Type::list) return validated(target, from_list(target, node));
  if (node.type != Type::scalar) target.refuse(node.description());
  return validated(target, from_scalar(target, node.text), directory.empty() ? "." : directory);
}

}  // namespace aortc
