#include "config/yaml_tree.hpp"

#include <spdlog/fmt/fmt.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <optional>
#include <sstream>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "config/schema.hpp"

namespace aortc {
namespace {

constexpr size_t kMaxDepth = 16;
constexpr size_t kMaxExpandedBytes = 4 * kMaxYamlBytes;
constexpr std::string_view kMergeKey = "<<";
constexpr std::string_view kMergeTag = "tag:yaml.org,2002:merge";  // which Go's libraries write

// Whether the quoted scalar that `text` starts with ends on the same line.
bool closes_on_its_line(std::string_view text) {
  const char quote = text[0];
  for (size_t i = 1; i < text.size() && text[i] != '\n'; ++i) {
    const bool is_escape = quote == '"' ? text[i] == '\\' : text.substr(i, 2) == "''";
    if (is_escape) {
      ++i;
    } else if (text[i] == quote) {
      return true;
    }
  }
  return false;
}

struct SyntaxProblem {
  int line;
  std::string text;
};

// Looks for the usual causes of a syntax error, which yaml-cpp's messages ("illegal map value") do not name
// and an editor does not show.
SyntaxProblem explain(std::string_view text, const YAML::Exception& error) {
  const std::vector<std::string_view> lines = split(text, '\n');
  std::string_view line;
  for (int i = 0; i <= error.mark.line && std::cmp_less(i, lines.size()); ++i) {
    line = trimmed(lines[i].substr(0, lines[i].find('#')), " ");
    if (line.starts_with('\t') && !trimmed(line).empty())
      return {i + 1, "found a tab in the indentation, expected spaces"};
    if (line.find("\xc2\xa0") != std::string_view::npos)
      return {i + 1, "found a no-break space, expected a plain one"};
  }
  const std::string place = line.empty() ? "" : " at or before " + excerpt(line);
  return {error.mark.line + 1, fmt::format("not valid YAML{}: {}", place, error.msg)};
}

class TreeBuilder : public YAML::EventHandler {
 public:
  TreeBuilder(std::string_view text, const YamlSource& source) : text_(text), source_(source) {}

  YamlNode root() const { return root_ ? *root_ : YamlNode{}; }

