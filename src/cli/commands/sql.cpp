#include <format>

#include "cli/commands/commands.h"
#include "cli/output.h"
#include "cli/reading.h"
#include "config/values.h"
#include "inspect/as_of.h"

namespace varve::cli {

void run_sql(const ReadArguments& arguments, const std::string& query,
             const std::optional<std::string>& as_of) {
  const auto instant = as_of.transform(config::parse_instant);
  print_answer(arguments, [&](Reading& reading) -> inspect::Question {
    if (!instant) return {query};
    tell(std::format("As of {}\n", format_instant(*instant)));
    reading.add_live_progress();
    return inspect::as_of(reading.view(), query, *instant);
  });
}

}  // namespace varve::cli
