#include "calibration/all/yaml_edit.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/quoting.hpp"
#include "config/keys.hpp"
#include "config/validate.hpp"
#include "config/yaml_tree.hpp"

namespace aortc::calibration {
namespace {

using Lines = std::vector<std::string>;

std::string scalar_text(const std::string& text) {
  const bool is_plain = !text.empty() && text != "-" && lower_case(text) != "null" &&
                        text.find_first_not_of(std::string(kNameCharacters) + "./") == std::string::npos;
  return is_plain ? text : yaml_string(text);
}

// A node on one line.
std::string flow_text(const YamlNode& node) {
  if (node.type == YamlNode::Type::null) return "null";
  if (node.type == YamlNode::Type::scalar) return scalar_text(node.text);
  Lines items;
  for (const YamlChild& child : node.children)
    items.push_back((child.key.empty() ? "" : scalar_text(child.key) + ": ") + flow_text(*child.node));
  const std::string joined = fmt::format("{}", fmt::join(items, ", "));
  return node.type == YamlNode::Type::list ? "[" + joined + "]" : "{" + joined + "}";
}

// The comment at the end of a line, with the blanks before it.
std::string comment_of(const std::string& line) {
  char quote = 0;
  for (size_t at = 0; at < line.size(); ++at) {
    const char letter = line[at], before = at == 0 ? ' ' : line[at - 1];
    if (quote != 0) {
      const bool is_escape = quote == '"' ? letter == '\\' : line.compare(at, 2, "''") == 0;
      if (is_escape) ++at;
      if (!is_escape && letter == quote) quote = 0;
    } else if (letter == '#' && (before == ' ' || before == '\t')) {
      return line.substr(line.substr(0, at).find_last_not_of(" \t") + 1);
    } else if ((letter == '"' || letter == '\'') &&
               std::string_view(" \t[{,:").find(before) != std::string::npos) {
      quote = letter;
    }
  }
  return {};
}

// Whether a line is blank, a comment, or the mark at the end of a document.
bool holds_no_value(const std::string& line) {
  const std::string_view rest =
      trimmed(std::string_view(line).substr(0, line.size() - comment_of(line).size()));
  return rest.empty() || rest == "..." || rest == "---";
}

// A node, with the lines from its key to the end of its value.
struct Extent {
  const YamlNode* node;
  size_t first, end;
};

class YamlEditor {
 public:
  explicit YamlEditor(const std::string& text) : root_(parse_yaml(text, {"the configuration"})) {
    for (const std::string_view line : split(text, '\n')) lines_.emplace_back(line);
  }

  std::string edit(const std::string& key, const std::optional<std::string>& value) {
    const std::vector<std::string_view> parts = split(key, '.');
    Extent parent = trimmed_extent(root_, 0, lines_.size());
    for (size_t depth = 0;; ++depth) {
      if (!is_block(parent)) {
        if (depth == 0 || parent.node->type == YamlNode::Type::list || (depth == 2 && is_list(parts[0])))
          throw InputError("", key, "found its section in braces, expected a key on each line");
        unfold(parent);
        return with_key_edited(text(), key, value);
      }
      const std::optional<Extent> child = find(parent, parts[depth]);
      if (!child || (depth + 1 < parts.size() && child->node->type == YamlNode::Type::scalar)) {
        if (child && value) throw InputError("", key, "found a value, expected a section to put it in");
        if (value) append(parent, std::span(parts).subspan(depth), *value);
        return text();
      }
      if (depth + 1 == parts.size()) {
        // A section may not be left empty.
        if (!value && parent.node->children.size() == 1)
          return with_key_edited(text(), std::string(parent_of(key)), std::nullopt);
        replace_value(*child, value);
        return text();
      }
      parent = *child;
    }
  }

 private:
  std::string text() const { return fmt::format("{}", fmt::join(lines_, "\n")); }
  size_t key_column(size_t line) const { return lines_.at(line).find_first_not_of(" -"); }
  std::string head_of(const Extent& extent) const {
    return lines_[extent.first].substr(0, lines_[extent.first].find(':') + 1);
  }

  // Whether no bracket opens a mapping or a list, and each of a mapping's keys begins a line.
  bool is_block(const Extent& extent) const {
    const std::vector<YamlChild>& children = extent.node->children;
    if (children.empty()) return false;
    for (size_t at = extent.first; std::cmp_less(at + 1, children[0].line); ++at) {
      if (lines_[at].find_first_of("{[") < lines_[at].size() - comment_of(lines_[at]).size()) return false;
    }
    return std::ranges::all_of(children, [&](const YamlChild& child) {
      const std::string_view rest = trimmed(lines_.at(child.line - 1), " \t-'\"");
      return child.key.empty() || (rest.starts_with(child.key) &&
                                   trimmed(rest.substr(child.key.size()), " \t'\"").starts_with(':'));
    });
  }

