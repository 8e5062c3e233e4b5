#include "engine/support/usable_cores.h"

#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

/* Reads up to two numbers, and returns how many there were. */
static int quota_read(const char* folder, const char* name, long long* first, long long* second) {
  char path[PATH_MAX + 32];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE* file = fopen(path, "re");
  if (file == NULL) return 0;
  const int count = fscanf(file, "%lld %lld", first, second);
  fclose(file);
  return count;
}

/* Version 2 of control groups writes "max" for no limit, and version 1 writes -1. */
static double quota_in(const char* folder) {
  long long time = 0, period = 0, unused = 0;
  if (quota_read(folder, "cpu.max", &time, &period) < 2) {
    quota_read(folder, "cpu.cfs_quota_us", &time, &unused);
    quota_read(folder, "cpu.cfs_period_us", &period, &unused);
  }
  return time > 0 && period > 0 ? (double)time / (double)period : INFINITY;
}

/* A line reads "ID:CONTROLLERS:PATH". Inside a container the mount may start anywhere along that path, so
 * each shorter one is tried too. */
C_API double quota_of_cpus(const char* membership, const char* mount) {
  double quota = INFINITY;
  FILE* file = fopen(membership, "re");
  for (char line[PATH_MAX / 2]; file != NULL && fgets(line, sizeof line, file) != NULL;) {
    line[strcspn(line, "\n")] = '\0';
    char* controllers = strchr(line, ':');
    char* path = controllers != NULL ? strchr(++controllers, ':') : NULL;
    if (path == NULL) continue;
    *path++ = '\0';
    for (char* end = path + strlen(path); end != NULL; end = strrchr(path, '/')) {
      *end = '\0';
      char folder[PATH_MAX];
      snprintf(folder, sizeof folder, "%s/%s%s", mount, controllers, path);
      const double found = *controllers == '\0' || strstr(controllers, "cpu") ? quota_in(folder) : INFINITY;
      if (found < quota) quota = found;
    }
  }
  if (file != NULL) fclose(file);
  return quota;
}

C_API int usable_threads(void) {
  cpu_set_t allowed;
  const int cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
  const double quota = quota_of_cpus("/proc/self/cgroup", "/sys/fs/cgroup");
  return quota >= cpus ? cpus : quota >= 1 ? (int)quota : 1;
}
