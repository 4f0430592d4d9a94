#pragma once

#include <string>

#include "core/table.h"

// What to do about a table, or a whole pipeline, that cannot go on from its stored position.
namespace varve {

std::string reload_remedy(const Table& table);

inline constexpr const char* restart_remedy =
    "The copy and its history are intact up to the last commit. Run `varve drop` on this pipeline, then sync "
    "again into a new destination, or with a new --name and --schema.";

}  // namespace varve
