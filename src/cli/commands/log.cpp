#include "cli/commands/commands.h"
#include "cli/output.h"
#include "cli/reading.h"
#include "inspect/changes.h"

namespace varve::cli {

void run_log(const ReadArguments& arguments, const std::string& table, const std::vector<std::string>& key) {
  const auto ask = [&](Reading& reading) { return inspect::row_log(reading.view(), table, key); };
  if (print_answer(arguments, ask) > 0) return;
  flush_output();
  note("no row of " + table + " has had that key");
}

}  // namespace varve::cli
