#include <format>

#include "cli/channel/client.h"
#include "cli/commands/commands.h"
#include "cli/connectors.h"
#include "cli/output.h"
#include "pipeline/pipeline.h"

namespace varve::cli {

void run_stop(const config::PipelineArguments& arguments) {
  const auto settings = config::load_settings(arguments);
  const auto name = pipeline_name(settings, *open_source(settings.source));
  const WarehouseFile file(settings.destination);
  if (const auto running = channel::running_pipeline(file.path(), name)) {
    running->stop();
    print(std::format("Stopped {} (process {}).\n", printable(name), running->pid()));
    return;
  }
  std::string others;
  for (const auto& other : channel::live_statuses(file.path())) {
    others += std::format("\"{}\" is: stop it with --name.\n", other.pipeline);
  }
  note(std::format("pipeline \"{}\" is not running", name), others);
}

}  // namespace varve::cli
