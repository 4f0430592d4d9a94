#pragma once

#include <string>
#include <string_view>

namespace varve {

// `text` as one word of a shell command, for remedies that are meant to be pasted.
std::string shell_word(std::string_view text);

}  // namespace varve