  [[noreturn]] void fail(int line, std::string_view problem) const {
    throw InputError(source_.origin(line), current_key(), problem);
  }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // A closing "---" starts a second, empty document, which is allowed. The limit is needed because a stray
    // ',' makes yaml-cpp produce empty documents forever.
    if (++documents_ > 2) fail(mark.line + 1, "found text after the end of the document");
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (documents_ == 1) add({std::make_shared<YamlNode>(), 1}, mark.line + 1, anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) fail(mark.line + 1, "found an alias inside its own anchor");
    add(found->second, mark.line + 1, YAML::NullAnchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    check_start(mark, tag);
    // yaml-cpp lets an unclosed quote swallow the keys after it.
    std::string_view written = text_.substr(std::min<size_t>(mark.pos, text_.size()));
    if (tag == "!" && anchor != YAML::NullAnchor)
      written.remove_prefix(std::min(written.find_first_of("\"'|>"), written.size()));
    if ((written.starts_with('"') || written.starts_with('\'')) && !closes_on_its_line(written)) {
      fail(mark.line + 1, "found a quote that is not closed on its line");
    }
    add({std::make_shared<YamlNode>(YamlNode{YamlNode::Type::scalar, value}), 1 + value.size()},
        mark.line + 1, anchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(YamlNode::Type::list, mark, tag, anchor);
  }
  void OnSequenceEnd() override { close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(YamlNode::Type::mapping, mark, tag, anchor);
  }
  void OnMapEnd() override { close(); }

 private:
  struct Built {
    std::shared_ptr<const YamlNode> node;
    size_t expanded_bytes = 0;
    size_t depth = 0;
  };

  // A list or mapping whose end has not come yet.
  struct Open {
    YamlNode node;
    int line = 0;
    YAML::anchor_t anchor = YAML::NullAnchor;
    size_t expanded_bytes = 1;
    size_t depth = 1;
    std::optional<YamlChild> pending;  // a key that awaits its value
    std::map<std::string, int> key_lines;
  };

  std::string current_key() const {
    std::string key = source_.key;
    const auto append = [&](const std::string& part) { key += key.empty() ? part : "." + part; };
    for (const Open& level : open_) {
      const auto name = std::ranges::find(level.node.children, "name", &YamlChild::key);
      if (is_list(key) && name != level.node.children.end()) append(name->node->text);
      if (level.pending) append(level.pending->key);
    }
    return key;
  }

  void check_start(const YAML::Mark& mark, const std::string& tag) const {
    if (documents_ > 1) fail(mark.line + 1, "found a second YAML document, expected one");
    if (!tag.empty() && tag != "?" && tag != "!" && tag != kMergeTag) {
      fail(mark.line + 1, fmt::format("found the tag {}, expected a plain value", excerpt(tag)));
    }
  }

  void check_depth(size_t depth, int line) const {
    if (depth > kMaxDepth) fail(line, fmt::format("found nesting deeper than {} levels", kMaxDepth));
  }

  void open(YamlNode::Type type, const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor) {
    check_start(mark, tag);
    check_depth(open_.size() + 1, mark.line + 1);
    open_.push_back({.node = {type}, .line = mark.line + 1, .anchor = anchor});
  }

  void close() {
    if (open_.back().key_lines.contains(std::string(kMergeKey))) merge_into(open_.back());
    Open done = std::move(open_.back());
    open_.pop_back();
    add({std::make_shared<YamlNode>(std::move(done.node)), done.expanded_bytes, done.depth}, done.line,
        done.anchor);
  }

  // The mapping's own keys win over merged ones, and earlier mappings in a list over later ones.
  void merge_into(Open& mapping) const {
    std::vector<YamlChild>& children = mapping.node.children;
    const auto entry = std::ranges::find(children, kMergeKey, &YamlChild::key);
    const YamlChild merge = *entry;
    children.erase(entry);
    const bool is_several = merge.node->type == YamlNode::Type::list;
    for (const YamlChild& source : is_several ? merge.node->children : std::vector{merge}) {
      if (source.node->type != YamlNode::Type::mapping) {
        fail(source.line, fmt::format("found {} after '<<', expected a mapping to merge, such as *NAME",
                                      source.node->description()));
      }
      for (const YamlChild& child : source.node->children) {
        if (mapping.key_lines.emplace(child.key, child.line).second) children.push_back(child);
      }
    }
  }

  void add(const Built& built, int line, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchors_[anchor] = built;
    if (open_.empty()) {
      root_ = built.node;
      return;
    }
    check_depth(open_.size() + built.depth, line);
    Open& parent = open_.back();
    parent.depth = std::max(parent.depth, built.depth + 1);
    parent.expanded_bytes += built.expanded_bytes;
    if (parent.expanded_bytes > kMaxExpandedBytes) {
      fail(line, fmt::format("found aliases that expand to over {} MB", kMaxExpandedBytes >> 20));
    }
    if (parent.node.type == YamlNode::Type::list) {
      parent.node.children.push_back({.line = line, .node = built.node});
    } else if (parent.pending) {
      parent.pending->node = built.node;
      parent.node.children.push_back(*std::exchange(parent.pending, std::nullopt));
    } else {
      add_key(parent, *built.node, line);
    }
  }

  void add_key(Open& mapping, const YamlNode& key, int line) const {
    if (key.type != YamlNode::Type::scalar || key.text.empty()) {
      fail(line, fmt::format("found {}, expected a key", key.description()));
    }
    mapping.pending = YamlChild{.key = key.text, .line = line};
    if (const auto [first, is_new] = mapping.key_lines.emplace(key.text, line); !is_new) {
      if (key.text == kMergeKey)
        fail(line, "found a second '<<', expected one with a list: <<: [*ONE, *TWO]");
      fail(line, source_.is_file ? fmt::format("repeated key, first given on line {}", first->second)
                                 : "repeated key");
    }
  }

  std::string_view text_;
  const YamlSource& source_;
  int documents_ = 0;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Built> anchors_;
  std::shared_ptr<const YamlNode> root_;
};

}  // namespace

std::string YamlSource::origin(int line) const {
  return is_file && line > 0 ? fmt::format("{}:{}", name, line) : name;
}

std::string YamlNode::description() const {
  switch (type) {
    case Type::null:
      return "no value";
    case Type::scalar:
      return excerpt(text);
    case Type::list:
      return "a list";
    case Type::mapping:
      return "a mapping";
  }
  return {};
}

YamlNode parse_yaml(std::string_view text, const YamlSource& source) {
  const std::string whole_lines = std::string(text) + '\n';
  std::istringstream stream(whole_lines);
  TreeBuilder builder(whole_lines, source);
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    const SyntaxProblem problem = explain(text, error);
    builder.fail(problem.line, problem.text);
  }
  return builder.root();
}

}  // namespace aortc
