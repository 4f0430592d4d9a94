#include "core/time.h"

#include <absl/time/time.h>

#include <condition_variable>
#include <mutex>

#include "core/error.h"

namespace varve {

Instant now() { return std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now()); }

std::string format_instant(Instant instant) {
  return absl::FormatTime("%E4Y-%m-%d %H:%M:%E6SZ", absl::FromUnixMicros(micros(instant)),
                          absl::UTCTimeZone());
}

void sleep_for(Duration duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, duration, [] { return false; });
  throw_if_stopped(stop);
}

}  // namespace varve
