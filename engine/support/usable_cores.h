/* How many threads can really run at once. */
#ifndef RUNNEL_USABLE_CORES_H
#define RUNNEL_USABLE_CORES_H

#include "engine/support/c_api.h"

/* The CPUs that this thread may run on, or the whole CPUs of its container's quota if those are fewer. */
C_API int usable_threads(void);

/* The tightest quota, in CPUs, of the control groups that `membership` lists and of those above them. It is
 * infinite if there is none. The paths are /proc/self/cgroup and /sys/fs/cgroup, but for in tests. */
C_API double quota_of_cpus(const char* membership, const char* mount);

#endif
