#include <format>

#include "cli/commands/commands.h"
#include "cli/output.h"
#include "cli/reading.h"
#include "config/values.h"
#include "core/error.h"
#include "inspect/changes.h"

namespace varve::cli {

void run_diff(const ReadArguments& arguments, const std::string& table, const std::string& from,
              const std::optional<std::string>& to) {
  const auto first = config::parse_instant(from);
  const auto last = to.transform(config::parse_instant);
  if (last && *last < first) throw Error(ErrorKind::usage, "--to is earlier than --from", "Swap them.");
  print_answer(arguments, [&](Reading& reading) {
    tell(std::format("From {} to {}\n", format_instant(first),
                     last ? format_instant(*last) : "the latest state"));
    reading.add_live_progress();
    return inspect::table_diff(reading.view(), table, first, last);
  });
}

}  // namespace varve::cli
