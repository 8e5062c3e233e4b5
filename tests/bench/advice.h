#pragma once

namespace runnel::bench {

/// Spoils ten default schedules, tries the first piece of advice for each, and prints a table of the timings.
int try_advice();

}  // namespace runnel::bench
