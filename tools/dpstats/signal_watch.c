#include "tools/dpstats/signal_watch.h"

#include "base/util.h"
#include "tools/cli/cli.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

static const int SIGNALS[] = {SIGTERM, SIGINT, SIGHUP};

static struct sigaction earlier[COUNT_OF(SIGNALS)];
static sem_t woken;
static atomic_int caught;
static pthread_t watcher;
static bool watching;

static void wake(int number) {
    int saved = errno;
    atomic_store(&caught, number);
    sem_post(&woken);
    errno = saved;
}

static void restore_handlers(void) {
    for (int i = 0; i < COUNT_OF(SIGNALS); i++)
        sigaction(SIGNALS[i], &earlier[i], NULL);
}

static void *watch(void *journal) {
    while (sem_wait(&woken) != 0)
        continue;
    int number = atomic_load(&caught);
    if (!number)
        return NULL;
    Error error;
    cli_say("stopped; %s", journal_save_and_stop(journal, &error)
                               ? "the same command continues from the checkpoint"
                               : error.message);
    restore_handlers();
    raise(number);
    _exit(128 + number); // the first process of a container outlives that
}

bool signal_watch_start(Journal *journal, Error *error) {
    sem_init(&woken, 0, 0);
    for (int i = 0; i < COUNT_OF(SIGNALS); i++)
        sigaction(SIGNALS[i], NULL, &earlier[i]);
    int status = pthread_create(&watcher, NULL, watch, journal);
    if (status != 0)
        return FAIL(error, "cannot start a thread: %s", strerror(status));
    watching = true;
    for (int i = 0; i < COUNT_OF(SIGNALS); i++)
        if (earlier[i].sa_handler != SIG_IGN) // as under nohup
            sigaction(SIGNALS[i], &(struct sigaction){.sa_handler = wake, .sa_flags = SA_RESTART},
                      NULL);
    return true;
}

void signal_watch_stop(void) {
    if (!watching)
        return;
    restore_handlers();
    sem_post(&woken);
    pthread_join(watcher, NULL);
    watching = false;
}
