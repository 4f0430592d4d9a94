#pragma once

#include <filesystem>
#include <memory>

#include "destinations/warehouse/driver.h"

// Ways into a file that one process at a time can open.
namespace varve::cli {

// Opens sessions in a process that is running a pipeline on `file`, and with `direct` if there is none.
std::unique_ptr<warehouse::Driver> through_pipelines(std::filesystem::path file,
                                                     std::unique_ptr<warehouse::Driver> direct);

// While the file is held, says so and keeps trying, for up to 30 seconds.
std::unique_ptr<warehouse::Driver> patient(std::unique_ptr<warehouse::Driver> driver);

}  // namespace varve::cli
