#include <format>

#include "cli/channel/client.h"
#include "cli/commands/commands.h"
#include "cli/connectors.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/shared_file.h"
#include "config/location.h"
#include "destinations/warehouse/warehouse.h"
#include "pipeline/pipeline.h"

namespace varve::cli {
namespace {

void print_removed(const std::vector<std::string>& things) {
  for (const auto& thing : things) print(std::format("Removed {}.\n", printable(thing)));
}

void drop_one(const Settings& settings) {
  const auto source = open_source(settings.source);
  const auto name = pipeline_name(settings, *source);
  const WarehouseFile file(settings.destination);
  if (const auto running = channel::running_pipeline(file.path(), name)) {
    note(std::format("stopping pipeline \"{}\" (process {})", name, running->pid()));
    running->stop();
  }
  const auto driver = patient(file.writing_driver(settings));
  const auto destination = warehouse::open_warehouse(*driver, file.dialect());
  Progress progress;
  const auto removed = drop_pipeline({*source, *destination, settings, progress, {}});
  print_removed(removed);
  print(std::format("Pipeline {} holds nothing on the source. Its tables stay in {}.\n", printable(name),
                    printable(settings.destination)));
}

void drop_all(const std::string& location, bool confirmed) {
  config::check_source(location);
  const auto source = open_source(location);
  const auto holders = source->holders();
  if (holders.empty()) print(std::format("Varve holds nothing on {}.\n", printable(source->address())));
  for (const auto& id : holders) {
    if (confirmed) {
      print_removed(source->release(id));
    } else {
      print(
          std::format("Pipeline id {} holds a place on {}.\n", printable(id), printable(source->address())));
    }
  }
  if (confirmed || holders.empty()) return;
  flush_output();
  note(
      "nothing was removed: a pipeline that is only stopped looks like an abandoned one, and would lose "
      "changes",
      "`varve status DEST` shows a pipeline's id. Drop one with `varve drop SOURCE DEST`, or all with "
      "--yes.");
}

}  // namespace

void run_drop(const config::PipelineArguments& arguments, bool yes) {
  const auto& locations = arguments.locations;
  if (locations.size() != 1 || !locations[0].contains("://")) {
    drop_one(config::load_settings(arguments));
    return;
  }
  if (!arguments.assignments.empty()) {
    throw Error(ErrorKind::usage,
                "settings cannot narrow `varve drop SOURCE`, which acts on every pipeline there",
                "To drop one pipeline, give its destination too.");
  }
  drop_all(locations[0], yes);
}

}  // namespace varve::cli
