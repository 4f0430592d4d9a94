#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace varve::warehouse {

// `piece(item)` for each item, with `separator` between them.
template <class Items, class Piece>
std::string joined(const Items& items, std::string_view separator, Piece piece) {
  std::string text;
  for (const auto& item : items) {
    if (!text.empty()) text += separator;
    text += std::invoke(piece, item);
  }
  return text;
}

}  // namespace varve::warehouse
