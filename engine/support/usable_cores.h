/* How many threads can really run at once. This is C because exported libraries carry it too. */
#ifndef RUNNEL_USABLE_CORES_H
#define RUNNEL_USABLE_CORES_H

#ifndef CORES_API
#ifdef __cplusplus
#define CORES_API extern "C"
#else
#define CORES_API
#endif
#endif

/* The CPUs that this thread may run on, or the whole CPUs of its container's quota if those are fewer. */
CORES_API int usable_threads(void);

/* The tightest quota, in CPUs, of the control groups that `membership` lists and of those above them. It is
 * infinite if there is none. The paths are /proc/self/cgroup and /sys/fs/cgroup, but for in tests. */
CORES_API double quota_of_cpus(const char* membership, const char* mount);

#endif
