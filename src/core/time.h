#pragma once

#include <chrono>
#include <cstdint>
#include <stop_token>
#include <string>

namespace varve {

using Duration = std::chrono::microseconds;
using Instant = std::chrono::sys_time<Duration>;

constexpr Instant instant_at(std::int64_t micros_since_1970) { return Instant(Duration(micros_since_1970)); }
constexpr std::int64_t micros(Instant instant) { return instant.time_since_epoch().count(); }

Instant now();

// As "2027-01-02 13:04:05.000006Z".
std::string format_instant(Instant instant);

// Throws a `stopped` error as soon as `stop` is requested.
void sleep_for(Duration duration, const std::stop_token& stop);

}  // namespace varve
