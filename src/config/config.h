#pragma once

#include <string>
#include <vector>

#include "core/settings.h"

// From a command line to a pipeline's settings. Every fault is a `usage` error, and none shows a password.
namespace varve::config {

struct PipelineArguments {
  std::vector<std::string> locations;  // SOURCE and DEST, or one pipeline file.
  std::vector<std::string>
      assignments;  // Each KEY=VALUE, from a flag or from `--set`. They override the file.
};

Settings load_settings(const PipelineArguments& arguments);

// The destination that an argument names: itself, or that of a pipeline file.
std::string load_destination(const std::string& argument);

// The text of a commented pipeline file. `locations` is SOURCE and DEST, or empty.
std::string starter_file(const std::vector<std::string>& locations);

}  // namespace varve::config
