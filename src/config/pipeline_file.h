#pragma once

#include <cstdint>
#include <filesystem>

#include "core/settings.h"

namespace varve::config {

enum class FileKeys : std::uint8_t {
  all,
  destination,  // Only its URL, so that reading the copy needs none of the source's variables.
};

// Throws a `usage` error that names the file and the line.
Settings read_pipeline_file(const std::filesystem::path& path, FileKeys keys);

}  // namespace varve::config
