#pragma once

#include <cstdint>
#include <stop_token>
#include <string>
#include <vector>

#include "core/destination.h"
#include "core/settings.h"
#include "core/source.h"
#include "pipeline/observer.h"

namespace varve {

// What every operation on a pipeline works with.
struct Route {
  Source& source;
  Destination& destination;
  const Settings& settings;
  Observer& observer;
  std::stop_token stop;
};

std::string pipeline_name(const Settings& settings, const Source& source);

struct CheckReport {
  std::vector<Table> tables;  // As a sync would run them.
  std::vector<Finding> findings;
};
// Changes nothing.
CheckReport check_pipeline(const Route& route);

// Thrown by `sync_pipeline`, before it changes anything, with every problem that preflight found.
class PreflightFailed : public Error {
 public:
  explicit PreflightFailed(std::vector<Finding> found)
      : Error(ErrorKind::needs_user, "the pipeline cannot start"), problems(std::move(found)) {}

  std::vector<Finding> problems;
};

struct SyncOptions {
  bool follow = false;
  bool confirmed = false;  // Tables may leave the selection.
};
struct SyncSummary {
  std::int64_t tables = 0;
  std::int64_t rows_loaded = 0;
  std::int64_t changes = 0;
  bool stopped = false;  // By request.
  std::string hold;      // What stays on the source; empty if nothing does.
};
// Loads what is new and catches up, or follows. A stop request ends it cleanly.
SyncSummary sync_pipeline(const Route& route, const SyncOptions& options);

// Removes what the pipeline keeps on the source, and names each thing. Its tables stay, and stop following.
std::vector<std::string> drop_pipeline(const Route& route);

}  // namespace varve