  // Comments and blank lines after a value belong to what follows.
  Extent trimmed_extent(const YamlNode& node, size_t first, size_t end) const {
    while (end > first + 1 && holds_no_value(lines_[end - 1])) --end;
    return {&node, first, end};
  }

  // `name` is a key, or the name of an entry in a list.
  std::optional<Extent> find(const Extent& parent, std::string_view name) const {
    const auto is_named = [&](const YamlChild& field) {
      return field.key == "name" && field.node->text == name;
    };
    const std::vector<YamlChild>& children = parent.node->children;
    for (size_t at = 0; at < children.size(); ++at) {
      const YamlChild& child = children[at];
      if (child.key.empty() ? std::ranges::none_of(child.node->children, is_named) : child.key != name)
        continue;
      const size_t first = child.line - 1;
      const size_t end = at + 1 < children.size() ? children[at + 1].line - 1 : parent.end;
      if (first < parent.first || end <= first || end > parent.end)
        throw InputError("", name, "found it by way of an alias, expected it on a line of its section");
      return trimmed_extent(*child.node, first, end);
    }
    return std::nullopt;
  }

  // Adds the comments of these lines to `block`, each on a line of its own.
  void add_comments(size_t first, size_t end, size_t column, Lines& block) const {
    for (size_t at = first; at < end; ++at) {
      if (const std::string comment = comment_of(lines_[at]); !comment.empty())
        block.push_back(fmt::format("{:{}}{}", "", column, trimmed(comment)));
    }
  }

  void replace_value(const Extent& extent, const std::optional<std::string>& value) {
    Lines block;
    if (value) block.push_back(head_of(extent) + " " + *value + comment_of(lines_[extent.first]));
    add_comments(extent.first + block.size(), extent.end, key_column(extent.first), block);
    replace(extent, block);
  }

  // Gives each key of a mapping in braces a line of its own. A comment stays with the first key of its line.
  void unfold(const Extent& extent) {
    if (extent.node->children.empty())
      throw InputError("", "", "found an empty section, expected keys in it");
    Lines block{head_of(extent) + comment_of(lines_[extent.first])};
    const size_t column = key_column(extent.first) + 2;
    size_t next = extent.first + 1;  // the first line whose comment has no place yet
    for (const YamlChild& child : extent.node->children) {
      std::string comment;
      if (const size_t line = child.line - 1; line >= next && line < extent.end) {
        add_comments(next, line, column, block);
        comment = comment_of(lines_[line]);
        next = line + 1;
      }
      block.push_back(fmt::format("{:{}}{}: {}{}", "", column, child.key, flow_text(*child.node), comment));
    }
    add_comments(next, extent.end, column, block);
    replace(extent, block);
  }

  void append(const Extent& parent, std::span<const std::string_view> parts, const std::string& value) {
    Lines added(parent.node == &root_ ? 1 : 0);
    for (size_t column = key_column(parent.node->children[0].line - 1); const std::string_view part : parts)
      added.push_back(fmt::format("{:{}}{}:", "", std::exchange(column, column + 2), part));
    added.back() += " " + value;
    replace({nullptr, parent.end, parent.end}, added);
  }

  void replace(const Extent& extent, const Lines& lines) {
    const auto place = [&](size_t line) { return lines_.begin() + static_cast<ptrdiff_t>(line); };
    lines_.insert(lines_.erase(place(extent.first), place(extent.end)), lines.begin(), lines.end());
  }

  const YamlNode root_;
  Lines lines_;
};

struct ValueToYaml {
  std::string operator()(bool flag) const { return flag ? "true" : "false"; }
  std::string operator()(double number) const { return fmt::format("{}", number); }
  std::string operator()(const std::string& text) const { return scalar_text(text); }
  std::string operator()(const Array& /*array*/) const { throw std::logic_error("an array needs a file"); }
  template <class Item>
  std::string operator()(const std::vector<Item>& list) const {
    Lines items(list.size());
    std::ranges::transform(list, items.begin(), *this);
    return fmt::format("[{}]", fmt::join(items, ", "));
  }
};

}  // namespace

std::string yaml_text_of(const Value& value) { return std::visit(ValueToYaml{}, value); }

std::string with_key_edited(const std::string& text, const std::string& key,
                            const std::optional<std::string>& value) {
  return YamlEditor(text).edit(key, value);
}

}  // namespace aortc::calibration
