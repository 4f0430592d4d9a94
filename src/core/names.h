#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>

namespace varve {

// The spellings of an enum's values, in order, as users type them and as the state stores them.
// Specialise it with a std::array of std::string_view.
template <class Enum>
inline constexpr std::array<std::string_view, 0> names_of{};

template <class Enum>
constexpr std::string_view name_of(Enum value) {
  return names_of<Enum>.at(static_cast<std::size_t>(std::to_underlying(value)));
}

template <class Enum>
constexpr std::optional<Enum> from_name(std::string_view name) {
  const auto found = std::ranges::find(names_of<Enum>, name);
  if (found == names_of<Enum>.end()) return std::nullopt;
  return static_cast<Enum>(found - names_of<Enum>.begin());
}

}  // namespace varve
