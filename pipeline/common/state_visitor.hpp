// The visitor through which the recorder saves the loop's history, and replay restores it.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>

#include "formats/message.hpp"

namespace aortc {

// Visits all that a Corrector remembers from one command to the next, to save it or to put it back. The names
// are part of the format of a recording.
class StateVisitor {
 public:
  virtual ~StateVisitor() = default;

  // The recording's format version. An older format lacks the parts that were added since.
  virtual uint64_t format() const noexcept { return UINT64_MAX; }

  // Names the owner of the parts that follow: "controller", or "mirror" and its index.
  void enter(std::string_view owner, std::optional<size_t> place = {}) noexcept {
    owner_ = owner;
    place_ = place;
  }

  template <class T>
  void values(std::string_view name, std::span<T> values) {
    static_assert(std::is_floating_point_v<T> || std::is_same_v<T, uint32_t>);
    const DataType dtype = std::is_same_v<T, float>    ? DataType::float32
                           : std::is_same_v<T, double> ? DataType::float64
                                                       : DataType::uint32;
    if (!values.empty()) visit({owner_, place_, name}, dtype, std::as_writable_bytes(values));
  }

  // A flag, a count or a fraction, from 0 to `most`.
  template <class T>
  void number(std::string_view name, T& value, double most = 1) {
    auto wide = static_cast<double>(value);
    values(name, std::span(&wide, 1));
    if (wide >= 0 && wide <= most) {
      value = static_cast<T>(wide);
    } else {
      refuse({owner_, place_, name});
    }
  }

  void counter(std::string_view name, std::optional<uint64_t>& value) {
    const uint64_t whole = value.value_or(0);
    uint32_t words[] = {value ? 1U : 0U, static_cast<uint32_t>(whole >> 32), static_cast<uint32_t>(whole)};
    values(name, std::span<uint32_t>(words));
    value = words[0] != 0 ? std::optional(uint64_t{words[1]} << 32 | words[2]) : std::nullopt;
  }

  void require(std::string_view name, bool fits) {
    if (!fits) refuse({owner_, place_, name});
  }

 protected:
  struct Name {
    std::string_view owner;
    std::optional<size_t> place;
    std::string_view part;
  };

  virtual void visit(const Name& name, DataType dtype, std::span<std::byte> values) = 0;
  // Called when a restored value is out of range.
  virtual void refuse(const Name& /*name*/) {}

 private:
  std::string_view owner_;
  std::optional<size_t> place_;
};

}  // namespace aortc
