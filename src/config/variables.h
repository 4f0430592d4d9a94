#pragma once

#include <string>
#include <string_view>

namespace varve::config {

// Replaces each `${NAME}` by that environment variable, and `$${` by `${`. What lands in a URL's user,
// password or parameter value is percent-encoded. Throws a `usage` error for a variable that is not set.
std::string expand_variables(std::string_view text);

}  // namespace varve::config
