#pragma once

#include <arrow/result.h>
#include <arrow/status.h>

#include <utility>

#include "core/error.h"

namespace varve {

// Turns Arrow's returned failures into the one exception type.
inline void must(const arrow::Status& status) {
  if (!status.ok()) [[unlikely]] {
    throw Error(status.IsOutOfMemory() || status.IsIOError() ? ErrorKind::needs_user : ErrorKind::bug,
                status.message());
  }
}

template <class T>
T must(arrow::Result<T> result) {
  must(result.status());
  return std::move(result).ValueUnsafe();
}

}  // namespace varve
