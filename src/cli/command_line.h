#pragma once

#include <string>
#include <vector>

namespace varve::cli {

// Runs the command, reports any error, and returns the exit code.
int run(const std::vector<std::string>& arguments);

}  // namespace varve::cli
