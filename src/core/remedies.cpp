#include "core/remedies.h"

#include <format>

#include "core/shell_word.h"

namespace varve {

std::string reload_remedy(const Table& table) {
  return std::format(
      "To go on without it, run sync with --exclude {} --yes; its copy stays.\n"
      "To load it afresh, {}rename the table {} in the destination, then run sync with --yes.",
      shell_word(table.source.name.display()),
      table.current_view.empty() ? "" : std::format("drop the view {} and ", table.current_view),
      table.target.display());
}

}  // namespace varve
