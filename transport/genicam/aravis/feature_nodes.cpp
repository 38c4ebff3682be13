#include "transport/genicam/aravis/feature_nodes.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"

namespace aortc::genicam {
namespace {

// An enumeration is also an integer and a string to Aravis, so it is asked for first.
enum class NodeType { enumeration, boolean, integer, number, string, other };

NodeType type_of(ArvGcNode* node) {
  if (ARV_IS_GC_ENUMERATION(node)) return NodeType::enumeration;
  if (ARV_IS_GC_BOOLEAN(node)) return NodeType::boolean;
  if (ARV_IS_GC_INTEGER(node)) return NodeType::integer;
  if (ARV_IS_GC_FLOAT(node)) return NodeType::number;
  return ARV_IS_GC_STRING(node) ? NodeType::string : NodeType::other;
}

[[noreturn]] void refuse_value(const std::string& text, std::string_view expected) {
  throw DeviceError(fmt::format("found {}, expected {}", excerpt(text), expected));
}

template <class Number>
std::string range_text(Number least, Number most) {
  constexpr double kUnbounded = 9e18;
  if (std::abs(static_cast<double>(least)) > kUnbounded || static_cast<double>(most) > kUnbounded) return {};
  return fmt::format("{} to {}", least, most);
}

std::string range_of(ArvGcNode* node) {
  switch (type_of(node)) {
    case NodeType::enumeration:
      return fmt::format("{}", fmt::join(choices_of(node), ", "));
    case NodeType::integer:
      return range_text(checked(arv_gc_integer_get_min, ARV_GC_INTEGER(node)),
                        checked(arv_gc_integer_get_max, ARV_GC_INTEGER(node)));
    case NodeType::number:
      return range_text(checked(arv_gc_float_get_min, ARV_GC_FLOAT(node)),
                        checked(arv_gc_float_get_max, ARV_GC_FLOAT(node)));
    default:
      return {};
  }
}

std::optional<Feature> describe(ArvGcNode* node, const std::string& category) {
  auto* feature = ARV_GC_FEATURE_NODE(node);
  const ArvGcAccessMode access = arv_gc_feature_node_get_actual_access_mode(feature);
  if (type_of(node) == NodeType::other || access == ARV_GC_ACCESS_MODE_WO ||
      arv_gc_feature_node_get_visibility(feature) == ARV_GC_VISIBILITY_INVISIBLE)
    return std::nullopt;
  Feature described{.category = category, .name = arv_gc_feature_node_get_name(feature)};
  try {
    if (checked(arv_gc_feature_node_is_implemented, feature) == FALSE ||
        checked(arv_gc_feature_node_is_available, feature) == FALSE)
      return std::nullopt;
    described.is_writable = access == ARV_GC_ACCESS_MODE_RW;
    described.value = value_of(node);
    if (described.is_writable) described.range = range_of(node);
  } catch (const DeviceError& error) {
    described.value = fmt::format("({})", error.what());
  }
  return described;
}

// `seen` ends the walk of a description whose categories form a loop.
void collect(ArvDevice* device, const char* name, const std::string& category, std::set<std::string>& seen,
             std::vector<Feature>& features) {
  ArvGcNode* node = arv_device_get_feature(device, name);
  if (ARV_IS_GC_FEATURE_NODE(node) == FALSE || !seen.insert(name).second) return;
  if (ARV_IS_GC_CATEGORY(node)) {
    for (const GSList* item = arv_gc_category_get_features(ARV_GC_CATEGORY(node)); item != nullptr;
         item = item->next)
      collect(device, static_cast<const char*>(item->data), name, seen, features);
  } else if (auto feature = describe(node, category)) {
    features.push_back(std::move(*feature));
  }
}

void write_value(ArvGcNode* node, const std::string& text) {
  const std::optional<double> number = parse_number(text);
  switch (type_of(node)) {
    case NodeType::enumeration:
      if (std::ranges::count(choices_of(node), text) == 0) refuse_value(text, "one of " + range_of(node));
      return checked(arv_gc_string_set_value, ARV_GC_STRING(node), text.c_str());
    case NodeType::boolean:
      if (lower_case(text) != "true" && lower_case(text) != "false") refuse_value(text, "true or false");
      return checked(arv_gc_boolean_set_value, ARV_GC_BOOLEAN(node),
                     lower_case(text) == "true" ? TRUE : FALSE);
    case NodeType::integer:
      if (!number || *number != std::floor(*number) || std::abs(*number) > 0x1p53)
        refuse_value(text, "a whole number");
      return checked(arv_gc_integer_set_value, ARV_GC_INTEGER(node), static_cast<gint64>(*number));
    case NodeType::number:
      if (!number) refuse_value(text, "a number");
      return checked(arv_gc_float_set_value, ARV_GC_FLOAT(node), *number);
    case NodeType::string:
      return checked(arv_gc_string_set_value, ARV_GC_STRING(node), text.c_str());
    case NodeType::other:
      value_of(node);  // It throws the reason.
  }
}

}  // namespace

std::string value_of(ArvGcNode* node) {
  switch (type_of(node)) {
    case NodeType::boolean:
      return checked(arv_gc_boolean_get_value, ARV_GC_BOOLEAN(node)) != FALSE ? "true" : "false";
    case NodeType::integer:
      return fmt::to_string(checked(arv_gc_integer_get_value, ARV_GC_INTEGER(node)));
    case NodeType::number:
      return fmt::to_string(checked(arv_gc_float_get_value, ARV_GC_FLOAT(node)));
    case NodeType::enumeration:
    case NodeType::string:
      return text_or_empty(checked(arv_gc_string_get_value, ARV_GC_STRING(node)));
    case NodeType::other:
      break;
  }
  throw DeviceError("found a command or a category, expected a feature that holds a value");
}

// A camera may round a whole number or ignore a choice without a word. Only other numbers are expected to
// round.
void set_value(ArvGcNode* node, const std::string& text) {
  if (checked(arv_gc_feature_node_is_locked, ARV_GC_FEATURE_NODE(node)) != FALSE)
    throw DeviceError("found it locked, expected a feature that the camera lets change now");
  write_value(node, text);
  if (type_of(node) == NodeType::number) return;
  const std::string held = value_of(node);
  const bool is_kept = type_of(node) == NodeType::integer ? parse_number(held) == parse_number(text)
                                                          : lower_case(held) == lower_case(text);
  if (!is_kept) refuse_value(text, "a value that the camera keeps; it made that " + excerpt(held));
}

std::vector<std::string> choices_of(ArvGcNode* node) {
  if (type_of(node) != NodeType::enumeration) return {};
  guint count = 0;
  const char** names =
      checked(arv_gc_enumeration_dup_available_string_values, ARV_GC_ENUMERATION(node), &count);
  std::vector<std::string> choices(names, names + count);
  g_free(static_cast<gpointer>(names));
  return choices;
}

std::vector<Feature> features_of(ArvDevice* device) {
  std::set<std::string> seen;
  std::vector<Feature> features;
  collect(device, "Root", "", seen, features);
  return features;
}

}  // namespace aortc::genicam
