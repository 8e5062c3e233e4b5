/* Lets the calls on one instance take turns, also in a process that fork() made. */
#include <pthread.h>
#include <stdatomic.h>

#include "engine/runtime/c/device.h"

/* Callers are served in the order in which they came, so a thread that calls in a loop starves no other. */
struct turns {
  pthread_mutex_t mutex;
  pthread_cond_t changed;
  unsigned next_ticket, served;
  atomic_uint forks; /* The value of `forks_so_far` in the process that set this up. */
};

/* A child has only the thread that called fork(), and a lock that another thread held stays held for ever. So
 * the child starts this one anew at once, and under it, each instance's own at its first use. */
static pthread_mutex_t renewal = PTHREAD_MUTEX_INITIALIZER;
static unsigned forks_so_far;

static void note_fork(void) {
  pthread_mutex_init(&renewal, NULL);
  ++forks_so_far;
}

static void watch_for_forks(void) { pthread_atfork(NULL, NULL, note_fork); }

static void turns_start(struct turns* turns) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_for_forks);
  pthread_mutex_init(&turns->mutex, NULL);
  pthread_cond_init(&turns->changed, NULL);
  turns->next_ticket = turns->served = 0;
  atomic_store(&turns->forks, forks_so_far);
}

/* Waits for the caller's turn. At the first call after a fork, the device is renewed before that. */
static void turns_enter(struct turns* turns, struct device_driver* device) {
  if (atomic_load(&turns->forks) != forks_so_far) {
    pthread_mutex_lock(&renewal);
    if (atomic_load(&turns->forks) != forks_so_far) {
      device->after_fork(device);
      turns_start(turns);
    }
    pthread_mutex_unlock(&renewal);
  }
  pthread_mutex_lock(&turns->mutex);
  for (const unsigned ticket = turns->next_ticket++; turns->served != ticket;) {
    pthread_cond_wait(&turns->changed, &turns->mutex);
  }
  pthread_mutex_unlock(&turns->mutex);
}

static void turns_leave(struct turns* turns) {
  pthread_mutex_lock(&turns->mutex);
  ++turns->served;
  pthread_cond_broadcast(&turns->changed);
  pthread_mutex_unlock(&turns->mutex);
}
