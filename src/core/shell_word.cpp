#include "core/shell_word.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>

namespace varve {

std::string shell_word(std::string_view text) {
  const auto plain = [](char letter) {
    return absl::ascii_isalnum(letter) || std::string_view("_-./:@=,+%").contains(letter);
  };
  if (!text.empty() && std::ranges::all_of(text, plain)) return std::string(text);
  return "'" + absl::StrReplaceAll(text, {{"'", "'\\''"}}) + "'";
}

}  // namespace varve
